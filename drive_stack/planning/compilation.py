"""How the planner's code is compiled.

Inner functions are `kernel`s: they allocate nothing, and are compiled into whichever `entry` calls them. Only entries
are cached on disk. numba judges a cache by the entry's own file alone, so each entry also closes over a digest of the
files that it may call into, and a change to any of them compiles it afresh.
"""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS = {"_nrt": False, "error_model": "numpy"}  # no reference counting, which would cost more than the arithmetic


def kernel(function: Function) -> Function:
    """Let compiled code call a function. Python can still call it too, uncompiled."""
    register_jitable(**OPTIONS)(function)
    return function


def entry(function: Function) -> Function:
    """Compile a function for Python to call, and keep it on disk."""
    folders = {Path(__file__).parent, Path(inspect.getfile(function)).parent}
    texts = [path.read_bytes() for folder in sorted(folders) for path in sorted(folder.glob("*.py"))]
    digest = hashlib.sha256(b"".join(text for text in texts if b"@kernel" in text or b"@entry" in text)).hexdigest()
    kernel(function)

    def call(*arguments: Any) -> Any:
        _ = digest
        return function(*arguments)

    call.__qualname__ = function.__qualname__  # names the cache's files
    return njit(cache=True, **OPTIONS)(call)
