"""`drive-stack inspect`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from drive_stack.cli.options import Duration, Output, ParameterFiles, Report, Start, finish, given


def inspect(
    bags: Annotated[list[Path], typer.Argument(metavar="BAG...", help="ROS 2 bag folders; .mcap, .db3 or .bag files.")],
    output: Output,
    params: ParameterFiles = None,
    start: Start = None,
    duration: Duration = None,
    report: Report = True,
) -> None:
    """List a bag's topics, rates, gaps and clock offsets, and name its wiring faults with their remedies."""
    from drive_stack.configuration import load_parameters
    from drive_stack.reports.inspection import inspect_into, repairs_name, show

    parameters = load_parameters(params or (), overrides=given({"excerpt.start": start, "excerpt.duration": duration}))
    job = partial(inspect_into, parameters=parameters, report=report, repairs=repairs_name(params or ()))
    finish(job, bags, output, show)
