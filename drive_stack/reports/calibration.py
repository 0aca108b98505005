"""What `calibrate` writes: a parameter file, and a page that says how well each value is known."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from drive_stack.configuration import Parameters
from drive_stack.core.parameter_files import MARKER
from drive_stack.offline.calibrate import DECLARED, Calibration, Survey, calibration_of, survey
from drive_stack.smoothing.evidence import Finding

VEHICLE = "vehicle.yaml"
HEADING = "For --params. A value with a ± was fitted by `drive-stack calibrate`; that is its standard deviation."
UNITS = {name: declared.metadata["unit"] for name, declared in DECLARED.items()}
Summary = dict[str, Any]


def calibrate_into(bag: Path, folder: Path, parameters: Parameters, report: bool) -> Summary:
    """Calibrate from one bag, write the results into a folder, and return the summary, which holds the survey."""
    found = survey(bag, parameters)
    return write_calibration(calibration_of([found], parameters), folder, bag.name, report) | {
        "warning": found.warning,
        "given": [[name, None if math.isnan(value) else value] for name, value in found.given.items()],
        "evidence": [[name, *finding] for name, finding in found.evidence.items()],
    }


def survey_in(summary: Summary) -> Survey:
    given = {name: math.nan if value is None else value for name, value in summary["given"]}
    return Survey({name: Finding(*numbers) for name, *numbers in summary["evidence"]}, given)


def write_calibration(calibration: Calibration, folder: Path, title: str, report: bool) -> Summary:
    table = calibration.table
    _write_parameters(calibration, folder / VEHICLE)
    left_alone = table.index[table.value.isna()]
    if report:
        from drive_stack.reports.page import render, write_page

        facts = {"determined": len(table) - len(left_alone), "left alone": len(left_alone)}
        write_page(folder / "report.html", title, facts, {"Parameters": render("table.html", rows=rows(calibration))})
    summary: Summary = {}
    for name, row in table.dropna(subset="value").iterrows():
        summary |= {name: row.value, f"{name}.sigma": row.sigma}
    return summary | {"left_alone": ", ".join(left_alone)}


def rows(calibration: Calibration) -> list[dict[str, str]]:
    """The table as people read it."""
    return [
        {
            "parameter": name,
            "given": _shown(row.given, 4),
            "found": _shown(row.value, 4) or "left alone",
            "±": _shown(row.sigma, 2),
            "unit": UNITS[name],
            "note": row.note,
        }
        for name, row in calibration.table.iterrows()
    ]


def _shown(number: float, digits: int) -> str:
    return "" if math.isnan(number) else f"{number:.{digits}g}"


def _write_parameters(calibration: Calibration, path: Path) -> None:
    table, content = calibration.table, CommentedMap()
    for name, value in calibration.settings().items():
        *sections, key = name.split(".")
        section = _section(content, ["/**", MARKER, *sections])
        section[key] = value
        if name in table.index and not math.isnan(table.value[name]):
            comment = table.note[name] or f"± {table.sigma[name]:.2g} {UNITS[name]}".strip()
            section.yaml_add_eol_comment(comment, key, column=0)
    notes = [f"Left alone: {name}, which {note}." for name, note in table.note[table.value.isna()].items()]
    content.yaml_set_start_comment("\n".join([HEADING, *notes]))
    YAML(pure=True).dump(content, path)


def _section(content: Mapping[str, Any], names: Sequence[str]) -> Any:
    section: Any = content
    for name in names:
        section = section.setdefault(name, CommentedMap())
    return section
