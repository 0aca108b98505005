"""The planner: from the vehicle's state and the forecasts to a verified plan, and from that to commands."""

import math

import numpy as np

from drive_stack.control.actuators import STALE, Actuators, Kinematics, clip
from drive_stack.control.following import UNKNOWN_FEEDBACK, follow
from drive_stack.core.arrays import Array
from drive_stack.core.driving import Command, Plan
from drive_stack.core.errors import InputError
from drive_stack.core.goal import Goal
from drive_stack.core.planar import Pose
from drive_stack.core.sensors import SteeringSample
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import Forecasts, Signals
from drive_stack.core.vehicle import Vehicle
from drive_stack.maps.lane_map import LaneMap
from drive_stack.planning.arrival import aim_at
from drive_stack.planning.bicycle import ACCELERATION, SPEED, STEERING, TIMES, YAW, X, Y, feedback_of
from drive_stack.planning.braking import brake_along, held
from drive_stack.planning.chasing import chased_stations
from drive_stack.planning.contingency import expected_future, with_contingencies
from drive_stack.planning.lanes import open_lanes
from drive_stack.planning.modes import sample
from drive_stack.planning.navigation import NO_TASK, Navigator, Track, View
from drive_stack.planning.obstacles import obstacle_table
from drive_stack.planning.pacing import CRAWL, Pacer
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.planning.problem import Driving
from drive_stack.planning.rules import Rules
from drive_stack.planning.scene import Car
from drive_stack.planning.starts import Candidate, candidates, shifted
from drive_stack.planning.traffic import Traffic, place_traffic
from drive_stack.planning.verification import Verifier

MAX_JERK = 12.0  # m/s³
RESERVE = 0.93  # of the steering and drive limits is planned with; the rest is left to feedback


