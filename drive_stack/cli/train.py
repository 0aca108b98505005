"""`drive-stack train`."""

from pathlib import Path
from typing import Annotated

import typer

from drive_stack.cli.options import Output
from drive_stack.prediction.parameters import Device


def train(
    traffic: Annotated[list[Path], typer.Argument(help="Folders written by `drive-stack generate`.")],
    output: Output,
    init: Annotated[
        str | None, typer.Option(metavar="FILE|default", help="Start from these weights, or from the shipped ones.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Optimiser steps.")] = 4000,
    batch: Annotated[int, typer.Option(min=1, help="Scenes in each step.")] = 128,
    rate: Annotated[float, typer.Option(min=0, max=0.1, help="The peak learning rate.")] = 1e-3,
    seed: Annotated[int, typer.Option(min=0, help="Of the first weights and of the scenes drawn.")] = 0,
    device: Annotated[Device, typer.Option(help="Where to train.")] = "auto",
) -> None:
    """Train the predictor's network, and write DIR/weights.safetensors."""
    from drive_stack.prediction.network import Sizes
    from drive_stack.prediction.weights import SHIPPED
    from drive_stack.training.train import WEIGHTS, Recipe, train_network

    start = Sizes() if init is None else SHIPPED if init == "default" else Path(init)
    for progress in train_network(traffic, output, Recipe(steps, batch, rate, seed), device, start):
        typer.echo(
            f"step {progress.step}/{steps}: loss {progress.loss:.2f}, minFDE at 6 s {progress.min_fde:.2f} m, "
            f"least used mode {progress.least_used_mode:.0%}, steps skipped {progress.skipped}"
        )
    typer.echo(output / WEIGHTS)
