"""The linear problem that every solver is handed. With K knots and n states:

    x₀ ~ N(prior mean, prior covariance)
    xₖ₊₁ = Fₖ xₖ + offsetₖ + Gₖᵀ wₖ      wₖ ~ N(0, diag(shock varianceₖ)), so Qₖ = Gₖᵀ diag(shock varianceₖ) Gₖ
    targetₖ = Hₖ xₖ + vₖ                 vₖ ~ N(0, diag(varianceₖ)); an infinite variance means not observed

The solution minimises ½ Σ vᵀR⁻¹v + ½ Σ wᵀQ⁻¹w + the prior's term. The knot is the last axis of what is given, and
the first of what is found. The last knot's F, G and offset are not used.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from drive_stack.core.arrays import Array


class SparseRows(NamedTuple):
    """A matrix for each knot, all with one pattern, in compressed rows."""

    starts: Array  # (rows + 1,)
    columns: Array  # (entries,)
    values: Array  # (entries, K)

    @classmethod
    def of(cls, rows: Sequence[Mapping[int, Any]], knots: int) -> "SparseRows":
        """From each row's entries by column. An entry is a number, or an array over the knots."""
        starts = np.cumsum([0, *map(len, rows)]).astype(np.uint32)
        columns = np.array([column for row in rows for column in row], np.uint32)
        return cls(starts, columns, stacked([value for row in rows for value in row.values()], knots))

    def dense(self, size: int) -> Array:
        """(K, rows, size)."""
        rows = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        matrices = np.zeros((self.values.shape[1], len(self.starts) - 1, size))
        matrices[:, rows, self.columns] = self.values.T
        return matrices


class LinearProblem(NamedTuple):
    prior_mean: Array  # (n,)
    prior_covariance: Array  # (n, n)
    transition: SparseRows  # F
    offset: Array  # (n, K)
    shocks: SparseRows  # G
    shock_variance: Array  # (shocks, K)
    observations: SparseRows  # H
    target: Array  # (observations, K)
    variance: Array  # (observations, K)

    def process_covariance(self) -> Array:
        """Q, (K, n, n)."""
        shocks = self.shocks.dense(len(self.prior_mean))
        return shocks.transpose(0, 2, 1) @ (shocks * self.shock_variance.T[:, :, None])

    def information(self) -> tuple[Array, Array]:
        """What each knot's observations say: Hᵀ R⁻¹ H, (K, n, n), and Hᵀ R⁻¹ target, (K, n)."""
        rows = self.observations.dense(len(self.prior_mean))
        weighted = (rows / self.variance.T[:, :, None]).transpose(0, 2, 1)
        return weighted @ rows, apply(weighted, self.target.T)


class Gaussians(NamedTuple):
    mean: Array  # (K, n)
    covariance: Array  # (K, n, n)


Solver = Callable[[LinearProblem], Gaussians]


def stacked(rows: Sequence[Any], knots: int) -> Array:
    """Numbers or arrays over the knots, as (len(rows), K)."""
    table = np.empty((len(rows), knots))
    for index, row in enumerate(rows):
        table[index] = row
    return table


def apply(matrices: Array, vectors: Array) -> Array:
    """Each knot's matrix times its vector."""
    return np.einsum("kij,kj->ki", matrices, vectors)