class Planner:
    def __init__(self, vehicle: Vehicle, parameters: PlannerParameters, lane_map: LaneMap | None) -> None:
        vehicle.require_body()
        self.waiting_for = NO_TASK
        self._vehicle, self._parameters = vehicle, parameters
        self._car = Car._make(
            float(value)
            for value in (
                vehicle.wheelbase,
                vehicle.centre_offset,
                vehicle.length / 2,
                vehicle.width / 2,
                RESERVE * vehicle.max_steering_angle,
                RESERVE * vehicle.max_acceleration,
                vehicle.max_braking,
                min(parameters.comfortable_acceleration, vehicle.max_acceleration),
                min(parameters.comfortable_braking, vehicle.max_braking),
                parameters.time_gap,
                parameters.standstill_gap,
            )
        )
        self._navigator, self._actuators = (
            Navigator(vehicle, lane_map, parameters.use_oncoming_lane),
            Actuators(vehicle),
        )
        self._rules, self.stopping_for = Rules(vehicle, parameters, lane_map), ""
        self._goal_began: float | None = None
        self._cruise = parameters.cruise_speed
        self._plan: Plan | None = None
        self._points: Array | None = None  # the solution behind the last plan
        self._planned_from = -math.inf
        self._feedback = UNKNOWN_FEEDBACK

    def set_goal(self, goal: Goal) -> None:
        self._navigator.assign(goal)
        self._goal_began = None

    def set_route(self, points: Array, speeds: Array | None = None) -> None:
        """Follow points (N, 2) of the map frame, and stop at the last. No points cancel the route.

        With the `speeds` (N,) at which it was once driven, the car goes no faster than it did nearby.
        """
        points = np.asarray(points, float).reshape(-1, 2)
        limits = np.full(len(points), math.inf)
        if speeds is not None:
            limits[:] = np.minimum(np.fmax(speeds, CRAWL), self._parameters.cruise_speed)
        if not np.isfinite(points).all():
            self._navigator.assign(None)
            raise InputError("the route has a point that is not finite: send it again without that point")
        self._navigator.assign(Track(points, limits) if len(points) else None)

    def observe(self, state: EgoState) -> None:
        motion, last = state.local, self._actuators.motion
        if not math.isfinite(motion.stamp + sum(motion.pose) + motion.speed + motion.turn_rate[2]):
            return
        if last and -STALE < motion.stamp - last.stamp < 0:
            return
        self._actuators.observe(motion)
        if state.odom_from_map and math.isfinite(sum(state.odom_from_map)):
            elapsed = abs(motion.stamp - last.stamp) if last and self._actuators.engaged else math.inf
            self._navigator.align(state.odom_from_map, motion.pose, elapsed)
        if not self._actuators.engaged:
            self._cruise = max(self._parameters.cruise_speed, motion.speed)

    def observe_steering(self, sample: SteeringSample) -> None:
        self._actuators.observe_steering(sample.stamp, self._vehicle.road_wheel_angle(sample))

    def observe_signals(self, signals: Signals) -> None:
        self._rules.observe(signals)

    def observe_command(self, command: Command) -> None:
        """Take note of what the gate really sent."""
        self._actuators.observe_command(command)

    def set_engaged(self, engaged: bool, now: float) -> None:
        if engaged and not self._actuators.engaged:  # the driver may have taken another lane than the route's
            self._navigator.reroute()
        self._actuators.engaged = engaged
        if engaged and self._goal_began is None:
            self._goal_began = now

    def plan(self, forecasts: Forecasts) -> Plan | None:
        """Answer a perception frame. None while that cannot be done, and `waiting_for` says why."""
        motion, self._plan = self._actuators.motion, None
        if motion is None or not abs(forecasts.stamp - motion.stamp) < 2 * STALE:
            self.waiting_for = "odometry as recent as the forecasts"
            return None
        start = self._actuators.predict(self._actuators.takes_effect(max(motion.stamp, forecasts.stamp)))
        view = self._navigator.view(start.pose.compose(Pose(self._car.centre_offset)), start.speed, start.time)
        self.waiting_for = "" if view else self._navigator.waiting_for
        if view is None:
            return None

        problem, traffic = self._prepare(start, view, forecasts)
        options = self._optimise(problem, view, traffic, start.time) if traffic.modes.complete else []
        verifier = Verifier(problem.road, problem.rows[0], traffic, self._car)
        chosen = next((option for option in options if verifier.first_fault(*option.futures) == math.inf), None)
        points = chosen.points if chosen else self._fall_back(problem, [option.points for option in options], verifier)

        self._points, self._planned_from = points, start.time
        self._feedback = feedback_of(chosen.points[0], chosen.gains[0]) if chosen else UNKNOWN_FEEDBACK
        points = held(points, self._car.wheelbase)
        x, y, yaw, speed, acceleration, steering = points[:, [X, Y, YAW, SPEED, ACCELERATION, STEERING]].T
        time = start.time - forecasts.stamp + TIMES
        self._plan = Plan(forecasts.stamp, time, x, y, yaw, np.maximum(speed, 0.0), acceleration, steering)
        return self._plan

    def command(self, now: float) -> Command | None:
        """What follows the newest plan. None without a plan or a recent state."""
        motion = self._actuators.motion
        if self._plan is None or motion is None or not abs(now - motion.stamp) < STALE:
            return None
        return follow(self._plan, self._actuators, now, self._feedback)

    def _prepare(self, start: Kinematics, view: View, forecasts: Forecasts) -> tuple[Driving, Traffic]:
        vehicle, parameters, car, speed = self._vehicle, self._parameters, self._car, start.speed
        traffic = place_traffic(sample(forecasts, start.time - forecasts.stamp), view, speed, car)
        clock = 0.0 if self._goal_began is None else start.time - self._goal_began
        halt, self.stopping_for = self._rules.halt(view, forecasts, speed, start.time)
        pacer = Pacer(view, speed, aim_at(view, clock), halt, vehicle, parameters)
        schedule = pacer.schedule(self._cruise)
        schedule["chased"], schedule["struck"] = chased_stations(traffic, view, speed, car)
        open_lanes(view, traffic, speed, start.pose.yaw, pacer.arrival.time, car)
        obstacles = obstacle_table(traffic, view, speed, car, parameters)

        state = tuple(map(float, (*start.pose, speed, start.acceleration, clip(start.steering, car.max_steering))))
        jerk, rate = float(min(MAX_JERK, vehicle.max_jerk)), RESERVE * vehicle.max_steering_rate
        tables = view.course.road, schedule, obstacles, *expected_future(traffic.modes, view.row_at(view.station))
        return Driving(state, (-jerk, -rate), (jerk, rate), car, *tables), traffic

    def _optimise(self, problem: Driving, view: View, traffic: Traffic, time: float) -> list[Candidate]:
        elapsed, last = time - self._planned_from, None
        if self._points is not None and 0 <= elapsed < 2 * STALE:
            last = shifted(self._points, elapsed, problem.start)
        return with_contingencies(problem, candidates(problem, view.offset, last), traffic.modes, view.offset)

    def _fall_back(self, problem: Driving, options: list[Array], verifier: Verifier) -> Array:
        """The gentlest stop that passes the check, or else whatever puts off the fault for longest."""
        car, paths = self._car, [*options[:1], self._points]
        gentle, hard = (
            [brake_along(problem.start, path, braking, car.wheelbase) for path in paths]
            for braking in (car.comfortable_braking, car.max_braking)
        )
        passing = next((stop for stop in gentle if verifier.first_fault(stop) == math.inf), None)
        return max([*hard, *options], key=verifier.first_fault) if passing is None else passing


def warm_up() -> None:
    """Compile the kernels, or load them from disk, by planning once."""
    planner = Planner(Vehicle(wheelbase=2.7, length=4.5, width=1.8, rear_overhang=0.9), PlannerParameters(), None)
    planner.set_route(np.array([[0.0, 0.0], [50.0, 0.0]]))
    still = (0.0, 0.0, 0.0)
    planner.observe(EgoState(Motion(0.0, still, (0.0, 0.0, 0.0, 1.0), still, still), Pose()))
    shapes = (0,), (0, 1), (0, 1, 1, 2), (0, 1, 1, 2), (0, 1, 1), (0, 1, 1), (0, 2), (0,)
    planner.plan(Forecasts(0.0, np.zeros(1), *map(np.zeros, shapes)))
