"""`drive-stack localize`."""

import math
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from drive_stack.cli.options import Duration, Output, ParameterFiles, Report, Start, finish, given
from drive_stack.core.errors import InputError

Filter = Enum("Filter", {"ekf": "ekf", "ukf": "ukf"})
REFERENCE = "A table of stamp, latitude, longitude and perhaps yaw and speed, to measure the errors against."
PLACE = "The point that the reference follows, in metres forward and left of base_link."
GAP = "Withhold the fixes between these seconds since the start, and measure the drift. May be repeated."


def localize(
    bags: Annotated[list[Path], typer.Argument(metavar="BAG...", help="ROS 2 bag folders; .mcap, .db3 or .bag files.")],
    output: Output,
    params: ParameterFiles = None,
    kind: Annotated[Filter | None, typer.Option("--filter", help="Instead of estimator.filter.")] = None,
    reference: Annotated[Path | None, typer.Option(metavar="FILE", help=REFERENCE)] = None,
    reference_at: Annotated[str, typer.Option(metavar="X:Y", help=PLACE)] = "0:0",
    drop_gnss: Annotated[list[str] | None, typer.Option(metavar="START:END", help=GAP)] = None,
    start: Start = None,
    duration: Duration = None,
    report: Report = True,
) -> None:
    """Estimate where the vehicle was, from what it knew at the time. Writes states.csv."""
    from drive_stack.configuration import load_parameters
    from drive_stack.datasets.references import read_reference
    from drive_stack.offline.accuracy import Reference
    from drive_stack.reports.localization import localize_into

    options = {"estimator.filter": kind and kind.value, "excerpt.start": start, "excerpt.duration": duration}
    job = partial(
        localize_into,
        parameters=load_parameters(params or (), overrides=given(options)),
        reference=Reference(read_reference(reference), _pair(reference_at, "--reference-at")) if reference else None,
        gaps=[_pair(span, "--drop-gnss") for span in drop_gnss or ()],
        report=report,
    )
    finish(job, bags, output, also_read=[reference] if reference else [])


def _pair(text: str, option: str) -> tuple[float, float]:
    try:
        first, second = map(float, text.split(":"))
    except ValueError:
        first = second = math.nan
    if not math.isfinite(first + second):
        raise InputError(f"{option} takes two numbers with a colon between, such as 20:40.5, not {text!r}")
    return first, second
