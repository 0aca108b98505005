"""How a drive ends, judged on the true state."""

import math
from typing import Literal, NamedTuple

import numpy as np
import shapely

from drive_stack.core.arrays import Array
from drive_stack.core.planar import Pose
from drive_stack.datasets.agents import LENGTH, WIDTH, YAW, X, Y
from drive_stack.maps.lane_map import LaneMap
from drive_stack.simulation.traffic import ROUNDING, Snapshot
from drive_stack.simulation.world import World

ENGAGE_LIMIT = 5.0  # s after time 0
REASON_WAIT = 0.2  # s; live, the gate's reason may come a little after the news that it let go
SEAM = 0.15  # m; a gap between lanes of less than twice this is road
CORNERS = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2


class Verdict(NamedTuple):
    name: Literal["goal reached", "collision", "off the road", "disengaged", "never engaged", "out of time"]
    failure: str = ""  # what went wrong, in a line; empty if nothing did
    agent: int | None = None  # the one that was hit, by its place in the scenario's list


class Judge:
    def __init__(self, world: World) -> None:
        self._world = world
        self._edges = road_edges(world.scenario.lane_map)
        self._has_driven = False
        self._let_go: float | None = None  # when the gate disengaged
        self._reason = ""
        self.least_gap = math.inf  # m between the car's body and any other

    def of_gate(self, engaged: bool, reason: str) -> Verdict | None:
        """Call at every step from time 0. After a disengage the drive goes on, to show how the gate stops the car."""
        time = self._world.time
        self._has_driven, self._reason = self._has_driven or engaged, reason or self._reason
        if self._has_driven and not engaged and self._let_go is None:
            self._let_go = time
        if self._let_go is not None and self._world.speed == 0 and time > self._let_go + REASON_WAIT:
            return self._disengaged()
        return self._never_engaged() if not self._has_driven and time >= ENGAGE_LIMIT else None

    def of_scene(self, time: float, traffic: Snapshot) -> Verdict | None:
        """Call at each of the scenario's intervals. A contact counts even at the moment of reaching the goal."""
        world, scenario = self._world, self._world.scenario
        centre, speed = world.centre, world.speed
        body, *others = outlines(np.vstack([(*centre, world.vehicle.length, world.vehicle.width), traffic.boxes]))
        gaps = shapely.distance(body, others)
        self.least_gap = min(self.least_gap, gaps.min(initial=math.inf))
        moment = f"at {time:.1f} s and {speed:.1f} m/s"
        if self._let_go is not None:
            moment += f", after {self._disengaged().failure}"
        if self.least_gap == 0:
            hit = int(gaps.argmin())
            agent = scenario.agents[traffic.agents[hit]]
            side = _side(centre, shapely.intersection(body, others[hit]).centroid, world.vehicle.length)
            failure = f"collision with {agent.kind.name.lower()} {agent.name} {side}, {moment}"
            return Verdict("collision", failure, int(traffic.agents[hit]))
        if self._edges.intersects(body):
            return Verdict("off the road", f"the body crossed the edge of the road {moment}")
        if self._let_go is not None:
            return self._disengaged() if time >= scenario.time_limit - ROUNDING else None
        if self._has_driven and scenario.goal.reached(time, centre, speed):
            return Verdict("goal reached")
        if time < scenario.time_limit - ROUNDING:
            return None
        return self._out_of_time(moment) if self._has_driven else self._never_engaged()

    def _out_of_time(self, moment: str) -> Verdict:
        centre, targets = shapely.Point(self._world.centre[:2]), self._world.scenario.goal.targets
        away = min(centre.distance(shapely.Polygon(target.region)) if target.region else 0.0 for target in targets)
        cause = f"{away:.1f} m from the goal" if away else "at the goal, but not within its time, speed or heading"
        return Verdict("out of time", f"time ran out {moment}, {cause}")

    def _disengaged(self) -> Verdict:
        return Verdict("disengaged", f"the gate disengaged at {self._let_go:.1f} s: {self._reason}")

    def _never_engaged(self) -> Verdict:
        return Verdict("never engaged", f"the gate never engaged: {self._reason}")


def outlines(boxes: Array) -> Array:
    """Boxes (N, 5) as polygons."""
    corners = CORNERS.real * boxes[:, [LENGTH]] + 1j * CORNERS.imag * boxes[:, [WIDTH]]
    corners = corners * np.exp(1j * boxes[:, [YAW]]) + boxes[:, [X]] + 1j * boxes[:, [Y]]
    return shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))


def road_surface(lane_map: LaneMap) -> shapely.Geometry:
    lanes = shapely.make_valid([shapely.Polygon(lane.outline) for lane in lane_map.lanes.values()])
    return shapely.union_all(shapely.buffer(lanes, SEAM, join_style="mitre")).buffer(-SEAM, join_style="mitre")


def road_edges(lane_map: LaneMap) -> shapely.Geometry:
    """The outline of all lanes. It is open where a lane begins or ends, since there the map stops and not the road."""
    lanes = lane_map.lanes.values()
    followers = {name for lane in lanes for name in lane.successors}
    ends = [(lane.left[-1], lane.right[-1]) for lane in lanes if not lane.successors]
    ends += [(lane.left[0], lane.right[0]) for lane in lanes if lane.id not in followers]
    edges = road_surface(lane_map).boundary.difference(shapely.MultiLineString(ends).buffer(2 * SEAM))
    shapely.prepare(edges)
    return edges


def _side(centre: Pose, contact: shapely.Point, length: float) -> str:
    ahead, left, _ = centre.inverse().compose(Pose(contact.x, contact.y))
    if abs(ahead) > length / 3:
        return "at the front" if ahead > 0 else "at the rear"
    return "on the left" if left > 0 else "on the right"
