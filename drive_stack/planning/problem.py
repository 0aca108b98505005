"""Driving as a problem for the solver: the bicycle, with every cost and constraint."""

import math
from typing import NamedTuple

from drive_stack.core.arrays import Array
from drive_stack.planning import bicycle, constraints, costs
from drive_stack.planning.bicycle import SPEED, YAW, X, Y
from drive_stack.planning.compilation import kernel
from drive_stack.planning.constraints import EDGES
from drive_stack.planning.ilqr import Stage
from drive_stack.planning.scene import Car, Place, between, locate
from drive_stack.planning.terms import affine, times, variable


@kernel
def locate_on_axis(road: Array, row: int, point: Array, cos: float, sin: float, forward: float) -> Place:
    """The place of the point that lies `forward` of base_link."""
    return locate(road, row, point[X] + forward * cos, point[Y] + forward * sin, -forward * sin, forward * cos)


@kernel
def traffic(stage: Stage, point: Array, cos: float, sin: float, centre: Place, others: Array, car: Car) -> float:
    x, y = point[X] + car.centre_offset * cos, point[Y] + car.centre_offset * sin
    cost, reach = 0.0, car.half_length + car.half_width + costs.RISK_RANGE
    for index in range(len(others)):
        other = others[index]
        if not other["risk"]:
            break
        if other["lead"] and abs(other["offset"] - centre.offset.value) < other["breadth"] + reach:
            share = costs.in_the_way(centre, other, car)
            if share.value:
                headway = affine(centre.station, -1.0, other["rear"] - car.half_length)
                cost += costs.headway_cost(stage, point, headway, share, other, car)
                cost += costs.stopping_cost(stage, point, headway, share, other, car)
        if (x - other["x"]) ** 2 + (y - other["y"]) ** 2 < (reach + other["radius"]) ** 2:
            gap = constraints.separation(x, y, cos, sin, other, car)
            if gap.value < costs.RISK_RANGE:
                cost += costs.risk_cost(stage, gap, other)
                if other["binding"]:
                    constraints.keep_clear(stage, index, gap)
    return cost


class Driving(NamedTuple):
    start: tuple[float, ...]
    lower: tuple[float, float]
    upper: tuple[float, float]
    car: Car
    road: Array  # ROAD
    schedule: Array  # (STEPS + 1,) SCHEDULE
    obstacles: Array  # (STEPS + 1, modes) OBSTACLE
    rows: Array  # (STEPS + 2,) the road's row at the start, and then where each step was last found

    def advance(self, step: int, point: Array, following: Array) -> None:
        bicycle.advance(point, self.car.wheelbase, following)

    def linearize(self, step: int, point: Array, jacobian: Array) -> None:
        bicycle.linearize(point, self.car.wheelbase, jacobian)

    def assess(self, step: int, point: Array, stage: Stage) -> float:
        car, road, schedule = self.car, self.road, self.schedule[step]
        cos, sin = math.cos(point[YAW]), math.sin(point[YAW])
        centre = locate_on_axis(road, self.rows[step], point, cos, sin, car.centre_offset)
        self.rows[step + 1] = centre.row
        cost = costs.effort_cost(stage, point, car)
        if step == 0:  # nothing can change the start
            return cost
        here, there = road[centre.row], road[centre.row + 1]
        speed, curvature = variable(point, SPEED), costs.path_curvature(point, car)
        lateral = times(times(speed, speed), curvature)
        heading = between(centre, here["heading"], there["heading"])
        bend = between(centre, here["curvature"], there["curvature"])
        top_speed = between(centre, here["top_speed"], there["top_speed"])

        constraints.vehicle_limits(stage, point, lateral, car)
        constraints.stop_line(stage, centre, schedule)
        for part in range(3):
            forward = car.centre_offset + (part - 1) * car.half_length
            place = centre if part == 1 else locate_on_axis(road, centre.row, point, cos, sin, forward)
            constraints.road_edges(stage, EDGES + 2 * part, road, place, variable(point, YAW), car)
        return (
            cost
            + costs.speed_cost(stage, point, step, schedule["speed"], top_speed)
            + costs.discomfort_cost(stage, point, lateral, car)
            + costs.lane_cost(stage, step, centre, here, there)
            + costs.alignment_cost(stage, point, curvature, heading, bend, car)
            + costs.chased_cost(stage, centre, schedule)
            + costs.arrival_cost(stage, point, centre, schedule)
            + traffic(stage, point, cos, sin, centre, self.obstacles[step], car)
        )
