"""`drive-stack train`."""

import os
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from drive_stack.cli.evaluate import SOURCES_HELP
from drive_stack.cli.options import Output, ParameterFiles
from drive_stack.cli.predict import MapFile, configured
from drive_stack.prediction.parameters import Device


def train(
    sources: Annotated[list[Path], typer.Argument(help=SOURCES_HELP)],
    output: Output,
    init: Annotated[
        str | None, typer.Option(metavar="FILE|default", help="Start from these weights, or from the shipped ones.")
    ] = None,
    map_file: MapFile = None,
    scale: Annotated[Literal["compact", "paper"], typer.Option(help="The sizes, without --init.")] = "compact",
    size: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Change one, as heads=5 or outputs=controls.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=0, help="Optimiser steps; 0 only prepares the data.")] = None,
    batch: Annotated[int | None, typer.Option(min=1, help="Examples in each step, over all processes.")] = None,
    rate: Annotated[float | None, typer.Option(min=0, max=0.1, help="The peak learning rate.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the first weights and of the examples drawn.")] = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from DIR's checkpoint, if it has one.")] = False,
    device: Annotated[Device, typer.Option(help="Where to train.")] = "auto",
    params: ParameterFiles = None,
) -> None:
    """Train the predictor's network, and write DIR/weights.safetensors. Steps, batch and rate have defaults."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # before torch is loaded: spinning threads crawl on busy cores
    from drive_stack.prediction.weights import SHIPPED
    from drive_stack.training.train import PREPARED, WEIGHTS, Run, train_network

    def prepare(recordings: Sequence[Path], folder: Path) -> list[Path]:
        from drive_stack.training.sources import prepare_sources

        setting = configured(params, map_file, None, None)[1]
        return prepare_sources(recordings, folder, setting, typer.echo)

    start = None if init is None else SHIPPED if init == "default" else Path(init)
    for progress in train_network(
        sources, output, Run(start, scale, size or (), steps, batch, rate, seed), device, resume, prepare
    ):
        typer.echo(
            f"step {progress.step}/{progress.steps}, {timedelta(seconds=round(progress.seconds_left))} left: "
            f"loss {progress.loss:.2f}, minFDE {progress.min_fde:.2f} m, "
            f"least used mode {progress.least_used_mode:.0%}, steps skipped {progress.skipped}"
        )
    if os.environ.get("RANK", "0") == "0":
        typer.echo(output / (PREPARED if steps == 0 else WEIGHTS))
