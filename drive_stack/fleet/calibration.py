"""Calibrating from many bags: each by itself, on every core, and then all together."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.table import Table

from drive_stack.configuration import Parameters
from drive_stack.core.errors import InputError
from drive_stack.fleet.batch import run_batch
from drive_stack.fleet.results import Summary, result_folder, write_result
from drive_stack.offline.calibrate import Calibration, calibration_of
from drive_stack.reports.calibration import VEHICLE, calibrate_into, rows, survey_in, write_calibration

COMBINED = "combined"


def calibrate_all(bags: list[Path], output: Path, parameters: Parameters, files: Sequence[Path], report: bool) -> bool:
    """Says whether every bag served. `files` are those that the parameters came from, which must not be replaced."""
    folders, combined = {result_folder(bag, output) for bag in bags}, output / COMBINED
    if len(folders) > 1 and combined in folders:
        raise InputError(f"{combined} is for the result of all bags together: rename the bag of that name")
    summaries: dict[Path, Summary] = {}
    job = partial(calibrate_into, parameters=parameters, report=report)
    succeeded = run_batch(job, bags, output, summaries.__setitem__, files)
    surveys = [survey_in(summary) for _, summary in sorted(summaries.items()) if not summary.get("failure")]
    if surveys:
        calibration, folder = calibration_of(surveys, parameters), combined if len(folders) > 1 else folders.pop()
        if folder == combined and len(bags) > 1:
            title = f"{len(surveys)} of {len(summaries)} drives"
            write_result(lambda _, into: write_calibration(calibration, into, title, report), bags[0], folder, files)
        _show(calibration, folder / VEHICLE)
    return succeeded


def _show(calibration: Calibration, path: Path) -> None:
    console, table = Console(markup=False, highlight=False), Table(*rows(calibration)[0], box=None)
    table.columns[0].no_wrap = True  # a narrow terminal must not cut a parameter's name
    for row in rows(calibration):
        table.add_row(*row.values())
    console.print(table)
    console.print(f"Use it with --params {path}", soft_wrap=True)
