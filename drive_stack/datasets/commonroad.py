"""CommonRoad files, formats 2018b and 2020a: the lanes, the traffic and the planning problem."""

import logging
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from commonroad.common.file_reader import CommonRoadFileReader
from commonroad.common.util import Interval
from commonroad.geometry.occupancy.circle_occupancy import CircleOccupancy
from commonroad.geometry.occupancy.occupancy_group import OccupancyGroup
from commonroad.geometry.occupancy.rect_occupancy import RectOccupancy
from lxml import etree

from drive_stack.core.errors import InputError
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.goal import Goal, Target, Window
from drive_stack.core.traffic import AgentClass
from drive_stack.datasets.agents import YAW, Agent
from drive_stack.datasets.commonroad_rules import regulated
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.maps.xml_file import Element

NOT_FOR_CARS = {"sidewalk", "crosswalk", "bicycleLane"}
CLOSED_LINES = {"solid", "broad_solid", "solid_solid", "curb"}

logging.getLogger("commonroad").setLevel(logging.ERROR)  # it logs a line for every junction of a 2020a file


def open_file(root: Element, path: Path) -> tuple[Any, list[Any]]:
    """The scenario and the planning problems, as commonroad-io has them, of an element read from `path`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            scenario, problems = CommonRoadFileReader(etree.tostring(root)).open()
    except Exception as error:  # the library has no error of its own for a faulty file
        raise InputError(f"{path} is not a valid CommonRoad file: {' '.join(str(error).split())}") from error
    if not scenario.lanelet_network.lanelets:
        raise InputError(f"{path} holds no lanelets")
    return scenario, list(problems.planning_problem_dict.values())


def lane_map(scenario: Any, plane: MapPlane | None) -> LaneMap:
    network = scenario.lanelet_network
    kinds = {lanelet.lanelet_id: {kind.value for kind in lanelet.lanelet_type} for lanelet in network.lanelets}
    for_cars = {name for name in kinds if not kinds[name] & NOT_FOR_CARS}
    lanes = {name: _lane(network.find_lanelet_by_id(name), network, for_cars) for name in kinds if name in for_cars}
    crosswalks = [
        np.concatenate([each.left_vertices, each.right_vertices[::-1]])[:, :2]
        for each in network.lanelets
        if "crosswalk" in kinds[each.lanelet_id]
    ]
    return LaneMap(regulated(lanes, network), crosswalks, plane)


def _lane(lanelet: Any, network: Any, for_cars: set[int]) -> Lane:
    def beyond(name: int | None, line: Any) -> int | None:
        return name if name in for_cars and line.value not in CLOSED_LINES else None

    left = beyond(lanelet.adj_left, lanelet.line_marking_left_vertices)
    right = beyond(lanelet.adj_right, lanelet.line_marking_right_vertices)
    sides = (left, lanelet.adj_left_same_direction), (right, lanelet.adj_right_same_direction)
    limits = [
        float(element.additional_values[0])
        for sign in filter(None, map(network.find_traffic_sign_by_id, lanelet.traffic_signs))
        for element in sign.traffic_sign_elements
        if element.traffic_sign_element_id.name in ("MAX_SPEED", "MAX_SPEED_ZONE_START") and element.additional_values
    ]
    return Lane(
        lanelet.lanelet_id,
        centre=lanelet.center_vertices[:, :2],
        left=lanelet.left_vertices[:, :2],
        right=lanelet.right_vertices[:, :2],
        successors=tuple(name for name in lanelet.successor if name in for_cars),
        left_neighbour=left if lanelet.adj_left_same_direction else None,
        right_neighbour=right if lanelet.adj_right_same_direction else None,
        oncoming=next((name for name, same_way in sides if name is not None and not same_way), None),
        speed_limit=min(limits, default=None),
    )


def goal(problem: Any, interval: float) -> Goal:
    """With times counted from the problem's initial state."""
    first, targets = problem.initial_state.time_step, []
    for state in problem.goal.state_list:
        time = ((state.time_step.start - first) * interval, (state.time_step.end - first) * interval)
        areas = _areas(state.position) if state.has_value("position") else []
        regions = [tuple(area.exterior.coords[:-1]) for area in areas]
        speed, heading = _window(state, "velocity"), _window(state, "orientation")
        targets += [Target(region, time, speed, heading) for region in regions] or [Target(None, time, speed, heading)]
    return Goal(tuple(targets))


def _window(state: Any, name: str) -> Window | None:
    return (float(getattr(state, name).start), float(getattr(state, name).end)) if state.has_value(name) else None


def agents(scenario: Any, first_step: int) -> Iterator[Agent]:
    """Every obstacle as a box, with times counted from `first_step`."""
    for obstacle in scenario.static_obstacles:
        if obstacle.obstacle_type.value != "roadBoundary":  # the lanes' own edges say the same
            box = _box(obstacle.occupancy_at_time(first_step))
            yield Agent(str(obstacle.obstacle_id), AgentClass.named(obstacle.obstacle_type.value), np.array([box]))
    for obstacle in scenario.dynamic_obstacles:
        step = start = max(obstacle.initial_state.time_step, first_step)
        boxes = []
        while (occupancy := obstacle.occupancy_at_time(step)) is not None:
            boxes.append(_box(occupancy))
            step += 1
        if boxes:
            table = np.array(boxes)
            table[:, YAW] = np.unwrap(table[:, YAW])
            speed = getattr(obstacle.state_at_time(start), "velocity", None) or 0.0
            yield Agent(
                str(obstacle.obstacle_id),
                AgentClass.named(obstacle.obstacle_type.value),
                table,
                start=(start - first_step) * scenario.dt,
                speed=(speed.start + speed.end) / 2 if isinstance(speed, Interval) else speed,
                stays=False,
            )


def _areas(occupancy: Any) -> list[shapely.Polygon]:
    if isinstance(occupancy, OccupancyGroup):
        return [area for part in occupancy.occupancies for area in _areas(part)]
    if isinstance(occupancy, CircleOccupancy):  # the library's own polygon has half the radius
        return [occupancy.center.buffer(occupancy.radius)]
    return [occupancy.shapely_object]


def _box(occupancy: Any) -> tuple[float, ...]:
    """The smallest box about an occupancy."""
    if isinstance(occupancy, RectOccupancy):
        return *occupancy.center.coords[0][:2], occupancy.orientation, occupancy.length, occupancy.width
    corners = shapely.get_coordinates(shapely.oriented_envelope(shapely.MultiPolygon(_areas(occupancy))))[:4]
    short, long = sorted(np.diff(corners[:3], axis=0), key=lambda side: math.hypot(*side))
    return *corners.mean(axis=0), math.atan2(long[1], long[0]), math.hypot(*long), math.hypot(*short)
