"""How a drive ends, judged on the true state."""

import math
from typing import Literal, NamedTuple

import numpy as np
import shapely

from drive_stack.core.arrays import Array
from drive_stack.core.planar import Pose
from drive_stack.datasets.agents import LENGTH, ROUNDING, WIDTH, YAW, X, Y
from drive_stack.maps.lane_map import LaneMap
from drive_stack.simulation.blame import blame_for
from drive_stack.simulation.lights import RedLightWatch
from drive_stack.simulation.traffic import Snapshot
from drive_stack.simulation.world import World

ENGAGE_LIMIT = 5.0  # s after time 0
REASON_WAIT = 0.2  # s; live, the gate's reason may come a little after the news that it let go
STUCK_TIME, HEADWAY = 120.0, 2.0  # s in which the car must cover so many metres, unless its goal has a time
SEAM = 0.15  # m; a gap between lanes of less than twice this is road
CORNERS = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2


class Verdict(NamedTuple):
    name: Literal[
        "goal reached", "collision", "off the road", "red light", "stuck", "disengaged", "never engaged", "out of time"
    ]
    failure: str = ""  # what went wrong, in a line; empty if nothing did
    agent: int | None = None  # the one that was hit, by its place in the traffic's list
    at_fault: bool = False  # whether a collision was the car's own doing


class Judge:
    def __init__(self, world: World) -> None:
        self._world = world
        self._edges = road_edges(world.scenario.lane_map)
        self._has_driven = False
        self._let_go: float | None = None  # when the gate disengaged
        self._reason = ""
        self._watch = RedLightWatch(world.lights, world.traffic)
        self._headway = 0.0, world.centre  # when and where the car last got on
        self.red_lights: list[str] = []  # a line for each that was run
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

    def of_scene(self, time: float, traffic: Snapshot, stopping_for: str) -> Verdict | None:
        """Call at each of the scenario's intervals. A contact counts even at the moment of reaching the goal.

        A red light that was run fails the drive, but does not end it.
        """
        world, scenario = self._world, self._world.scenario
        centre, speed = world.centre, world.speed
        body, *others = outlines(np.vstack([(*centre, world.vehicle.length, world.vehicle.width), traffic.boxes]))
        gaps = shapely.distance(body, others)
        self.least_gap = min(self.least_gap, gaps.min(initial=math.inf))
        self.red_lights += self._watch.observe(time, centre.compose(Pose(world.vehicle.length / 2)))
        moment = f"at {time:.1f} s and {speed:.1f} m/s" + (stopping_for and f", stopping for {stopping_for}")
        if self._let_go is not None:
            moment += f", after {self._disengaged().failure}"
        if self.least_gap == 0:
            hit = int(gaps.argmin())
            return self._collision(traffic, hit, shapely.intersection(body, others[hit]).centroid, moment)
        if self._edges.intersects(body):
            return Verdict("off the road", f"the body crossed the edge of the road {moment}")
        if self._let_go is not None:
            return self._disengaged() if time >= scenario.time_limit - ROUNDING else None
        if self._has_driven and scenario.goal.reached(time, centre, speed):
            return Verdict("red light", "; ".join(self.red_lights)) if self.red_lights else Verdict("goal reached")
        if self._is_stuck(time, centre):
            return Verdict("stuck", f"the car had stood for {STUCK_TIME:.0f} s {moment}")
        if time < scenario.time_limit - ROUNDING:
            return None
        return self._out_of_time(moment) if self._has_driven else self._never_engaged()

    def _collision(self, traffic: Snapshot, hit: int, contact: shapely.Point, moment: str) -> Verdict:
        world, place = self._world, int(traffic.agents[hit])
        blame = blame_for(world, Pose(contact.x, contact.y), traffic.boxes[hit, YAW])
        agent, fault = world.traffic.agents[place], "the car's fault" if blame.at_fault else "not the car's fault"
        failure = f"collision with {agent.kind.name.lower()} {agent.name} {blame.side}, {moment}: {fault}"
        return Verdict("collision", failure, place, blame.at_fault)

    def _is_stuck(self, time: float, centre: Pose) -> bool:
        if math.dist(centre[:2], self._headway[1][:2]) > HEADWAY:
            self._headway = time, centre
        return time - self._headway[0] > STUCK_TIME and not any(each.time for each in self._world.scenario.goal.targets)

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
    lanes = shapely.make_valid(
        list(map(shapely.Polygon, [*(lane.outline for lane in lane_map.lanes.values()), *lane_map.paved]))
    )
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
