"""The entry point of `drive-stack`."""

import sys
from importlib import import_module
from pkgutil import iter_modules

from drive_stack import cli
from drive_stack.core.errors import USER_ERRORS, describe

# Each is a function of that name in its module.
COMMANDS = [module.name for module in iter_modules(cli.__path__) if module.name not in ("main", "options")]
HELP = "Inspect, localise, smooth, calibrate, predict and simulate with the stack's own components. Needs no ROS."


def main() -> None:
    try:
        import typer  # here, so that a vehicle's install, which lacks it, gets the remedy in one line

        app = typer.Typer(help=HELP, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
        for name in COMMANDS:
            app.command()(getattr(import_module(f"drive_stack.cli.{name}"), name))
        app()
    except USER_ERRORS as error:
        sys.exit(f"drive-stack: {describe(error)}")
