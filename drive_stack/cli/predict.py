"""`drive-stack predict`, and what `evaluate` and `train` share with it."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drive_stack.cli.options import Output, ParameterFiles, Report, finish
from drive_stack.prediction.parameters import Device, PredictorParameters

if TYPE_CHECKING:
    from drive_stack.datasets.track_sources import Setting

MAP_HELP = "A Lanelet2 or CommonRoad map. A table's own is the .osm beside it whose name starts the table's."
MapFile = Annotated[Path | None, typer.Option("--map", metavar="FILE", help=MAP_HELP)]
Weights = Annotated[Path | None, typer.Option(metavar="FILE", help="Instead of the shipped ones.")]
DeviceOption = Annotated[Device | None, typer.Option(help="Where the network runs; auto unless given.")]


def predict(
    sources: Annotated[list[Path], typer.Argument(help="Track tables (CSV, Parquet), Argoverse 2 scenes or bags.")],
    output: Output,
    map_file: MapFile = None,
    weights: Weights = None,
    device: DeviceOption = None,
    params: ParameterFiles = None,
    report: Report = True,
) -> None:
    """Forecast 6 s ahead from the last frame of each case, and write forecasts.parquet."""
    from drive_stack.core.threads import use_one_thread

    use_one_thread()  # before torch is loaded
    from drive_stack.reports.forecasts import write_forecasts

    parameters, setting = configured(params, map_file, weights, device)
    finish(partial(write_forecasts, setting=setting, parameters=parameters, report=report), sources, output)


def configured(
    files: list[Path] | None, map_file: Path | None, weights: Path | None, device: Device | None
) -> tuple[PredictorParameters, Setting]:
    """The parameter files, overridden by the options."""
    from drive_stack.configuration import load_parameters
    from drive_stack.datasets.track_sources import Setting
    from drive_stack.stack import given_plane

    given = {"predictor.weights": weights, "predictor.device": device, "map.file": map_file}
    parameters = load_parameters(files or [], overrides={name: str(value) for name, value in given.items() if value})
    map_file = Path(parameters.map.file) if parameters.map.file else None
    return parameters.predictor, Setting(map_file, given_plane(parameters), parameters.frames, parameters.excerpt)
