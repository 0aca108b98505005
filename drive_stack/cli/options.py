"""What the commands have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write the results.")]
ParameterFiles = Annotated[
    list[Path] | None,
    typer.Option("--params", metavar="FILE", help="A ROS 2 parameter file. Later ones override earlier ones."),
]
Report = Annotated[bool, typer.Option(help="Write report.html.")]


def finish(job: Callable[[Path, Path], dict[str, Any]], inputs: list[Path], output: Path) -> None:
    """Run the job over the inputs, and exit with 1 if any failed."""
    from drive_stack.fleet.batch import run_batch

    if not run_batch(job, inputs, output):
        raise typer.Exit(1)
