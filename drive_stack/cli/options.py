"""What the commands have in common."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write the results.")]
ParameterFiles = Annotated[
    list[Path] | None,
    typer.Option("--params", metavar="FILE", help="A ROS 2 parameter file. Later ones override earlier ones."),
]
Report = Annotated[bool, typer.Option(help="Write report.html.")]
Start = Annotated[float | None, typer.Option(metavar="SECONDS", help="Skip this much of each bag.")]
Duration = Annotated[float | None, typer.Option(metavar="SECONDS", help="Read only this much of each bag.")]


def given(options: Mapping[str, object]) -> dict[str, object]:
    """The options that were used, by their parameters' names, as overrides."""
    return {name: value for name, value in options.items() if value is not None}


def finish(
    job: Callable[[Path, Path], dict[str, Any]],
    inputs: list[Path],
    output: Path,
    show: Callable[[Path, dict[str, Any]], None] | None = None,
    also_read: Sequence[Path] = (),
) -> None:
    """Run the job over the inputs, and exit with 1 if any failed."""
    from drive_stack.fleet.batch import run_batch

    if not run_batch(job, inputs, output, show, also_read):
        raise typer.Exit(1)
