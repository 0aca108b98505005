"""numba's disk cache, made safe for code that spans files."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable


def compile_cached(function: Callable[..., Any], sources: Iterable[Path], **options: Any) -> Any:
    """Compile a function for Python to call, with its callees linked in, and keep it on disk.

    numba judges a cache by one file and by the closure. This closes over a digest of all the files that the function
    may call into, so a change to any of them compiles it afresh.
    """
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()
    register_jitable(**options)(function)

    def call(*arguments: Any) -> Any:
        _ = digest
        return function(*arguments)

    call.__qualname__ = function.__qualname__  # names the cache's files
    return njit(cache=True, **options)(call)
