"""`drive-stack calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from drive_stack.cli.options import Duration, Output, ParameterFiles, Report, Start, given


def calibrate(
    bags: Annotated[list[Path], typer.Argument(metavar="BAG...", help="Ordinary drives of one vehicle.")],
    output: Output,
    params: ParameterFiles = None,
    start: Start = None,
    duration: Duration = None,
    report: Report = True,
) -> None:
    """Fit scales, mounts, delays and the steering. Writes vehicle.yaml; from many bags, also combined/vehicle.yaml."""
    from drive_stack.configuration import load_parameters
    from drive_stack.fleet.calibration import calibrate_all

    parameters = load_parameters(params or (), overrides=given({"excerpt.start": start, "excerpt.duration": duration}))
    if not calibrate_all(bags, output, parameters, params or (), report):
        raise typer.Exit(1)
