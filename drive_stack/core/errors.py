"""Errors that are shown to users in one line, without a traceback."""


class InputError(Exception):
    """A file, parameter or option is wrong. The message names the cause and, where there is one, the remedy."""


USER_ERRORS = (InputError, OSError, ModuleNotFoundError)


def describe(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (
            f"the Python module {error.name} is missing: install the lists in requirements/ with pip "
            "(vehicle.txt for the nodes, tools.txt for commands, bags and simulation, sumo.txt for SUMO)"
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
