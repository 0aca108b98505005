"""`drive-stack predict`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from drive_stack.cli.options import Output, ParameterFiles, Report, finish
from drive_stack.prediction.parameters import Device


def predict(
    tables: Annotated[list[Path], typer.Argument(help="Track tables, as CSV or Parquet.")],
    output: Output,
    map_file: Annotated[
        Path | None, typer.Option("--map", metavar="FILE", help="A Lanelet2 or CommonRoad map in their coordinates.")
    ] = None,
    weights: Annotated[Path | None, typer.Option(metavar="FILE", help="Instead of the shipped ones.")] = None,
    device: Annotated[Device | None, typer.Option(help="Where the network runs; auto unless given.")] = None,
    params: ParameterFiles = None,
    report: Report = True,
) -> None:
    """Forecast 6 s ahead from the last frame of each case, and write forecasts.parquet."""
    from drive_stack.core.threads import use_one_thread

    use_one_thread()  # before torch is loaded
    from drive_stack.configuration import load_parameters
    from drive_stack.reports.forecasts import write_forecasts

    given = {"predictor.weights": weights, "predictor.device": device}
    parameters = load_parameters(params or [], overrides={name: str(value) for name, value in given.items() if value})
    map_file = map_file or (Path(parameters.map.file) if parameters.map.file else None)
    finish(partial(write_forecasts, map_file=map_file, parameters=parameters.predictor, report=report), tables, output)
