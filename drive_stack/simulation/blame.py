"""Whose doing a collision is, after nuPlan's rules but stricter. In doubt it is the car's."""

import math
from typing import NamedTuple

import numpy as np
import shapely

from drive_stack.core.planar import Pose, wrap
from drive_stack.simulation.world import World

STANDING = 0.1  # m/s
SAME_WAY = math.pi / 4  # rad
IN_LANE = 1.0  # m from a lane's centre line


class Blame(NamedTuple):
    side: str  # of the car's body
    at_fault: bool


def blame_for(world: World, contact: Pose, other_yaw: float) -> Blame:
    """The car is blameless if it stands, or if it keeps its lane and is hit behind or beside by one going its way."""
    centre, length = world.centre, world.vehicle.length
    ahead, left, _ = centre.inverse().compose(contact)
    side = "on the left" if left > 0 else "on the right"
    if abs(ahead) > length / 3:
        side = "at the front" if ahead > 0 else "at the rear"
    overtaken = side != "at the front" and abs(wrap(other_yaw - centre.yaw)) < SAME_WAY
    return Blame(side, bool(world.speed > STANDING and not (overtaken and _keeps_lane(world))))


def _keeps_lane(world: World) -> bool:
    lines = [shapely.LineString(lane.centre) for lane in world.scenario.lane_map.lanes.values()]
    ends = shapely.points(world.centre.apply(np.array([(-1, 0), (1, 0)]) * world.vehicle.length / 2))
    return bool((shapely.distance(shapely.multilinestrings(lines), ends) < IN_LANE).all())
