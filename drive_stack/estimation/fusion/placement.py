"""Putting the vehicle on the map, which discards what was believed of its position or heading."""

from drive_stack.core.sensors import Vector
from drive_stack.estimation import inference, kalman
from drive_stack.estimation import states as s
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.observations import Model, Observation
from drive_stack.estimation.records import Belief, Outcome, Sample
from drive_stack.estimation.vectors import AXES, UP, ZERO

UNKNOWN = 1e6  # m² or rad², a variance that says nothing
PROVING_WAY = 20.0  # m over which the fixes test the heading that an operator gave
UNKNOWN_HEIGHT = 100.0**2  # m²


@kernel
def replace(belief: Belief, index: int, what: Observation, value: float, noise: float) -> None:
    """Move the state at `index` so that a scalar has a value, and know no more of it than that."""
    belief.state[index] += value - inference.expect(belief, what)[0]
    kalman.forget(belief.covariance, index, UNKNOWN)
    inference.correct(belief, what, value, noise)


@kernel
def set_heading(belief: Belief, yaw: float, variance: float) -> None:
    """Set it before the position, which depends on it."""
    for axis in range(2):
        kalman.forget(belief.covariance, s.X + axis, UNKNOWN)
    replace(belief, s.YAW, Observation(Model.ATTITUDE, UP, ZERO, 0.0, 0.0), yaw, variance)


@kernel
def set_position(belief: Belief, model: Model, place: Vector, position: Vector, variance: Vector) -> None:
    """A height that is NaN is taken to be about that of the map's origin."""
    for axis in range(3):
        known = position[axis] == position[axis]
        value, noise = (position[axis], variance[axis]) if known else (0.0, UNKNOWN_HEIGHT)
        replace(belief, s.X + axis, Observation(model, AXES[axis], place, 0.0, 0.0), value, noise)
    belief.placed, belief.confirmed, belief.alignment.weight = True, False, 0.0
    belief.unproved_way = 0.0


@kernel
def lose_track(belief: Belief, count: int) -> None:
    """Take the vehicle off the map, and forget the first so many states. The odom frame goes on."""
    for index in range(count):
        belief.state[index] = belief.first_state[index]
        kalman.forget(belief.covariance, index, belief.first_variance[index])
    if count > s.GNSS_X:
        belief.receiver.stated = 0.0  # so it is learnt anew too
    belief.placed, belief.confirmed, belief.alignment.weight = False, False, 0.0
    belief.parked, belief.moving_at = False, belief.now


@kernel
def doubt_from_the_start(belief: Belief, index: int, variance: float) -> None:
    """Know less of a state than was first thought, also after starting afresh."""
    belief.covariance[index, index] += variance
    belief.first_variance[index] += variance


@kernel
def fuse_initial_pose(belief: Belief, sample: Sample) -> Outcome:
    """`value` is x, y and yaw."""
    value, variance = sample.value, sample.variance
    set_heading(belief, value[2], variance[2])
    height = belief.state[s.Z] if belief.placed else 0.0
    set_position(belief, Model.POSITION, ZERO, (value[0], value[1], height), (variance[0], variance[1], UNKNOWN_HEIGHT))
    belief.suspect_until, belief.unproved_way = belief.now, PROVING_WAY
    return Outcome.FUSED
