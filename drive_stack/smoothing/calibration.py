"""From evidence to parameters: what the drives determine gets a new value, and the rest is left alone."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from drive_stack.smoothing import states as s
from drive_stack.smoothing.evidence import ANGLES, Evidence, Finding
from drive_stack.smoothing.readings import Geometry, Sensors

NARROWED = 0.35  # of the prior's standard deviation, below which a parameter counts as determined
PLAIN = 3.0  # standard deviations from the given value, beyond which it does so too
MOUNT_ANGLES = ("imu.mount.roll", "imu.mount.pitch", "imu.mount.yaw")
NEEDS = {
    "wheel.scale": "wheels, and fixes over a distance that is long beside their error",
    "vehicle.steering_ratio": "the joint steering_wheel, a gyro or fixes, and turns at several speeds",
    "steering.offset": "steering, with fixes or a gyro and a stop",
    "vehicle.understeer": "steering, and turns at low and at high speed",
    "gnss.mount.x": "precise fixes, a gyro or steering, and tight turns",
    "gnss.mount.y": "precise fixes, wheels, and turns both ways",
    "imu.mount.x": "an accelerometer, a gyro, and quick turns",
    "imu.mount.roll": "a three-axis accelerometer",
    "imu.mount.pitch": "a three-axis accelerometer",
    "imu.mount.yaw": "an accelerometer, with braking or turns",
    "gnss.delay": "fixes, another sensor, and changes of speed",
    "imu.delay": "an IMU, fixes, and changes of speed",
    "wheel.delay": "wheels, fixes or an accelerometer, and changes of speed",
    "steering.delay": "steering, a gyro or precise fixes, and turns",
}
Given = Mapping[str, float]  # by parameter; NaN if its sensor is absent


class Fitted(NamedTuple):
    parameter: str
    given: float
    value: float = math.nan  # NaN if it is not determined
    sigma: float = math.nan  # NaN if the drives say nothing of it
    note: str = ""

    @property
    def determined(self) -> bool:
        return not math.isnan(self.value)


def given_values(sensors: Sensors, geometry: Geometry) -> dict[str, float]:
    """What the corrections are to: the parameters, and the mounts from wherever they came."""
    return {
        "wheel.scale": sensors.wheel.scale,
        "vehicle.steering_ratio": geometry.vehicle.steering_ratio,
        "steering.offset": sensors.steering.offset,
        "vehicle.understeer": geometry.vehicle.understeer,
        "gnss.mount.x": float(geometry.antenna[0]),
        "gnss.mount.y": float(geometry.antenna[1]),
        "imu.mount.x": float(geometry.imu[0]),
        **dict(zip(MOUNT_ANGLES, Rotation.from_matrix(geometry.imu_axes).as_euler("xyz").tolist(), strict=True)),
        **{f"{name}.delay": getattr(sensors, name).delay for name in ("gnss", "imu", "wheel", "steering")},
    }


def fit(evidence: Evidence, given: Given) -> list[Fitted]:
    """A row for each of NEEDS."""

    def corrected(parameter: str, name: str, unit: float = 1.0) -> Fitted:
        return _corrected(parameter, given[parameter], evidence.get(name), unit)

    ratio = corrected("vehicle.steering_ratio", "steering_ratio", given["vehicle.steering_ratio"])
    offset, understeer = corrected("steering.offset", s.STEERING_OFFSET), corrected("vehicle.understeer", s.UNDERSTEER)
    if not _is_shown(evidence.get("steering_ratio")):  # at one speed, either explains what the other would
        understeer = understeer._replace(value=math.nan)
    if ratio.determined:  # the offset is at the road wheels, by the ratio that is written
        offset = offset._replace(value=offset.value * ratio.given / ratio.value)
    rows = [
        corrected("wheel.scale", "wheel_scale", given["wheel.scale"]),
        *(ratio, offset, understeer._replace(value=abs(understeer.value))),
        *(corrected("gnss.mount.x", s.ANTENNA_X), corrected("gnss.mount.y", s.ANTENNA_Y)),
        corrected("imu.mount.x", s.IMU_X),
        *_imu_angles(evidence, given),
        *_delays(evidence, given),
    ]
    return [row if row.determined else row._replace(note=f"needs {NEEDS[row.parameter]}") for row in rows]


def _is_shown(finding: Finding | None) -> bool:
    if finding is None:
        return False
    return finding.uncertainty < NARROWED * finding.prior_sigma or abs(finding.value) > PLAIN * finding.uncertainty


def _corrected(parameter: str, given: float, finding: Finding | None, unit: float = 1.0) -> Fitted:
    if finding is None:
        return Fitted(parameter, given)
    value = given + unit * finding.value if _is_shown(finding) else math.nan
    return Fitted(parameter, given, value, unit * finding.uncertainty)


def _imu_angles(evidence: Evidence, given: Given) -> Iterator[Fitted]:
    """The turn is about base_link's axes. On an IMU that is mounted askew, it changes all three angles."""
    rows = [_corrected(name, 0.0, evidence.get(angle)) for name, angle in zip(MOUNT_ANGLES, ANGLES, strict=True)]
    turn, before = np.nan_to_num([row.value for row in rows]), [given[name] for name in MOUNT_ANGLES]
    mount = Rotation.from_euler("xyz", turn) * Rotation.from_euler("xyz", np.nan_to_num(before))
    after = mount.as_euler("xyz").tolist()
    for row, old, new in zip(rows, before, after, strict=True):
        follows = turn.any() and not math.isclose(old, new, abs_tol=1e-3)
        note = "follows from the other angles" if follows and not row.determined else ""
        yield row._replace(given=old, value=new if row.determined or follows else math.nan, note=note)


def _delays(evidence: Evidence, given: Given) -> Iterator[Fitted]:
    """A drive shows only differences. Nothing is stamped early, so the earlier of fixes and motion sensors is on time.

    The wheels and the steering do not set the clock: tyre slip makes the one lead, and the car's inertia the other.
    """
    # The smoother's clock is the IMU's. Where the wheels' lag behind it cannot show, they are taken to share it.
    on_clock = ["imu.delay"] if s.WHEEL_LAG in evidence else ["imu.delay", "wheel.delay"]
    on_clock = [name for name in on_clock if not math.isnan(given[name])]
    lags = {"gnss.delay": s.FIX_LAG, "wheel.delay": s.WHEEL_LAG, "steering.delay": s.STEERING_LAG}
    findings = {name: evidence.get(lag) for name, lag in lags.items()}
    fixes, anchors, shift = evidence.get(s.FIX_LAG), on_clock, 0.0
    if fixes and on_clock and _is_shown(fixes):
        motion, receiver = given[on_clock[0]], given["gnss.delay"]
        shift = min(motion, receiver) - motion
        if receiver + fixes.value < motion:
            findings = {name: evidence.get(f"{lag}_behind_fixes") for name, lag in lags.items()}
            findings |= dict.fromkeys(on_clock, fixes._replace(value=-fixes.value))
            anchors, shift = ["gnss.delay"], min(motion, receiver) - receiver
    is_compared = any(map(_is_shown, findings.values()))
    for name in ("gnss.delay", "imu.delay", "wheel.delay", "steering.delay"):
        if name in anchors and is_compared:
            yield Fitted(name, given[name], given[name] + shift, 0.0, "the other delays are counted from this one")
        else:
            row = _corrected(name, given[name], findings.get(name))
            yield row._replace(value=row.value + shift)
