"""How the filter is compiled. Small `kernel`s call each other; only an `entry` is called from Python, and cached."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.extending import register_jitable

from drive_stack.core import planar
from drive_stack.core.compilation import compile_cached

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
kernel = register_jitable(**_OPTIONS)
ordered_kernel = register_jitable(**_OPTIONS | {"fastmath": {"contract"}})  # for sums that must round as written


def entry(function: Callable[..., Any]) -> Any:
    return compile_cached(function, [*Path(__file__).parent.rglob("*.py"), Path(planar.__file__)], **_OPTIONS)
