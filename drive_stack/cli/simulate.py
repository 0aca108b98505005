"""drive-stack simulate"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from drive_stack.cli.options import Output, ParameterFiles, Report, finish


def simulate(
    scenarios: Annotated[
        list[Path],
        typer.Argument(help="Shipped names such as town, scenario YAML, CommonRoad XML, SUMO configurations."),
    ],
    output: Output,
    params: ParameterFiles = None,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the sensors' errors, and SUMO's traffic.")] = 0,
    record: Annotated[
        bool, typer.Option(help="Write drive.mcap, with the parameters and the goal that it was driven with.")
    ] = False,
    report: Report = True,
) -> None:
    """Drive scenarios with the whole stack in the loop."""
    finish(partial(_drive, params or [], seed, record, report), scenarios, output)


def _drive(params: list[Path], seed: int, record: bool, report: bool, source: Path, folder: Path) -> dict[str, object]:
    from drive_stack.reports.drive import write_drive
    from drive_stack.simulation import closed_loop
    from drive_stack.simulation.scenario import load_scenario

    drive = closed_loop.simulate(load_scenario(source), params, seed, folder / "drive.mcap" if record else None)
    if record:
        closed_loop.write_settings(drive.scenario, folder)
    write_drive(drive, folder, report)
    return drive.summary()
