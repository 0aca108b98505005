"""How the host's loops are compiled. Small `kernel`s call each other; only an `entry` is called from Python."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.extending import register_jitable

from drive_stack.core.compilation import compile_cached

_SOURCES = ("boxes", "cases", "histories", "segments", "track_filter", "track_memory")  # the files that have kernels
kernel = register_jitable(error_model="numpy")


def entry(function: Callable[..., Any]) -> Any:
    return compile_cached(function, [Path(__file__).with_name(f"{name}.py") for name in _SOURCES], error_model="numpy")
