"""What the model takes as given: the sizes of noise that go with the motion, and where the vehicle stands still.

They come from an earlier estimate, and are held while a problem is solved.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from drive_stack.core.arrays import Array
from drive_stack.smoothing import readings as r
from drive_stack.smoothing import states as s
from drive_stack.smoothing.bicycle import Bicycle
from drive_stack.smoothing.false_fixes import jumps
from drive_stack.smoothing.grid import Channel, Drive
from drive_stack.smoothing.states import Trajectory

STILL_WHEELS = (0.005, 1.0)  # m/s that wheels do not exceed, for so many seconds about a knot
QUIET_TIME = 1.5  # s
QUIET_FORCE = 0.04  # m/s², the spread of a smoothed specific force at rest
QUIET_TURN = 0.004  # rad/s
STILL_SPEED = 0.3  # m/s; an IMU cannot tell rest from steady motion, so the speed must be about zero already
JUMP_TIME = 6.0  # s
GEAR_TIME = 2.0  # s
CREEP = 0.1  # m/s


class Circumstances:
    def __init__(self, drive: Drive, estimate: Trajectory) -> None:
        self.drive, self.about = drive, Bicycle(estimate, drive.geometry, slopes=False)
        self.speed = np.abs(estimate[s.SPEED])
        self.forward = np.exp(1j * estimate[s.HEADING])

    @cached_property
    def level(self) -> Any:
        """The cosine of the slope, where an accelerometer shows it."""
        return np.cos(self.about.slope.value) if self.drive.has(r.FORCE_X) else 1.0

    @cached_property
    def wheel(self) -> Channel:
        """At the knots that its samples are of. Over a speedometer's lag, a Taylor series would not hold."""
        knots = int(np.mean(self.about[s.WHEEL_LAG].value) / self.drive.step)
        return self.drive.channels[r.WHEEL].earlier(knots, self.drive.step)

    @cached_property
    def still(self) -> Array:
        drive = self.drive
        if drive.has(r.WHEEL):
            wheel = self.wheel
            if not wheel.present.any():
                return wheel.present
            return self._largest(STILL_WHEELS[1] + wheel.interval, np.abs(wheel.filled())) < STILL_WHEELS[0]
        if not drive.has(r.FORCE_X, r.GYRO_Z):
            return np.zeros(len(drive.time), bool)
        quiet = (self._spread(r.FORCE_X) < QUIET_FORCE) & (self._spread(r.GYRO_Z) < QUIET_TURN)
        return quiet & (self._largest(QUIET_TIME, self.speed) < STILL_SPEED)

    def turning_speed(self, seconds: float) -> Array | None:
        """The speed in the turn rate, so much after each knot, if it is held: with a gyro but no wheels or steering.

        Left free, the speed would rise so that calmer steering explained the same turning.
        """
        if not self.drive.has(r.GYRO_Z) or self.drive.has(r.WHEEL) or self.drive.has(r.STEERING):
            return None
        speed = self.about.after(s.SPEED, seconds).value
        return np.copysign(np.maximum(np.abs(speed), CREEP), self.drive.mean_over(GEAR_TIME, speed)) * ~self.still

    @cached_property
    def jumps(self) -> Array:
        """m², the doubt about a fix that comes of a jump near it, since either side may be the wrong one."""
        return self._largest(JUMP_TIME, jumps(self.drive.channels[r.FIX], self.drive.step))

    def stated(self, channel: str) -> Array:
        """A receiver's stated variance at every knot: east + i north, of the last fix, without its flicker."""
        fixes = self.drive.channels[channel]
        if not fixes.present.any():
            return np.full(len(fixes.value), 1.0 + 1.0j)  # in a long outage any will do
        stated = fixes.variance[fixes.present]
        steady = median_filter(stated.real, 5, mode="nearest") + 1j * median_filter(stated.imag, 5, mode="nearest")
        return steady[(np.cumsum(fixes.present) - 1).clip(0)]

    def _largest(self, seconds: float, values: Array) -> Array:
        return maximum_filter1d(values, 2 * round(seconds / self.drive.step / 2) + 1)

    def _spread(self, name: str) -> Array:
        channel = self.drive.channels[name]
        smooth = self.drive.mean_over(QUIET_TIME / 5, np.nan_to_num(channel.value))
        spread = (self._largest(QUIET_TIME, smooth) + self._largest(QUIET_TIME, -smooth)) / 2
        return np.where(channel.present, spread, np.inf)
