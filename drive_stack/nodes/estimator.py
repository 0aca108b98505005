"""The `estimator` node."""

from typing import Any

from drive_stack.core.frames import FrameTree, edge_between, edge_of
from drive_stack.core.sensors import GnssFix, Measurement
from drive_stack.core.state import Estimate, Health, Motion
from drive_stack.estimation.estimator import warm_up
from drive_stack.messages.fields import read_frame
from drive_stack.messages.sensors import fix_message, read_initial_pose, transforms_message
from drive_stack.messages.state import health_message, odometry_message
from drive_stack.nodes import topics
from drive_stack.nodes.base import ComponentNode, new
from drive_stack.nodes.inputs import subscribe_mounts, subscribe_sensors
from drive_stack.stack import EstimateStream, load_map, make_estimator

HEALTH_PERIOD = 0.1  # s


class EstimatorNode(ComponentNode):
    def __init__(self) -> None:
        super().__init__("estimator")
        self._frames, self._lane_map = FrameTree(self.parameters.frames), load_map(self.parameters)
        self.reset()
        warm_up()
        self._world, self._local = self.publisher(topics.ODOMETRY), self.publisher(topics.LOCAL_ODOMETRY)
        self._fix, self._tf = self.publisher(topics.ESTIMATED_FIX), self.publisher(topics.TF)
        self._health = self.publisher(topics.HEALTH)
        subscribe_mounts(self, self._frames)
        subscribe_sensors(self, self._add)
        self.subscribe(topics.INITIAL_POSE, self._on_initial_pose)
        self.create_timer(HEALTH_PERIOD, self._publish_health)

    def reset(self) -> None:
        self._stream = EstimateStream(make_estimator(self.parameters, self._frames, self._lane_map))

    def health(self) -> Health:
        return self._stream.estimator.health(self.now())

    def close(self) -> None:
        estimate = self._stream.estimator.estimate()
        if estimate and estimate.world and (fix := self._as_fix(estimate.world)):
            sigma = max(fix.variance[:2]) ** 0.5
            self.get_logger().info(f"last position: {fix.latitude:.7f}, {fix.longitude:.7f}, sigma {sigma:.2f} m")

    def _publish_health(self) -> None:
        self._health.publish(health_message(new, self.health(), self.get_fully_qualified_name()))

    def _on_initial_pose(self, message: Any) -> None:
        frame, wanted = read_frame(message.header.frame_id), self.parameters.frames.map
        if frame not in ("", wanted):
            self.get_logger().error(f"initialpose is in {frame} and must be in {wanted}: ignored")
            return
        initial = read_initial_pose(message)
        self._add(initial._replace(stamp=initial.stamp or self.now()))  # `ros2 topic pub` leaves the stamp at zero

    def _add(self, measurement: Measurement) -> None:
        if estimate := self._stream.add(measurement):
            self._publish(estimate)

    def _publish(self, estimate: Estimate) -> None:
        names, wanted, (local, world) = self.parameters.frames, self.parameters.tf, estimate
        edges = [edge_of(names.odom, names.base, local)] if wanted.odom_to_base else []
        if world:
            self._world.publish(odometry_message(new, world, names.map, names.base))
        self._local.publish(odometry_message(new, local, names.odom, names.base))
        if world and wanted.map_to_odom:
            edges.append(edge_between(names.map, names.odom, world, local))
        if edges:
            self._tf.publish(transforms_message(new, edges, local.stamp))
        if world and self._fix.get_subscription_count() and (fix := self._as_fix(world)):
            self._fix.publish(fix_message(new, fix))

    def _as_fix(self, world: Motion) -> GnssFix | None:
        plane, covariance, (x, y, z) = self._stream.estimator.plane, world.pose_covariance, world.position
        if plane is None or covariance is None:
            return None
        (latitude, longitude), variance = plane.to_geodetic(x, y), tuple(covariance.diagonal()[:3])
        return GnssFix(world.stamp, self.parameters.frames.base, latitude, longitude, z + plane.altitude, variance)
