"""`drive-stack localize`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from drive_stack.cli.options import Output, ParameterFiles, Report, finish


def localize(
    bags: Annotated[list[Path], typer.Argument(metavar="BAG...", help="ROS 2 bag folders; .mcap, .db3 or .bag files.")],
    output: Output,
    params: ParameterFiles = None,
    report: Report = True,
) -> None:
    """Estimate where the vehicle was, from what it knew at the time. Writes states.csv."""
    from drive_stack.configuration import load_parameters
    from drive_stack.reports.localization import localize_into

    finish(partial(localize_into, parameters=load_parameters(params or ()), report=report), bags, output)
