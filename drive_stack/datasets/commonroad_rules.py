"""CommonRoad's signs, lights and intersections, as rules on the lanes."""

from dataclasses import replace
from typing import Any

import numpy as np

from drive_stack.core.traffic import Colour
from drive_stack.datasets.agents import Cycle
from drive_stack.maps.lane_map import Lane, Sign, StopLine

SIGNS = {"YIELD": Sign.YIELD, "STOP": Sign.STOP, "STOP_4_WAY": Sign.ALL_WAY_STOP}
TURNS = ("left", "straight", "right")


def regulated(lanes: dict[int, Lane], network: Any) -> dict[int, Lane]:
    """The lanes with their stop lines. Where each turn has a light of its own, the lanes beyond the line get it."""
    lanes = dict(lanes)
    turns = {
        name: turn
        for junction in network.intersections
        for incoming in junction.incomings
        for turn in TURNS
        for name in getattr(incoming, f"outgoing_{turn}") or ()
    }
    for lanelet in (each for each in network.lanelets if each.lanelet_id in lanes):
        lane, (ends, lights, sign) = lanes[lanelet.lanelet_id], _posted(lanelet, network)
        if any(light.direction.value != "all" for light in lights) and set(lane.successors) & turns.keys():
            for name in lane.successors:
                own = [light for light in lights if turns.get(name, "straight") in light.direction.value.lower()]
                own += [light for light in lights if light.direction.value == "all"]
                lanes[name] = _with_stop_line(lanes[name], ends, own, sign)
        else:
            lanes[lane.id] = _with_stop_line(lane, ends, lights, sign)
    return lanes


def _posted(lanelet: Any, network: Any) -> tuple[Any, list[Any], Sign]:
    """A lanelet's stop line or else its end, its lights that are switched on, and its sign."""
    line, lights, signs = lanelet.stop_line, set(lanelet.traffic_lights), set(lanelet.traffic_signs)
    ends = lanelet.left_vertices[-1], lanelet.right_vertices[-1]
    if line is not None:
        ends = line.start, line.end
        lights, signs = lights | (line.traffic_light_ref or set()), signs | (line.traffic_sign_ref or set())
    meanings = [
        SIGNS.get(element.traffic_sign_element_id.name, Sign.NONE)
        for sign in filter(None, map(network.find_traffic_sign_by_id, signs))
        for element in sign.traffic_sign_elements
    ]
    working = [light for light in map(network.find_traffic_light_by_id, sorted(lights)) if light and _works(light)]
    return np.array(ends)[:, :2], working, max(meanings, default=Sign.NONE)


def _works(light: Any) -> bool:
    elements = light.traffic_light_cycle.cycle_elements if light.traffic_light_cycle else []
    return bool(light.active and any(each.duration > 0 and each.state.value != "inactive" for each in elements))


def _with_stop_line(lane: Lane, ends: Any, lights: list[Any], sign: Sign) -> Lane:
    name = str(lights[0].traffic_light_id) if lights else ""
    return replace(lane, stop_line=StopLine(ends, name, sign)) if name or sign else lane


def cycles(scenario: Any, first_step: int) -> dict[str, Cycle]:
    """Each light's colours, with times counted from `first_step`."""
    return {
        str(light.traffic_light_id): Cycle(
            tuple(
                (Colour.named(element.state.value), element.duration * scenario.dt)
                for element in light.traffic_light_cycle.cycle_elements
            ),
            (light.traffic_light_cycle.time_offset - first_step) * scenario.dt,
        )
        for light in scenario.lanelet_network.traffic_lights
        if _works(light)
    }
