"""Where to drive to, in the map frame."""

from dataclasses import dataclass

import numpy as np
import shapely

from drive_stack.core.planar import Pose

Window = tuple[float, float]
ARRIVAL_BOX = np.array([(-2.5, -1.5), (2.5, -1.5), (2.5, 1.5), (-2.5, 1.5)])  # m, about a goal pose
ARRIVAL_SPEED = 0.2  # m/s
ARRIVAL_YAW = 0.6  # rad


@dataclass(frozen=True)
class Target:
    """A region for the centre of the body, with windows that must hold there. What is left out may be anything."""

    region: tuple[tuple[float, float], ...] | None = None  # the corners of a polygon
    time: Window | None = None  # s since the gate was engaged
    speed: Window | None = None  # m/s
    heading: Window | None = None  # rad, anticlockwise from the first to the second

    def __post_init__(self) -> None:
        if self.region is not None and (len(self.region) < 3 or not np.isfinite(self.region).all()):
            raise ValueError("a region needs at least three corners, all finite")
        for name, window in (("time", self.time), ("speed", self.speed), ("heading", self.heading)):
            if window is not None and not window[0] <= window[1]:
                raise ValueError(f"{name} must run from low to high")

    def holds(self, time: float, centre: Pose, speed: float) -> bool:
        """Whether the body's centre, at this time and speed, meets the target."""
        return (
            (self.time is None or self.time[0] - 1e-6 <= time <= self.time[1] + 1e-6)
            and (self.speed is None or self.speed[0] <= speed <= self.speed[1])
            and (self.heading is None or (centre.yaw - self.heading[0]) % (2 * np.pi) <= np.ptp(self.heading))
            and (self.region is None or bool(shapely.intersects_xy(shapely.Polygon(self.region), centre.x, centre.y)))
        )


@dataclass(frozen=True)
class Goal:
    """Reached when any one of its targets holds."""

    targets: tuple[Target, ...]

    def __post_init__(self) -> None:
        if not self.targets:
            raise ValueError("a goal needs at least one target")

    @classmethod
    def stop_at(cls, centre: Pose) -> "Goal":
        """The simplest goal: to stand still with the body's centre at a pose."""
        region = tuple((x, y) for x, y in centre.apply(ARRIVAL_BOX).tolist())
        heading = (centre.yaw - ARRIVAL_YAW, centre.yaw + ARRIVAL_YAW)
        return cls((Target(region, speed=(0.0, ARRIVAL_SPEED), heading=heading),))

    def reached(self, time: float, centre: Pose, speed: float) -> bool:
        return any(target.holds(time, centre, speed) for target in self.targets)
