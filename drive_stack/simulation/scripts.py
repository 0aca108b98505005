"""The motion that a scenario's script asks of a road user."""

import itertools
from typing import NamedTuple

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.polylines import arc_length, points_at
from drive_stack.core.traffic import AgentClass
from drive_stack.datasets.agents import Agent
from drive_stack.maps.lane_map import LaneMap
from drive_stack.simulation.scenario_file import Script


class Build(NamedTuple):
    size: tuple[float, float]  # m
    acceleration: float  # m/s², in moving off and in stopping


BUILDS = {
    "car": Build((4.5, 1.8), 2.0),
    "truck": Build((8.0, 2.5), 1.0),
    "bicycle": Build((1.8, 0.6), 1.0),
    "pedestrian": Build((0.6, 0.6), 2.0),
}


def scripted_agent(name: str, script: Script, lane_map: LaneMap, interval: float, duration: float) -> Agent:
    """The agent's boxes at an interval, for a duration at most."""
    if [bool(script.at), bool(script.path), bool(script.lanes)].count(True) != 1:
        raise InputError("give exactly one of at, path and lanes")
    kind, build = AgentClass.named(script.kind), BUILDS[script.kind]
    length, width = script.size or build.size
    if script.at:
        if script.speed or script.when or script.skip:
            raise InputError("it stands `at` a pose, so speed, when and skip do not apply; give a path or lanes")
        return Agent(name, kind, np.array([(*script.at.pose, length, width)]))

    line = np.array(script.path) if script.path else _centre_line(script.lanes, lane_map)
    whole = arc_length(line)[-1]
    if script.skip >= whole:
        raise InputError(f"it has no way to go: its way is {whole:.1f} m long, and skip is {script.skip:g} m")
    if not script.speed:
        raise InputError("give it a speed, or have it stand `at` a pose")
    speeds = _speeds(script, build.acceleration, whole - script.skip, interval, duration)
    along = script.skip + np.concatenate([[0.0], np.cumsum(speeds[:-1] + speeds[1:]) * interval / 2])
    along = np.minimum(along, whole)
    chord = points_at(line, along + length / 4) - points_at(line, along - length / 4)
    yaw = np.unwrap(np.arctan2(chord[:, 1], chord[:, 0]))
    boxes = np.column_stack([points_at(line, along), yaw, np.tile((length, width), (len(yaw), 1))])
    return Agent(name, kind, boxes, speed=float(speeds[0]))


def _speeds(script: Script, acceleration: float, distance: float, interval: float, duration: float) -> Array:
    """A trapezium over time that covers the distance and ends at rest."""
    ramps = 2 if script.when else 1
    top = min(script.speed, np.sqrt(2 * acceleration * distance / ramps))
    end = distance / top + ramps * top / (2 * acceleration)
    time = np.arange(0, min(end, duration) + 2 * interval, interval)
    return np.clip(acceleration * (np.minimum(time, end - time) if script.when else end - time), 0, top)


def _centre_line(names: tuple[int, ...], lane_map: LaneMap) -> Array:
    if unknown := [name for name in names if name not in lane_map.lanes]:
        raise InputError(f"the map has no lane {unknown[0]}")
    for name, following in itertools.pairwise(names):
        if following not in (successors := lane_map.lanes[name].successors):
            raise InputError(f"lane {following} does not follow lane {name}, which leads to {list(successors)}")
    return np.concatenate([lane_map.lanes[name].centre for name in names])
