"""The one error that is shown to users without a traceback."""


class InputError(Exception):
    """A file, parameter or option is wrong. The message names the cause and, where there is one, the remedy."""
