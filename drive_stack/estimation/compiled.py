"""How the filter is compiled.

Small kernels call each other, and only the few that Python calls are cached on disk, with their callees linked in.
"""

import zlib
from pathlib import Path

from numba import njit

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
kernel = njit(**_OPTIONS, no_cpython_wrapper=True, no_cfunc_wrapper=True)
entry = njit(**_OPTIONS, cache=True)

# numba notices a change only in a cached kernel's own file. As part of an argument's type this covers the others too.
SOURCE_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))
