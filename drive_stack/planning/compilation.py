"""How the planner's code is compiled.

Inner functions are `kernel`s: they allocate nothing, and are compiled into whichever `entry` calls them. Only entries
are cached on disk.
"""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

from drive_stack.core.compilation import compile_cached

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS = {"_nrt": False, "error_model": "numpy"}  # no reference counting, which would cost more than the arithmetic


def kernel(function: Function) -> Function:
    """Let compiled code call a function. Python can still call it too, uncompiled."""
    register_jitable(**OPTIONS)(function)
    return function


def entry(function: Function) -> Function:
    """Compile a function for Python to call, and keep it on disk."""
    folders = {Path(__file__).parent, Path(inspect.getfile(function)).parent}
    files = [path for folder in folders for path in folder.glob("*.py")]
    sources = [path for path in files if re.search(rb"@kernel|@entry", path.read_bytes())]
    return cast(Function, compile_cached(function, sources, **OPTIONS))
