import numpy as np
import pytest

from drive_stack.core.driving import Command, Plan
from drive_stack.core.frames import StaticTransform
from drive_stack.core.planar import Pose
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, SteeringSample, WheelSample
from drive_stack.core.state import Health, Motion
from drive_stack.core.traffic import AgentClass, Colour, Forecasts, Signals, Tracks
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.messages import driving, markers, sensors, state, traffic

STAMP = 1_750_000_000.25


def assert_same(read, written):
    for name, got, wanted in zip(written._fields, read, written, strict=True):
        if isinstance(wanted, str | list):
            assert got == wanted
        else:
            np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-6, err_msg=name)


def forecasts(agents):
    random = np.random.default_rng(0).random
    shape = (agents, 6, 5)
    return Forecasts(
        STAMP, np.arange(5) / 10, np.arange(agents) + 2**24 + 1, random(shape[:2]), random((*shape, 2)),
        random((*shape, 2)), random(shape), random(shape), random((agents, 2)), np.arange(agents) % 4,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("write", "read", "value"),
    [
        (sensors.imu_message, sensors.read_imu, ImuSample(STAMP, "imu", (1, 2, 3), (4, 5, 6), (7, 8, 9), (-1, -1, -1))),
        (sensors.fix_message, sensors.read_fix, GnssFix(STAMP, "gps", 48, 11, np.nan, (1, 2, 3), False)),
        (sensors.wheel_message, sensors.read_wheel, WheelSample(STAMP, "base_link", 3, 1, 0.01, 0.02)),
        (sensors.steering_message, sensors.read_steering, SteeringSample(STAMP, 1, True)),
        (sensors.steering_message, sensors.read_steering, SteeringSample(0.9999999999, np.float32(0.25), False)),
    ],
)
def test_a_sensor_sample_survives_the_wire(new, wire, write, read, value):
    assert_same(read(wire(write(new, value))), value)


@pytest.mark.parametrize(
    ("write", "read", "value"),
    [
        (sensors.initial_pose_message, sensors.read_initial_pose, InitialPose(STAMP, Pose(1, 2, -3), (4, 5, 6))),
        (driving.command_message, driving.read_command, Command(STAMP, np.float32(0.25), 1, 3, 2, np.float64(5))),
        (driving.plan_message, driving.read_plan, Plan(STAMP, *np.arange(21.0).reshape(7, 3) / 7)),
        (traffic.forecasts_message, traffic.read_forecasts, forecasts(3)),
    ],
)
def test_a_value_in_a_frame_survives_the_wire(new, wire, write, read, value):
    message = wire(write(new, value, "odom"))
    assert message.header.frame_id == "odom"
    assert_same(read(message), value)


def test_odometry_survives_the_wire(new, wire):
    motion = Motion(STAMP, (1, 2, 3), (0, 0.6, 0, 0.8), (4, 5, 6), (7, 8, 9), *np.arange(72.0).reshape(2, 6, 6))
    assert_same(state.read_motion(wire(state.odometry_message(new, motion, "map", "base_link"))), motion)


@pytest.mark.parametrize("fit", [True, False])
def test_health_keeps_its_stamp(new, wire, fit):
    health = Health(STAMP, fit, "why", {"rate": "50"})
    assert state.read_health(wire(state.health_message(new, health, "estimator"))) == health


def test_tracks_survive_the_wire_with_and_without_a_heading(new, wire):
    orientation = np.array([[0, 0, 0.6, 0.8], [np.nan] * 4])
    classes = np.array([AgentClass.CYCLIST, AgentClass.UNKNOWN])
    tracks = Tracks(STAMP, "lidar", ["7", ""], np.arange(6.0).reshape(2, 3), orientation, np.ones((2, 2)), classes)
    assert_same(traffic.read_tracks(wire(traffic.tracks_message(new, tracks))), tracks)


def test_an_empty_road_is_an_empty_forecast(new, wire):
    read = traffic.read_forecasts(wire(traffic.forecasts_message(new, forecasts(0), "odom")))
    assert (read.stamp, len(read.tracks), read.position.ndim) == (STAMP, 0, 4)


def test_ros_own_cloud_reader_finds_the_forecasts_named_fields(new, wire):
    from sensor_msgs_py.point_cloud2 import read_points

    written = forecasts(2)
    points = read_points(wire(traffic.forecasts_message(new, written, "odom")))
    assert points["y"] == pytest.approx(written.position[..., 1].ravel(), abs=1e-6)
    assert set(points["track"]) == set(written.tracks)


def test_a_leading_slash_is_no_part_of_a_frames_name(new, wire):
    edge = StaticTransform("/base_link", "/imu", (1, 2, 3), (0, 0, 0, 1))
    read = sensors.read_transforms(wire(sensors.transforms_message(new, [edge], 0.0)))
    assert read == [edge._replace(parent="base_link", child="imu")]


def test_other_joints_are_no_steering(new):
    message = new("sensor_msgs/msg/JointState")
    message.name, message.position = ["left_wheel", "steering"], [1.0]
    assert sensors.read_steering(message) is None


def test_a_plans_path_has_its_points(new, wire):
    plan = Plan(STAMP, *np.arange(21.0).reshape(7, 3))
    assert driving.read_path(wire(driving.path_message(new, plan, "odom"))) == pytest.approx(np.c_[plan.x, plan.y])


def test_markers_draw_each_agent_and_each_piece_of_a_lanes_edges(new, wire):
    assert len(wire(markers.agent_markers(new, forecasts(3), "odom")).markers) == 3
    line = np.array([[0.0, 0], [1, 0], [2, 0]])
    lane_map = LaneMap({1: Lane(1, line, line + 1, line - 1)})
    (edges,) = wire(markers.map_markers(new, lane_map, "map")).markers
    assert [point.x for point in edges.points] == [1, 2, 2, 3, -1, 0, 0, 1]


def test_signals_survive_the_wire_and_of_two_heads_of_one_light_the_stricter_counts(new, wire):
    signals = Signals(STAMP, {"12": Colour.GREEN, "J1:3": Colour.AMBER, "dark": Colour.UNKNOWN})
    message = traffic.signals_message(new, signals)
    assert traffic.read_signals(wire(message)) == signals
    message.detections += traffic.signals_message(
        new, Signals(STAMP, {"12": Colour.RED, "J1:3": Colour.UNKNOWN})
    ).detections
    assert traffic.read_signals(wire(message)).colours == signals.colours | {"12": Colour.RED}
