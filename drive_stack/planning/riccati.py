"""The backward pass of iLQR with box-limited controls (Tassa, Mansard and Todorov, 2014).

A point z = (x, u) joins n states and m controls. With F = ∂f/∂z, the cost's gradient l_z and Hessian l_zz, and the
value function V of the next step:

    Q_z = l_z + Fᵀ V_x          Q_zz = l_zz + Fᵀ V_xx F
    k = argmin ½ kᵀ (Q_uu + ρ I) k + Q_uᵀ k   within the box
    K = −(Q_uu + ρ I)⁻¹ Q_ux    for the controls that are not at a bound, else 0

The policy δu = k + K δx, put into Q, gives this step's V. At a fork, Q takes the V of each future.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.compilation import kernel


class Sweep(NamedTuple):
    """The backward pass's result for N steps, and its scratch space."""

    feedforward: Array  # (N, m) k
    gains: Array  # (N, m, n) K
    jacobian: Array  # (n, n + m) F
    value: Array  # (n + 1, n): V_xx, and V_x in the last row
    product: Array  # (n + m, n + m)
    factor: Array  # (m, m)
    column: Array  # (m,)
    free: Array  # (m,) whether each control is off its bounds

    @classmethod
    def sized(cls, steps: int, n: int, m: int) -> "Sweep":
        shapes = (steps, m), (steps, m, n), (n, n + m), (n + 1, n), (n + m, n + m), (m, m), (m,), (m,)
        return cls(*map(np.zeros, shapes))


@kernel
def factorise(problem: Any, q_zz: Array, damping: float, free: Array, factor: Array) -> bool:
    """The Cholesky factor of Q_uu + ρ I over the free controls, and of I over the others. False if there is none."""
    n, m = len(problem.start), len(problem.lower)  # known when compiling, as tuples' lengths, so these loops unroll
    for i in range(m):
        for j in range(i + 1):
            rest = q_zz[n + i, n + j] * free[i] * free[j]
            for c in range(j):
                rest -= factor[i, c] * factor[j, c]
            if j < i:
                factor[i, j] = rest / factor[j, j]
                continue
            rest += damping if free[i] else 1.0
            if not rest > 0:
                return False
            factor[i, i] = math.sqrt(rest)
    return True


@kernel
def substitute(problem: Any, factor: Array, column: Array) -> None:
    """Solve L Lᵀ x = column in place."""
    m = len(problem.lower)
    for i in range(m):
        for j in range(i):
            column[i] -= factor[i, j] * column[j]
        column[i] /= factor[i, i]
    for i in range(m - 1, -1, -1):
        for j in range(i + 1, m):
            column[i] -= factor[j, i] * column[j]
        column[i] /= factor[i, i]


@kernel
def control_slope(problem: Any, q_z: Array, q_zz: Array, damping: float, change: Array, i: int) -> float:
    """Row i of Q_u + (Q_uu + ρ I) k."""
    n = len(problem.start)
    slope = q_z[n + i] + damping * change[i]
    for j in range(len(problem.lower)):
        slope += q_zz[n + i, n + j] * change[j]
    return slope


@kernel
def solve_box(problem: Any, z: Array, q_z: Array, q_zz: Array, damping: float, k: Array, sweep: Any) -> bool:
    """Find k exactly, by the primal active-set method, and leave the factor of the final free set in the sweep."""
    lower, upper, free, newton = problem.lower, problem.upper, sweep.free, sweep.column
    n, m = len(problem.start), len(lower)
    for i in range(m):
        k[i], free[i] = 0.0, 1.0
    for _ in range(4 * m * m):
        if not factorise(problem, q_zz, damping, free, sweep.factor):
            return False
        for i in range(m):
            newton[i] = -control_slope(problem, q_z, q_zz, damping, k, i) * free[i]
        substitute(problem, sweep.factor, newton)
        length, switched = 1.0, -1
        for i in range(m):
            room = (upper[i] if newton[i] > 0 else lower[i]) - z[n + i] - k[i]
            if newton[i] != 0 and room / newton[i] < length:
                length, switched = room / newton[i], i
        for i in range(m):
            k[i] += length * newton[i]
        for i in range(m):
            if switched < 0 and not free[i] and lower[i] < upper[i]:
                inwards = 1.0 if z[n + i] + k[i] - lower[i] < upper[i] - z[n + i] - k[i] else -1.0
                switched = i if control_slope(problem, q_z, q_zz, damping, k, i) * inwards < 0 else -1
        if switched < 0:
            return True
        free[switched] = 1.0 - free[switched]
    return False


