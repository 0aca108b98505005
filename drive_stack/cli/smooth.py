"""`drive-stack smooth`."""

from enum import Enum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from drive_stack.cli.options import Duration, Output, ParameterFiles, Report, Start, finish, given


class Method(str, Enum):
    RTS = "rts"
    TWO_FILTER = "two-filter"
    BATCH = "batch"


def smooth(
    bags: Annotated[list[Path], typer.Argument(metavar="BAG...", help="ROS 2 bag folders; .mcap, .db3 or .bag files.")],
    output: Output,
    params: ParameterFiles = None,
    method: Annotated[Method, typer.Option(help="The solver. All give the same result; rts is fastest.")] = Method.RTS,
    start: Start = None,
    duration: Duration = None,
    report: Report = True,
) -> None:
    """Estimate the whole drive from all of its data. Writes states.csv and smoothed.mcap."""
    from drive_stack.configuration import load_parameters
    from drive_stack.reports.smoothing import smooth_into

    parameters = load_parameters(params or (), overrides=given({"excerpt.start": start, "excerpt.duration": duration}))
    finish(
        partial(smooth_into, parameters=parameters, method=method.value, report=report),
        bags,
        output,
        also_read=params or (),
    )
