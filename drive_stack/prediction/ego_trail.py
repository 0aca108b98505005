"""Where the vehicle has been, to place a perception frame at its own stamp."""

import cmath
import math
from bisect import bisect_left

import numpy as np

from drive_stack.core.state import EgoState
from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.histories import Observations

KEPT = 4.0  # s; a whole history before a frame that is itself late
MOST_STATES = 2000
MAX_GAP = 0.3  # s over which a pose is carried on by its twist
CENTRE_AHEAD, SIZE = 1.4, (4.6, 1.9)  # m; the network sees the vehicle as a typical car


class EgoTrail:
    def __init__(self) -> None:
        self._states: list[EgoState] = []
        self._stamps: list[float] = []
        self._centres: list[complex] = []
        self._yaws: list[float] = []

    def add(self, state: EgoState) -> None:
        """A state that is not finite is left out. If time goes back, what lay ahead of it is forgotten."""
        motion = state.local
        numbers = [motion.stamp, *motion.position, *motion.orientation, *motion.velocity, *motion.turn_rate]
        if not all(map(math.isfinite, [*numbers, *(state.odom_from_map or ())])) or not any(motion.orientation):
            return
        last = bisect_left(self._stamps, motion.stamp)
        first = max(bisect_left(self._stamps, motion.stamp - KEPT), last + 1 - MOST_STATES)
        x, y, yaw = motion.pose
        self._states[last:], self._stamps[last:], self._yaws[last:] = [state], [motion.stamp], [yaw]
        self._centres[last:] = [complex(x, y) + cmath.rect(CENTRE_AHEAD, yaw)]
        del self._states[:first], self._stamps[:first], self._centres[:first], self._yaws[:first]

    def why_unknown(self, stamp: float) -> str:
        """Empty if the `nearest` state is near enough to this stamp."""
        if not self._states:
            return "odometry"
        gap = stamp - self.nearest(stamp).local.stamp
        if abs(gap) <= MAX_GAP:
            return ""
        return f"odometry at the stamp of the tracks, which is {gap:+.2f} s from the nearest: check the clocks"

    def nearest(self, stamp: float) -> EgoState:
        after = bisect_left(self._stamps, stamp)
        return min(self._states[max(after - 1, 0) : after + 1], key=lambda state: abs(state.local.stamp - stamp))

    def observations(self) -> Observations:
        count = len(self._stamps)
        path = np.array(self._stamps, float), np.array(self._centres), np.array(self._yaws, np.float32)
        body = np.full((count, 2), SIZE, np.float32), np.full(count, AgentClass.VEHICLE.value)
        return Observations(np.array([0, count]), *path, *body)
