"""Driving as a problem for the solver: the bicycle, with every cost and constraint."""

import math
from typing import Any, NamedTuple

from drive_stack.core.arrays import Array
from drive_stack.planning import bicycle, constraints, costs
from drive_stack.planning.bicycle import SPEED, YAW, X, Y
from drive_stack.planning.compilation import kernel
from drive_stack.planning.constraints import EDGES
from drive_stack.planning.ilqr import Stage
from drive_stack.planning.scene import Car, Place, between, locate
from drive_stack.planning.terms import affine, plus, times, variable


@kernel
def locate_on_axis(road: Array, row: int, point: Array, cos: float, sin: float, forward: float) -> Place:
    """The place of the point that lies `forward` of base_link."""
    return locate(road, row, point[X] + forward * cos, point[Y] + forward * sin, -forward * sin, forward * cos)


@kernel
def gap_costs(stage: Stage, point: Array, centre: Place, other: Any, weight: float, car: Car) -> float:
    """For the distance along the road to someone who is in line, ahead or behind."""
    share = affine(costs.in_line(centre, other, car), weight, 0.0)
    if not share.value:
        return 0.0
    if centre.station.value > other["station"]:
        gap = affine(centre.station, 1.0, -other["station"] - other["depth"] - car.half_length)
        return costs.cutting_in_cost(stage, point, gap, share, other)
    gap = affine(centre.station, -1.0, other["station"] - other["depth"] - car.half_length)
    return costs.headway_cost(stage, point, gap, share, other, car) + costs.stopping_cost(
        stage, point, gap, share, other, car
    )


@kernel
def traffic(stage: Stage, point: Array, centre: Place, others: Array, roles: Array, car: Car) -> float:
    cos, sin = math.cos(point[YAW]), math.sin(point[YAW])
    x, y = point[X] + car.centre_offset * cos, point[Y] + car.centre_offset * sin
    cost, reach, bound = 0.0, car.half_length + car.half_width + costs.RISK_RANGE, 0
    for other in others:
        if not other["risk"]:
            break
        role = roles[int(other["mode"])]
        if not role["weight"]:
            continue
        if abs(other["offset"] - centre.offset.value) < other["breadth"] + reach:
            cost += gap_costs(stage, point, centre, other, role["spacing"], car)
        binds = role["binds"] * other["binding"] > 0
        if (x - other["x"]) ** 2 + (y - other["y"]) ** 2 < (reach + other["radius"]) ** 2:
            gap = constraints.separation(x, y, cos, sin, other, car)
            if gap.value < costs.RISK_RANGE + other["room"]:
                cost += costs.risk_cost(stage, gap, other, role["weight"])
                if binds:
                    constraints.keep_clear(stage, bound, gap)
        bound += binds
    return cost


class Driving(NamedTuple):
    start: tuple[float, ...]
    lower: tuple[float, float]
    upper: tuple[float, float]
    car: Car
    road: Array  # ROAD
    schedule: Array  # (STEPS + 1,) SCHEDULE
    obstacles: Array  # (STEPS + 1, modes) OBSTACLE
    roles: Array  # (futures, modes) ROLE
    nodes: Array  # (points,) NODE
    rows: Array  # (1 + points,) the road's row at the start, and then where each point was last found

    def advance(self, step: int, point: Array, following: Array) -> None:
        bicycle.advance(point, self.car.wheelbase, following)

    def linearize(self, step: int, point: Array, jacobian: Array) -> None:
        bicycle.linearize(point, self.car.wheelbase, jacobian)

    def assess(self, step: int, point: Array, stage: Stage) -> float:
        node, index = self.nodes[step], step
        step = node["step"]  # the solver counts the points of all futures
        car, road, schedule = self.car, self.road, self.schedule[step]
        others, roles = self.obstacles[step], self.roles[node["future"]]
        cos, sin = math.cos(point[YAW]), math.sin(point[YAW])
        centre = locate_on_axis(road, self.rows[node["parent"] + 1], point, cos, sin, car.centre_offset)
        self.rows[index + 1] = centre.row
        cost = costs.effort_cost(stage, point, car)
        if step == 0:  # nothing can change the start
            return cost
        here, there = road[centre.row], road[centre.row + 1]
        speed, curvature = variable(point, SPEED), costs.path_curvature(point, car)
        lateral = times(times(speed, speed), curvature)
        heading = between(centre, here["heading"], there["heading"])
        bend = between(centre, here["curvature"], there["curvature"])
        top_speed = between(centre, here["top_speed"], there["top_speed"])
        track = plus(centre.offset, -1.0, between(centre, here["drift"], there["drift"]))

        constraints.vehicle_limits(stage, point, lateral, car)
        constraints.stop_line(stage, centre, schedule)
        for part in range(3):
            forward = car.centre_offset + (part - 1) * car.half_length
            place = centre if part == 1 else locate_on_axis(road, centre.row, point, cos, sin, forward)
            constraints.road_edges(stage, EDGES + 2 * part, road, place, variable(point, YAW), car)
        return (
            cost
            + costs.speed_cost(stage, point, step, schedule, top_speed)
            + costs.discomfort_cost(stage, point, lateral, node["comfort"], car)
            + costs.lane_cost(stage, step, centre, here, there)
            + costs.alignment_cost(stage, point, curvature, heading, bend, car)
            + costs.chased_cost(stage, centre, schedule)
            + costs.arrival_cost(stage, point, centre, schedule)
            + traffic(stage, point, Place(centre.row, centre.fraction, centre.station, track), others, roles, car)
        )
