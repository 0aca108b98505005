"""`drive-stack evaluate`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from drive_stack.cli.options import Output, ParameterFiles, Report, finish
from drive_stack.cli.predict import DeviceOption, MapFile, Weights, configured

SOURCES_HELP = "Track tables, Argoverse 2 scenes or folders of them, bags, or folders of generated traffic."
HORIZON_HELP = "Seconds ahead to score. Unless given, the most whole ones that leave a case 2 s of history."


def evaluate(
    sources: Annotated[list[Path], typer.Argument(help=SOURCES_HELP)],
    output: Output,
    map_file: MapFile = None,
    weights: Weights = None,
    horizon: Annotated[float | None, typer.Option(min=0.1, max=6, help=HORIZON_HELP)] = None,
    all_tracks: Annotated[bool, typer.Option("--all-tracks", help="Not only those marked as to predict.")] = False,
    device: DeviceOption = None,
    params: ParameterFiles = None,
    report: Report = True,
) -> None:
    """Score forecasts against what happened, beside constant velocity, and draw the best and worst scenes."""
    from drive_stack.core.threads import use_one_thread

    use_one_thread()  # before torch is loaded
    from drive_stack.reports.evaluation import write_evaluation

    parameters, setting = configured(params, map_file, weights, device)
    options: dict[str, Any] = {"horizon": horizon, "all_tracks": all_tracks, "report": report}
    finish(partial(write_evaluation, parameters=parameters, setting=setting, **options), sources, output, show=_show)


def _show(source: Path, summary: dict[str, Any]) -> None:
    if "min_fde" in summary:
        typer.echo(
            "{name}: {examples} examples at {horizon_s:g} s: minADE {min_ade:.2f} m, minFDE {min_fde:.2f} m, "
            "missed {miss_rate:.0%}, brier-minFDE {brier_min_fde:.2f}, final NLL {final_nll:.2f}, "
            "inside 95 % {inside_95:.0%}; constant velocity FDE {constant_velocity_fde:.2f} m".format(
                name=source.resolve().name, **summary
            )
        )
