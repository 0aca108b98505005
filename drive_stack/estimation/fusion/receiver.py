"""The error of a GNSS receiver: white noise, jitter of its stamps, and a part that wanders slowly.

Receivers misstate their accuracy and never say how it divides, so all three are learnt from the surprises, which are
the innovations over their standard deviations. Surprises that are too large mean more noise, and surprises that keep
their sign mean more wander. The wandering part is never taken to be smaller than the whole stated error.
"""

import math

from drive_stack.estimation import kalman
from drive_stack.estimation import states as s
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.fusion.readings import follow
from drive_stack.estimation.records import Belief, Channel, Sensor

ALONG, ACROSS = Channel.FIX_ALONG.value, Channel.FIX_ACROSS.value  # the direction of travel
MULTIPATH_TIME = 6.0  # s, the shortest correlation time: an error that wanders faster than that allows is larger
UNSEEN_SHARE = 2.0  # of the variance found beyond the stated, for the rest of it that changes too slowly to show
LEVEL_TIME = 60.0  # s for which a large error is remembered
WANDER = (2 / 3000.0, 2 / 200.0, 20.0)  # least, first and greatest; of the stated variance, per second
WHITE = (1e-3, 0.3, 100.0)  # likewise, of the stated variance
TIMING = (1e-4**2, 0.005**2, 0.1**2)  # s²
TIMING_SPEED = 2.0  # m/s, below which jitter of the stamps does not show
SMOOTH_WANDER = 2 / 40.0  # the most that is learnt from innovations that are smooth
ROUGHNESS_LIMIT = 3.0  # the most wander from one fix to the next, over the variance that is seen between them
QUICK_INTERVAL = 0.15  # s; rarer fixes teach more slowly, so more wander is assumed of them at first
LEAST_WHITE = 0.005**2  # m²
STATED_TIME = 10.0  # s over which the stated variance is averaged
NEW_MODE = 16.0  # a change in the stated variance by this factor is another kind of solution, such as RTK lost
LEARNING_RATE = (0.02, 0.25)  # for each fix: in the long run, and at first
LARGEST_SURPRISE = 3.0
STARTLED = 7.0  # a squared surprise, less one, that even the filter's own doubt does not explain
SURPRISE_MEMORY = 0.6  # for each fix


@kernel
def age_error(belief: Belief, stated: float, vertical: float) -> None:
    """Bring the wandering error to the present. `vertical` is the vertical variance over the horizontal."""
    receiver = belief.receiver
    seconds, receiver.aged_at = belief.now - receiver.aged_at, belief.now
    is_new = not receiver.stated / NEW_MODE < stated < receiver.stated * NEW_MODE
    if is_new:
        receiver.stated, receiver.level, receiver.count = stated, stated, 0.0
        receiver.white, receiver.wander, receiver.timing = WHITE[1], WANDER[1], TIMING[1]
    receiver.stated = follow(receiver.stated, stated, seconds, STATED_TIME)
    wander = receiver.wander * receiver.stated
    level = max(receiver.stated, wander * MULTIPATH_TIME / 2)
    # A level found to be higher was higher all along: that leaves position plus error as known as it was.
    risen = max(level - receiver.level, 0.0)
    receiver.level = max(level, follow(receiver.level, level, seconds, LEVEL_TIME))
    kept = 0.0 if is_new else math.exp(-seconds * wander / (2 * level))
    for axis in range(3):
        error, place, scale = s.GNSS_X + axis, s.X + axis, vertical if axis == 2 else 1.0
        if belief.confirmed:
            belief.covariance[error, error] += risen * scale
            belief.covariance[place, place] += risen * scale
            belief.covariance[error, place] -= risen * scale
            belief.covariance[place, error] -= risen * scale
        kalman.decay(belief.state, belief.covariance, error, kept, level * scale)


@kernel
def unseen_error(belief: Belief) -> float:
    """The variance to state beside the filter's own, for a receiver that has proved worse than it says."""
    return UNSEEN_SHARE * max(belief.receiver.level - belief.receiver.stated, 0.0)


@kernel
def white_noise(belief: Belief, stated: float, direction: int) -> float:
    """The variance of the part of a fix's error that is new in every fix."""
    jitter = belief.receiver.timing * belief.state[s.VX] ** 2 if direction == ALONG else 0.0
    return max(belief.receiver.white * stated, LEAST_WHITE) + jitter


@kernel
def learn(belief: Belief, direction: int, innovation: float, variance: float) -> None:
    """A step up the likelihood of an innovation that was expected to have the given variance."""
    receiver, speed, interval = belief.receiver, belief.state[s.VX], belief.interval[Sensor.GNSS.value]
    receiver.count += 0.5
    rate = max(LEARNING_RATE[0], LEARNING_RATE[1] / math.sqrt(receiver.count + 0.5))
    surprise = min(max(innovation / math.sqrt(variance), -LARGEST_SURPRISE), LARGEST_SURPRISE)
    excess = surprise**2 - 1.0
    noisier = rate * (excess - surprise * receiver.last_surprise[direction])
    jitter_share = receiver.timing * speed**2 / variance if direction == ALONG else 0.0
    if direction == ACROSS:
        receiver.white = scaled(receiver.white, noisier, WHITE)
    elif abs(speed) > TIMING_SPEED:
        # Where the filter's own doubt makes up the variance, surprises of any size say little about the jitter.
        share = min(jitter_share + receiver.white * receiver.stated / variance, 1.0)
        receiver.timing = scaled(receiver.timing, noisier * (1.0 if excess > STARTLED else share), TIMING)

    wander = receiver.wander * receiver.stated
    persistence = surprise * receiver.mean_surprise[direction] * (1.0 - jitter_share)
    wider = rate * (persistence + wander * interval / variance * excess)
    # An error that wanders is rough. Innovations that grow smoothly are the filter's own drift, not the receiver's.
    receiver.roughness += rate * ((innovation - receiver.last_innovation[direction]) ** 2 / 2 - receiver.roughness)
    allowed = max(SMOOTH_WANDER * receiver.stated, ROUGHNESS_LIMIT * receiver.roughness / interval)
    receiver.wander = scaled(receiver.wander, wider if wander < allowed else min(wider, 0.0), WANDER)

    receiver.last_innovation[direction], receiver.last_surprise[direction] = innovation, surprise
    fresh = math.sqrt(1.0 - SURPRISE_MEMORY**2)
    receiver.mean_surprise[direction] = SURPRISE_MEMORY * receiver.mean_surprise[direction] + fresh * surprise


@kernel
def learn_misfit(belief: Belief, wandered: float, seconds: float) -> None:
    """Before there are innovations: start from how far the fixes were seen to wander from odometry, in m²."""
    cautious = WANDER[1] * max(belief.interval[Sensor.GNSS.value] / QUICK_INTERVAL, 1.0)
    belief.receiver.wander = min(max(wandered / seconds / belief.receiver.stated, cautious), WANDER[2])


@kernel
def scaled(value: float, exponent: float, limits: tuple[float, float, float]) -> float:
    return min(max(value * math.exp(min(exponent, 1.0)), limits[0]), limits[2])
