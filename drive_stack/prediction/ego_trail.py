"""Where the vehicle has been, to place a perception frame at its own stamp."""

from collections import deque

import numpy as np
from scipy.spatial.transform import Rotation

from drive_stack.core.state import EgoState
from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.histories import Observations

KEPT = 4.0  # s; a whole history before a frame that is itself late
MOST_STATES = 2000
MAX_GAP = 0.3  # s over which a pose is carried on by its twist
CENTRE_AHEAD, SIZE = 1.4, (4.6, 1.9)  # m; the network sees the vehicle as a typical car


class EgoTrail:
    def __init__(self) -> None:
        self._states: deque[EgoState] = deque(maxlen=MOST_STATES)
        self._poses: deque[tuple[float, float, float, float]] = deque(maxlen=MOST_STATES)  # stamp, x, y, yaw

    def add(self, state: EgoState) -> None:
        """A state that is not finite is left out. If time goes back, what lay ahead of it is forgotten."""
        motion = state.local
        numbers = [motion.stamp, *motion.position, *motion.orientation, *motion.velocity, *motion.turn_rate]
        if not np.isfinite([*numbers, *(state.odom_from_map or ())]).all() or not any(motion.orientation):
            return
        while self._states and self._states[-1].local.stamp >= motion.stamp:
            self._states.pop(), self._poses.pop()
        while self._states and self._states[0].local.stamp < motion.stamp - KEPT:
            self._states.popleft(), self._poses.popleft()
        self._states.append(state)
        self._poses.append((motion.stamp, *motion.pose))

    def why_unknown(self, stamp: float) -> str:
        """Empty if `at` can answer for this stamp."""
        if not self._states:
            return "odometry"
        gap = stamp - self._nearest(stamp).local.stamp
        if abs(gap) <= MAX_GAP:
            return ""
        return f"odometry at the stamp of the tracks, which is {gap:+.2f} s from the nearest: check the clocks"

    def at(self, stamp: float) -> EgoState:
        motion, odom_from_map = self._nearest(stamp)
        gap, rotation = stamp - motion.stamp, Rotation.from_quat(motion.orientation)
        half_turn = Rotation.from_rotvec(np.multiply(motion.turn_rate, gap / 2))
        midway = rotation * half_turn
        position = motion.position + gap * midway.apply(motion.velocity)
        moved = motion._replace(
            stamp=stamp, position=tuple(position), orientation=tuple((midway * half_turn).as_quat())
        )
        return EgoState(moved, odom_from_map)

    def observations(self, stamp: float) -> Observations:
        stamps, x, y, yaw = np.array(self._poses).T
        centre = x + 1j * y + CENTRE_AHEAD * np.exp(1j * yaw)
        return Observations(stamps - stamp, centre[None], yaw[None], np.array([SIZE]), np.array([AgentClass.VEHICLE]))

    def _nearest(self, stamp: float) -> EgoState:
        return min(self._states, key=lambda state: abs(state.local.stamp - stamp))
