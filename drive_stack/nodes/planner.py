"""The `planner` node."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from drive_stack.control.gate import PERIOD
from drive_stack.core.documents import read_document
from drive_stack.core.goal import Goal
from drive_stack.core.planar import Pose
from drive_stack.core.state import EgoState, Health
from drive_stack.messages.driving import command_message, path_message, plan_message, read_command, read_path
from drive_stack.messages.fields import read_frame, read_pose
from drive_stack.messages.markers import map_markers
from drive_stack.messages.traffic import read_forecasts, read_signals
from drive_stack.nodes import topics
from drive_stack.nodes.base import ComponentNode, new
from drive_stack.nodes.inputs import subscribe_state, subscribe_steering
from drive_stack.planning.planner import warm_up
from drive_stack.stack import given_plane, load_map, make_planner


class PlannerNode(ComponentNode):
    def __init__(self) -> None:
        super().__init__("planner")
        self._lane_map = load_map(self.parameters)
        self.reset()
        warm_up()
        self._commands, self._trajectory = self.publisher(topics.PLANNED_COMMAND), self.publisher(topics.TRAJECTORY)
        self._path, self._markers = self.publisher(topics.PATH), self.publisher(topics.MAP_MARKERS)
        self._map_drawn = False
        subscribe_state(self, self._on_state)
        subscribe_steering(self, lambda sample: self._planner.observe_steering(sample))
        self.subscribe(topics.COMMAND, lambda message: self._planner.observe_command(read_command(message)))
        self.subscribe(topics.ENGAGED, self._on_engaged)
        self.subscribe(topics.FORECASTS, self._on_forecasts)
        self.subscribe(topics.SIGNALS, lambda message: self._planner.observe_signals(read_signals(message)))
        self.subscribe(topics.GOAL_POSE, self._on_goal_pose)
        self.subscribe(topics.ROUTE, self._on_route)
        self.create_timer(PERIOD, self._command)
        self.wall_timer(1.0, self._draw_map)

    def reset(self) -> None:
        goal = read_document(Goal, Path(self.parameters.goal)) if self.parameters.goal else None
        self._planner = make_planner(self.parameters, self._lane_map, goal)
        self._engaged = self._placed = False
        self._cycle: Health | None = None

    def health(self) -> Health:
        return self.cycle_health(self._cycle, topics.FORECASTS)

    def _on_state(self, state: EgoState) -> None:
        # With no map and no origin, a restarted estimator starts a new map frame, in which the old route is not.
        if self._placed and not state.odom_from_map and not (self._lane_map or given_plane(self.parameters)):
            self.get_logger().warning("the map frame was lost, and the route with it: set map.origin to keep both")
            self._planner.set_route(np.empty((0, 2)))
        self._placed = state.odom_from_map is not None
        self._planner.observe(state)

    def _on_engaged(self, message: Any) -> None:
        self._engaged = message.data

    def _on_forecasts(self, message: Any) -> None:
        start, odom = time.perf_counter(), self.parameters.frames.odom
        plan = self._planner.plan(read_forecasts(message))
        if plan is None:
            self._cycle = Health(self.now(), False, f"waiting for {self._planner.waiting_for}")
            return
        self._command()
        self._trajectory.publish(plan_message(new, plan, odom))
        details = {"cycle_ms": 1e3 * (time.perf_counter() - start), "stopping_for": self._planner.stopping_for}
        self._cycle = Health(self.now(), True, "planning", details)
        if self._path.get_subscription_count():
            self._path.publish(path_message(new, plan, odom))

    def _command(self) -> None:
        now = self.now()
        self._planner.set_engaged(self._engaged, now)
        if command := self._planner.command(now):
            self._commands.publish(command_message(new, command, self.parameters.frames.base))

    def _on_goal_pose(self, message: Any) -> None:
        base_link = read_pose(message.pose)
        if self._usable(topics.GOAL_POSE.name, message, base_link):
            self._planner.set_goal(Goal.stop_at(base_link.compose(Pose(self.parameters.vehicle.centre_offset))))

    def _on_route(self, message: Any) -> None:
        points = read_path(message)
        if not len(points) or self._usable(topics.ROUTE.name, message, points):
            self._planner.set_route(points)

    def _usable(self, name: str, message: Any, numbers: Any) -> bool:
        frame, wanted = read_frame(message.header.frame_id), self.parameters.frames.map
        usable = frame == wanted and bool(np.isfinite(numbers).all())
        if usable:
            self.get_logger().info(f"new {name}")
        else:
            self.get_logger().error(f"{name} ignored: it must be finite and in '{wanted}', and is in '{frame}'")
        return usable

    def _draw_map(self) -> None:
        """Once, and never while driving: a city takes seconds to draw."""
        if self._lane_map and not self._map_drawn and not self._engaged and self._markers.get_subscription_count():
            self._markers.publish(map_markers(new, self._lane_map, self.parameters.frames.map))
            self._map_drawn = True
