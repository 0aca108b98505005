"""What a scenario YAML may say. Places are metres in the map frame, and poses are those of a body's centre."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag

from drive_stack.core.goal import Goal
from drive_stack.core.planar import Pose

Number = Annotated[float, Field(strict=True, gt=-1e8, lt=1e8)]
Positive = Annotated[float, Field(strict=True, gt=0, le=1e5)]
Speed = Annotated[float, Field(strict=True, ge=0, le=50)]
Point = tuple[Number, Number]


@dataclass(frozen=True)
class Place:
    x: Number
    y: Number
    yaw: Number  # rad

    @property
    def pose(self) -> Pose:
        return Pose(self.x, self.y, self.yaw)


@dataclass(frozen=True)
class Start(Place):
    speed: Speed = 0.0


@dataclass(frozen=True)
class Cue:
    """The first moment from `time` on at which the car is `within` this many metres of `near`, if that is given."""

    time: Annotated[Number, Field(ge=0)] = 0.0
    near: Point | None = None
    within: Positive = 5.0

    def holds(self, time: float, car: Pose) -> bool:
        return time >= self.time and (self.near is None or math.dist(self.near, (car.x, car.y)) <= self.within)


@dataclass(frozen=True)
class Outage:
    when: Cue
    duration: Positive  # s


@dataclass(frozen=True)
class Script:
    """A road user that stands `at` a pose, or goes along a `path` or along `lanes` and stops at the end."""

    kind: Literal["car", "truck", "bicycle", "pedestrian"]
    at: Place | None = None
    path: tuple[Point, ...] = ()
    lanes: tuple[int, ...] = ()
    skip: Annotated[Number, Field(ge=0)] = 0.0  # m of the path or the lanes that lie behind it at the start
    speed: Speed = 0.0
    when: Cue | None = None  # it waits for this, and then moves off from rest
    size: tuple[Positive, Positive] | None = None  # length and width


@dataclass(frozen=True)
class Programme:
    """A traffic light's colours, each with its seconds. They repeat."""

    phases: Annotated[tuple[tuple[Literal["red", "amber", "green"], Positive], ...], Field(min_length=1)]
    when: Cue | None = None  # it shows the first colour until this, and begins then


def _checked(goal: Goal) -> Goal:
    if not goal.targets:
        raise ValueError("give at least one target")
    for target in goal.targets:
        if target.region is not None and len(target.region) < 3:
            raise ValueError("a region needs three corners or more")
        if any(window and not window[0] <= window[1] for window in (target.time, target.speed, target.heading)):
            raise ValueError("a window runs from low to high")
    return goal


# Told apart by their keys, so that a mistake in one is not also reported as a mistake in the other.
PoseOrTargets = Annotated[
    Annotated[Place, Tag("pose")] | Annotated[Goal, AfterValidator(_checked), Tag("full")],
    Discriminator(lambda goal: "full" if isinstance(goal, dict) and "targets" in goal else "pose"),
]


@dataclass(frozen=True)
class ScenarioFile:
    map: str  # a file, relative to the scenario, or the name of a shipped map
    start: Start
    goal: PoseOrTargets  # a pose to stop at, or a full goal
    time_limit: Positive  # s
    agents: dict[str, Script] = field(default_factory=dict)
    lights: dict[int | str, Programme] = field(default_factory=dict)  # by name in the map; any other is dark
    gnss_outages: tuple[Outage, ...] = ()
    parameters: dict[str, bool | int | float | str] = field(default_factory=dict)  # defaults for the stack, dotted