@kernel
def add_value(problem: Any, jacobian: Array, value: Array, product: Array, q_z: Array, q_zz: Array) -> None:
    """Turn l_z and l_zz into Q_z and Q_zz."""
    n = len(problem.start)
    size = n + len(problem.lower)
    for i in range(n):
        for j in range(size):
            total = 0.0
            for c in range(n):
                total += value[i, c] * jacobian[c, j]
            product[i, j] = total
            q_z[j] += jacobian[i, j] * value[n, i]
    for i in range(size):
        for j in range(i + 1):
            total = q_zz[i, j]
            for c in range(n):
                total += jacobian[c, i] * product[c, j]
            q_zz[i, j] = q_zz[j, i] = total


@kernel
def update_value(problem: Any, q_z: Array, q_zz: Array, k: Array, gain: Array, value: Array, product: Array) -> float:
    """V_x = Q_x + Kᵀ (Q_u + Q_uu k) + Q_xu k, V_xx = Q_xx + Kᵀ (Q_ux + Q_uu K) + Q_xu K. Returns the fall in cost."""
    n, m = len(problem.start), len(problem.lower)
    fall = 0.0
    for c in range(m):
        product[c, n] = control_slope(problem, q_z, q_zz, 0.0, k, c)
        fall -= k[c] * (q_z[n + c] + product[c, n]) / 2
        for j in range(n):
            product[c, j] = q_zz[n + c, j]
            for d in range(m):
                product[c, j] += q_zz[n + c, n + d] * gain[d, j]
    for i in range(n):
        value[n, i] = q_z[i]
        for c in range(m):
            value[n, i] += gain[c, i] * product[c, n] + q_zz[i, n + c] * k[c]
        for j in range(i + 1):
            total = q_zz[i, j]
            for c in range(m):
                total += gain[c, i] * product[c, j] + q_zz[i, n + c] * gain[c, j]
            value[i, j] = value[j, i] = total
    return fall


@kernel
def is_last(parents: Array, step: int) -> bool:
    """Whether a point ends a future."""
    return step + 1 == len(parents) or parents[step + 1] != step


@kernel
def fill_gain(problem: Any, q_zz: Array, sweep: Any, gain: Array) -> None:
    """K, from the factor that `solve_box` left."""
    n, m = len(problem.start), len(problem.lower)
    for j in range(n):
        for i in range(m):
            sweep.column[i] = -q_zz[n + i, j] * sweep.free[i]
        substitute(problem, sweep.factor, sweep.column)
        for i in range(m):
            gain[i, j] = sweep.column[i]


@kernel
def backward_pass(problem: Any, damping: float, work: Any) -> float:
    """Fill the sweep's policy, using up the cost's derivatives.

    Returns the fall in cost that a full step promises, or NaN if Q_uu + ρ I is not positive definite.
    """
    n, sweep, fall = len(problem.start), work.sweep, 0.0
    for step in range(len(work.points) - 1, -1, -1):
        q_z, q_zz = work.gradient[step], work.hessian[step]
        if is_last(work.parents, step):
            for i in range(n):
                sweep.value[n, i] = q_z[i]
                for j in range(n):
                    sweep.value[i, j] = q_zz[i, j]
        else:
            k, gain = sweep.feedforward[step], sweep.gains[step]
            if not solve_box(problem, work.points[step], q_z, q_zz, damping, k, sweep):
                return math.nan
            fill_gain(problem, q_zz, sweep, gain)
            fall += update_value(problem, q_z, q_zz, k, gain, sweep.value, sweep.product)
        if step:
            parent = work.parents[step]
            problem.linearize(parent, work.points[parent], sweep.jacobian)
            add_value(problem, sweep.jacobian, sweep.value, sweep.product, work.gradient[parent], work.hessian[parent])
    return fall
