"""The extended Kalman filter: the only module that linearises the vehicle and sensor models."""

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.estimation import kalman, motion
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.observations import Observation, observe
from drive_stack.estimation.records import Belief
from drive_stack.estimation.states import MOVING, PROCESS_NOISE, SIZE
from drive_stack.estimation.vectors import read


@kernel
def predict(belief: Belief, seconds: float) -> None:
    """x ← f(x), and P ← M (M P Mᵀ + Q dt) Mᵀ, where M is the transition over half of the step.

    With the noise in the middle of the step, a new reading of a rate corrects its integral by the trapezoid rule.
    """
    arm = read(belief.arm, 0)
    jacobian = np.zeros((MOVING, SIZE))
    motion.linearize(motion.advance(belief.state, arm, seconds), arm, jacobian)
    change = transition(jacobian, seconds / 2)
    kalman.symmetrize(belief.covariance)
    kalman.propagate(belief.covariance, change)
    for i in range(SIZE):
        belief.covariance[i, i] += PROCESS_NOISE[i] * seconds
    kalman.propagate(belief.covariance, change)


@kernel
def transition(jacobian: Array, seconds: float) -> Array:
    """A t + (A t)² / 2: the first MOVING rows of exp(A t) − I."""
    change = np.empty((MOVING, SIZE))
    for i in range(MOVING):
        for j in range(SIZE):
            change[i, j] = jacobian[i, j] * seconds
        for k in range(MOVING):
            factor = jacobian[i, k] * seconds**2 / 2
            if factor != 0.0:
                for j in range(SIZE):
                    change[i, j] += factor * jacobian[k, j]
    return change


@kernel
def expect(belief: Belief, what: Observation) -> tuple[float, float]:
    """The mean and variance of a scalar of the state."""
    gradient = np.zeros(SIZE)
    mean = observe(what, belief.state, read(belief.arm, 0), gradient)
    return mean, kalman.project(belief.covariance, gradient, np.empty(SIZE))


@kernel
def correct(belief: Belief, what: Observation, value: float, noise: float) -> None:
    """Fuse a measured value of a scalar, whose error has the variance `noise`."""
    gradient = np.zeros(SIZE)
    residual = value - observe(what, belief.state, read(belief.arm, 0), gradient)
    kalman.update(belief.state, belief.covariance, gradient, residual, noise)


@kernel
def expect_jointly(belief: Belief, scalars: tuple[Observation, ...], mean: Array, covariance: Array) -> None:
    """Fill in the mean (m,) and covariance (m, m) of m scalars of the state."""
    gradients, cross = np.zeros((len(scalars), SIZE)), np.empty(SIZE)
    for i in range(len(scalars)):
        mean[i] = observe(scalars[i], belief.state, read(belief.arm, 0), gradients[i])
        kalman.project(belief.covariance, gradients[i], cross)
        for j in range(i + 1):
            total = 0.0
            for k in range(SIZE):
                total += cross[k] * gradients[j, k]
            covariance[i, j] = covariance[j, i] = total
