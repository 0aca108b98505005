"""The car's trip in a SUMO configuration: that of its vehicle `ego`, or else a long way across its network."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.goal import ARRIVAL_YAW, Goal, Target
from drive_stack.core.polylines import arc_length, points_at
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.maps.sumo_network import read_sumo_network, street_lanes
from drive_stack.maps.xml_file import Element, read_xml

EGO = "ego"
SUMO_STEP = 0.1  # s
FINISH = (18.0, 8.0)  # m before the end of the last edge, between which the goal lies
PASSING = (0.5, 70.0)  # m/s; the goal is to be driven through
GRACE, SLOWEST = 300.0, 1.0  # s and m/s that make the time limit
TRIED_STARTS, ROOMY = 30, 30.0  # lanes from which the longest way is looked for; m that they and its last should have


class Trip(NamedTuple):
    configuration: Path
    network: Path
    lane_map: LaneMap
    edges: list[str]  # of each lane outside the junctions, by its id in the map
    first: str
    last: str
    in_demand: bool  # whether SUMO sends the car off by itself
    goal: Goal
    time_limit: float  # s
    options: frozenset[str]  # those that the configuration sets


def read_trip(path: Path) -> Trip:
    settings = {each.tag: each.get("value") or each.get("v") or each.text or "" for each in read_xml(path).iter("*")}

    def files(*options: str) -> list[Path]:
        names = (name.strip() for option in options for name in settings.get(option, "").split(","))
        return [path.parent / name for name in names if name]

    if not (networks := files("net-file", "net", "n")):
        raise InputError(f"{path} names no net-file")
    root = read_xml(networks[0])
    lane_map = read_sumo_network(root, networks[0], None)
    edges = [lane.getparent().get("id") for lane in street_lanes(root)]
    demand = [read_xml(file) for file in files("route-files", "routes", "r", "additional-files", "additional", "a")]
    given = _ends_in_demand(demand, path)
    first, last = given or _longest_way(lane_map, edges)
    starts, ends = ([key for key, edge in enumerate(edges) if edge == name] for name in (first, last))
    length = _distances(lane_map, starts)[:, ends].min(initial=math.inf)
    if not math.isfinite(length):
        raise InputError(f"{path}: no lanes for cars lead from the edge {first} to the edge {last}")
    finish = [lane_map.lanes[key] for key in ends]
    time_limit = GRACE + (length + arc_length(finish[0].centre)[-1]) / SLOWEST
    goal = Goal((_finish_line(finish),))
    return Trip(path, networks[0], lane_map, edges, first, last, bool(given), goal, time_limit, frozenset(settings))


def _ends_in_demand(demand: list[Element], path: Path) -> tuple[str, str] | None:
    def named(query: str, name: str) -> list[Element]:
        return [each for root in demand for each in root.xpath(f"({query})[@id=$name]", name=name)]

    for vehicle in named("//trip|//vehicle", EGO):
        routes = [*vehicle.iterfind("route"), *named("//route", vehicle.get("route", ""))]
        edges = routes[0].get("edges", "").split() if routes else [vehicle.get("from"), vehicle.get("to")]
        if not edges or not all(edges):
            raise InputError(f"{path}: give the vehicle {EGO} a route, or edges `from` and `to`")
        return edges[0], edges[-1]
    return None


def _distances(lane_map: LaneMap, starts: list[int]) -> Array:
    """From the start of some lanes to that of every lane, (S, N)."""
    links = [
        (lane.id, key, arc_length(lane.centre)[-1] if key in lane.successors else ROOMY)
        for lane in lane_map.lanes.values()
        for key in (*lane.successors, lane.left_neighbour, lane.right_neighbour)
        if key is not None
    ]
    source, target, length = np.array(links).reshape(-1, 3).T
    graph = coo_array((length, (source.astype(np.int32), target.astype(np.int32))), (len(lane_map.lanes),) * 2)
    return dijkstra(graph, indices=starts) if starts else np.empty((0, len(lane_map.lanes)))


def _longest_way(lane_map: LaneMap, edges: list[str]) -> tuple[str, str]:
    lengths = np.array([arc_length(lane_map.lanes[key].centre)[-1] for key in range(len(edges))])
    roomy = np.flatnonzero(lengths >= min(ROOMY, lengths.max()))
    starts = roomy[:: math.ceil(len(roomy) / TRIED_STARTS)].tolist()
    ways = np.nan_to_num(_distances(lane_map, starts)[:, roomy] + lengths[roomy], posinf=-1.0)
    start, end = np.unravel_index(ways.argmax(), ways.shape)
    return edges[starts[start]], edges[roomy[end]]


def _finish_line(lanes: list[Lane]) -> Target:
    corners = []
    for line in (bound for lane in lanes for bound in (lane.left, lane.right)):
        length = arc_length(line)[-1]
        corners.append(points_at(line, length - np.minimum(FINISH, (0.9 * length, 0.4 * length))))
    dx, dy = corners[0][1] - corners[0][0]
    region = shapely.multipoints(np.concatenate(corners)).convex_hull.exterior.coords[:-1]
    heading = math.atan2(dy, dx)
    return Target(tuple(region), speed=PASSING, heading=(heading - ARRIVAL_YAW, heading + ARRIVAL_YAW))
