"""Predicting and correcting a belief. The two filters share all of it but the straight lines of `ekf` and `ukf`."""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.estimation import ekf, kalman, ukf
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.observations import Observation, is_linear, observe
from drive_stack.estimation.records import Belief
from drive_stack.estimation.states import MOVING, PROCESS_NOISE, SIZE
from drive_stack.estimation.vectors import read


@kernel
def predict(belief: Belief, seconds: float) -> None:
    """x ← f(x), and P ← F P Fᵀ + Ω + M Q Mᵀ dt, where M = (I + F) / 2 is the transition over half of the step.

    With the noise in the middle of the step, a new reading of a rate corrects its integral by the trapezoid rule.
    """
    state, covariance, arm = belief.state, belief.covariance, read(belief.arm, 0)
    kalman.symmetrize(covariance, covariance)
    if belief.unscented:
        change, misfit = ukf.advance(state, covariance, arm, seconds)
    else:
        change, misfit = ekf.advance(state, arm, seconds), np.zeros((MOVING, MOVING))
    kalman.propagate(covariance, change, misfit)
    carried = np.empty((MOVING, SIZE))  # (M − I) Q dt
    for i in range(MOVING):
        for j in range(SIZE):
            carried[i, j] = change[i, j] * PROCESS_NOISE[j] * (seconds / 2)
    twice_carried = np.dot(carried, change.T)
    for i in range(MOVING):
        for j in range(MOVING):
            covariance[i, j] += twice_carried[i, j] / 2
        for j in range(SIZE):
            covariance[i, j] += carried[i, j]
            covariance[j, i] += carried[i, j]
    for i in range(SIZE):
        covariance[i, i] += PROCESS_NOISE[i] * seconds


@kernel
def linearize(belief: Belief, what: Observation, gradient: Array) -> tuple[float, float]:
    """The mean of a scalar and the misfit of its line. The slope goes into `gradient`, which holds zeros."""
    if belief.unscented and not is_linear(what):
        return ukf.fit(what, belief.state, belief.covariance, read(belief.arm, 0), gradient)
    return observe(what, belief.state, read(belief.arm, 0), gradient), 0.0


@kernel
def expect(belief: Belief, what: Observation) -> tuple[float, float]:
    """The mean and variance of a scalar of the state."""
    gradient = np.zeros(SIZE)
    mean, misfit = linearize(belief, what, gradient)
    return mean, kalman.project(belief.covariance, gradient, np.empty(SIZE)) + misfit


@kernel
def correct(belief: Belief, what: Observation, value: float, noise: float) -> tuple[float, float]:
    """Fuse a measured value of a scalar, whose error has the variance `noise`. Returns the innovation and its own."""
    gradient = np.zeros(SIZE)
    mean, misfit = linearize(belief, what, gradient)
    return value - mean, kalman.update(belief.state, belief.covariance, gradient, value - mean, noise + misfit)


@kernel
def keep_unseen(belief: Belief, what: Observation, free: int, unseen: tuple[int, ...], follows_on: bool) -> None:
    """Before a sensor's sample is fused, stop it from teaching states that it cannot see.

    A wheel cannot tell its scale from the speed, which is the `free` state. But the slope by the scale differs from one
    sample to the next, if only by noise, and that would seem to part them. So the free state takes up the difference.
    """
    gradient = np.zeros(SIZE)
    observe(what, belief.state, read(belief.arm, 0), gradient)
    for index in unseen:
        slope = gradient[index] / gradient[free]
        if follows_on:
            kalman.shear(belief.covariance, free, index, belief.last_slope[index] - slope)
        belief.last_slope[index] = slope
