"""Whether the pose is fit to drive on, and what became of each sensor's samples."""

import math
from collections.abc import Mapping

from drive_stack.core.arrays import Array
from drive_stack.core.state import Estimate
from drive_stack.estimation import states as s
from drive_stack.estimation.records import Outcome, Sensor

STALE = 0.5  # s without a sample, beyond the usual time between two
LARGEST_YAW_SIGMA = 0.1  # rad
LARGEST_SPEED_SIGMA = 0.5  # m/s
LARGEST_SCALE_ERROR = 0.15  # no tyre explains more
LARGEST_GAIN_ERROR = 0.6  # of the turn that the steering should give
DISPUTE = 1.0  # s of refused fixes that put in doubt a pose which fixes have not borne out

TOPICS = ("imu/data", "wheel/odometry", "joint_states", "gnss/fix", "initialpose")  # of each Sensor
REFUSALS = {
    Outcome.INVALID: "a value or variance is not a possible number",
    Outcome.NOT_MEASURED: "its covariance says that nothing is measured",
    Outcome.OUTLIER: "it disagrees with the other sensors",
    Outcome.GRAVITY_MISSING: "its acceleration lacks gravity or is not in m/s², so only the gyro is used",
    Outcome.GRAVITY_NOT_UP: "gravity is not along base_link's z axis: give the mount in TF or as imu.mount",
    Outcome.CONTRADICTED: "its acceleration is not the wheels', so only its yaw rate is used: check imu.mount, or grip",
    Outcome.NO_FIX: "the receiver has no fix",
    Outcome.NO_GEOMETRY: "set vehicle.wheelbase, and vehicle.steering_ratio for a steering_wheel joint",
    Outcome.REPEATED: "its stamp repeats an earlier one",
    Outcome.HELD: "it repeats the last position although the vehicle moves",
    Outcome.STAMP_BEHIND: "its stamp on {topic} is {offset:.3g} s behind the other sensors'",
    Outcome.STAMP_AHEAD: "its stamp on {topic} is {offset:.3g} s ahead of the other sensors'",
}


def why_unfit(beliefs: Array, estimate: Estimate, silence: float, max_position_sigma: float) -> str:
    """Empty if the pose is fit. `silence` is the time since the newest sample."""
    belief, world = beliefs[0], estimate.world
    intervals = [interval for interval in belief["interval"][: Sensor.INITIALPOSE].tolist() if interval]
    if not silence < STALE + min(intervals, default=0.0):
        return f"no sensor has been heard for {silence:.1f} s"
    if silence < -STALE:
        return f"the sensors' stamps are {-silence:.1f} s ahead of the clock"
    if world is None or world.pose_covariance is None or world.twist_covariance is None:
        if belief["outcomes"][Sensor.GNSS, Outcome.FUSED]:
            return "the heading is unknown: drive a few metres by hand, or give an initial pose"
        return "waiting for a GNSS fix or an initial pose"
    if belief["now"] < belief["suspect_until"]:
        return "the pose jumped to fixes that it had long refused"
    if belief["gear"]["reverse"]:
        return "the vehicle seems to reverse, though its wheel speed is positive"
    refusing = belief["last_outcome"][Sensor.GNSS] == Outcome.OUTLIER
    proved = belief["confirmed"] and belief["unproved_way"] <= 0
    if refusing and not proved and belief["now"] - belief["refused_since"][Sensor.GNSS] > DISPUTE:
        return "the fixes disagree with the pose"
    if abs(scale := belief["state"][s.WHEEL_SCALE]) > LARGEST_SCALE_ERROR:
        return f"the wheel speed is {scale:+.0%} off the other sensors: check its units, and that the wheels grip"
    if abs(belief["state"][s.STEERING_GAIN]) > LARGEST_GAIN_ERROR:
        return "the vehicle does not turn as it steers: check the steering's and the gyro's signs, and the ratio"
    for name, variance, limit, unit in (
        ("position", _largest_variance(world.pose_covariance), max_position_sigma, "m"),
        ("heading", world.pose_covariance[5, 5], LARGEST_YAW_SIGMA, "rad"),
        ("speed", world.twist_covariance[0, 0], LARGEST_SPEED_SIGMA, "m/s"),
    ):
        if not variance <= limit**2:
            return f"the {name} is uncertain by {math.sqrt(variance):.2f} {unit}, more than {limit:g}"
    return ""


def _largest_variance(covariance: Array) -> float:
    """In any horizontal direction."""
    (xx, xy), (_, yy) = covariance[:2, :2].tolist()
    return (xx + yy) / 2 + math.hypot((xx - yy) / 2, xy)


def sensor_details(
    beliefs: Array,
    silence: float,
    turned_away: Mapping[Sensor, Mapping[Outcome, int]],
    offsets: Mapping[Sensor, float],
    assumed: Mapping[Sensor, bool],
) -> dict[str, object]:
    """Figures for every sensor that has been heard. `turned_away` counts the samples that never reached the filter."""
    belief = beliefs[0]
    details: dict[str, object] = {}
    now, heard_at, intervals = float(belief["now"]), belief["heard_at"].tolist(), belief["interval"].tolist()
    for sensor, (fused, *others) in zip(Sensor, belief["outcomes"].tolist(), strict=True):
        refused = {Outcome(index): count for index, count in enumerate(others, 1) if count}
        for outcome, count in turned_away.get(sensor, {}).items():
            refused[outcome] = refused.get(outcome, 0) + count
        if not fused and not refused:
            continue
        name = sensor.name.lower()
        in_part = refused.get(Outcome.GRAVITY_MISSING, 0) + refused.get(Outcome.CONTRADICTED, 0)
        details[f"{name}.fused"], details[f"{name}.refused"] = fused + in_part, sum(refused.values()) - in_part
        if intervals[sensor] and sensor != Sensor.INITIALPOSE:
            details[f"{name}.rate"] = round(1 / intervals[sensor], 1)
            details[f"{name}.age"] = round(now - heard_at[sensor] + silence, 3)
        if refused:
            facts = {"offset": abs(offsets.get(sensor, 0.0)), "topic": TOPICS[sensor]}
            reasons = (f"{count}: {REFUSALS[outcome].format(**facts)}" for outcome, count in refused.items())
            details[f"{name}.reasons"] = "; ".join(reasons)
        if assumed.get(sensor):
            details[f"{name}.mount"] = "assumed to be zero"
    if belief["gear"]["reversals"]:
        details["wheel.sign"] = "missing: the speed was positive in reverse, so the gear is inferred"
    return details
