"""`drive-stack generate`."""

from typing import Annotated

import typer

from drive_stack.cli.options import Output


def generate(
    output: Output,
    worlds: Annotated[int, typer.Option(min=1, help="Towns and motorways; each takes about a second.")] = 560,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same traffic.")] = 0,
) -> None:
    """Generate traffic with SUMO, for `drive-stack train`."""
    from rich.progress import track

    from drive_stack.training.generate import generate_traffic

    written = list(track(generate_traffic(output, worlds, seed), "Simulating", total=worlds, transient=True))
    typer.echo(f"{len(written)} worlds -> {output}")
