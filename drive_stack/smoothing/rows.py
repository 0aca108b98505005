"""The row operations that the kernels are made of, on matrices whose rows are padded to a whole number of vectors.

A row is ten to forty numbers long. LLVM's own vectorisation is for long loops, and leaves such rows mostly scalar.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from drive_stack.core.arrays import Array
from drive_stack.core.compilation import compile_cached

LANES = 4
KERNEL_FILES = ("rows.py", "linear.py", "filtering.py", "rts.py", "disturbances.py")
# The kernels allocate nothing, so they need not count references, which would cost more than their arithmetic.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}
kernel = register_jitable(**_OPTIONS)


def entry(function: Callable[..., Any]) -> Any:
    """A kernel that Python calls, compiled and kept on disk.

    It must not itself name `add_row`: an intrinsic pickles differently in each process, which defeats the cache.
    """
    return compile_cached(function, [Path(__file__).with_name(name) for name in KERNEL_FILES], **_OPTIONS)


def padded(*shape: int) -> Array:
    """Zeros, with the last axis made a multiple of LANES."""
    return np.zeros((*shape[:-1], -(-shape[-1] // LANES) * LANES))


@intrinsic
def add_row(_: Any, target: Any, to: Any, factor: Any, source: Any, of: Any) -> Any:
    """target[to] += factor · source[of], for two padded matrices of one width."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)
        into, out_of = (context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 3))
        width, factors = builder.extract_value(into.shape, 1), vector(None)
        rows = [builder.gep(each.data, [builder.mul(arguments[at], width)]) for each, at in ((into, 1), (out_of, 4))]
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        with cgutils.for_range_slice(builder, width.type(0), width, width.type(LANES)) as (index, _):
            total, term = (builder.bitcast(builder.gep(row, [index]), vector.as_pointer()) for row in rows)
            product = builder.fmul(factors, builder.load(term, align=8), flags=["contract"])
            builder.store(builder.fadd(builder.load(total, align=8), product, flags=["contract"]), total, align=8)

    matrix = types.Array(types.float64, 2, "C")
    return types.void(matrix, types.intp, types.float64, matrix, types.intp), generate


@kernel
def clear(matrix: Array) -> None:
    flat = matrix.flat
    for index in range(matrix.size):
        flat[index] = 0.0


@kernel
def transpose(matrix: Array, result: Array) -> None:
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            result[j, i] = matrix[i, j]


@kernel
def mirror(matrix: Array) -> None:
    """Make it exactly symmetric. Rounding's other part would grow unchecked through the chains of integrals."""
    for i in range(len(matrix)):
        for j in range(i):
            matrix[i, j] = matrix[j, i]
