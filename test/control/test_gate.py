import math
from dataclasses import replace

import numpy as np
import pytest

from drive_stack.control.gate import PERIOD, Gate
from drive_stack.control.parameters import GateParameters
from drive_stack.core.driving import Command, Plan
from drive_stack.core.errors import InputError
from drive_stack.core.planar import Pose, yaw_quaternion
from drive_stack.core.sensors import SteeringSample, WheelSample
from drive_stack.core.state import Health, Motion
from drive_stack.core.vehicle import Vehicle

CAR = Vehicle(wheelbase=2.7, length=4.6, width=1.85, rear_overhang=0.95)
RADIUS, SPEED, START = 30.0, 10.0, 100.0
STEERING = math.atan(CAR.wheelbase / RADIUS)


def motion(now, pose=(0, 0, 0), speed=SPEED):
    return Motion(now, (pose[0], pose[1], 0), yaw_quaternion(pose[2]), (speed, 0, 0), (0, 0, 0))


def bend(now, acceleration=0.0):
    """A plan round a left bend whose centre is at (0, RADIUS)."""
    time = np.arange(41) / 10
    yaw, steady = SPEED * time / RADIUS, np.ones_like(time)
    x, y = RADIUS * np.sin(yaw), RADIUS * (1 - np.cos(yaw))
    return Plan(now, time, x, y, yaw, SPEED * steady, acceleration * steady, STEERING * steady)


def feed(gate, now, without="", **replacements):
    inputs = {
        "motion": motion(now),
        "health": Health(now, True),
        "plan": bend(now),
        "command": Command(now, STEERING, 0.25, SPEED, 1.0, 5.0),
    }
    for name, value in (inputs | replacements).items():
        if name != without:
            getattr(gate, f"observe_{name}")(value)


@pytest.fixture
def gate():
    gate = Gate(CAR, GateParameters())
    feed(gate, START)
    assert gate.engage(START) == ""
    return gate


def test_it_commands_a_stop_until_it_is_engaged():
    gate = Gate(CAR, GateParameters())
    assert gate.engage(START) == "no odometry yet"
    feed(gate, START)
    assert gate.output(START).speed == 0
    gate.engage(START)
    assert gate.output(START) == Command(START, STEERING, 0.25, SPEED, 1.0, 5.0)


def test_the_example_vehicle_engages_only_in_simulation():
    for simulated in (False, True):
        gate = Gate(replace(CAR, example=True), GateParameters(simulated=simulated))
        feed(gate, START)
        gate.engage(START)
        assert gate.engaged == simulated


def test_it_does_not_start_without_the_vehicles_body():
    with pytest.raises(InputError, match=r"vehicle\.length"):
        Gate(Vehicle(wheelbase=2.7), GateParameters())


@pytest.mark.parametrize(("silent", "deadline"), [("motion", 0.2), ("command", 0.2), ("health", 0.5), ("plan", 0.5)])
def test_a_silent_input_stops_the_car_at_its_deadline_until_a_new_engage(gate, silent, deadline):
    for now, drives in ((START + deadline - 0.01, True), (START + deadline + 0.01, False)):
        feed(gate, now, without=silent)
        assert (gate.output(now).speed > 0) == drives
    feed(gate, now)
    assert gate.output(now).speed == 0
    assert "old" in gate.reason
    assert gate.engage(now) == ""
    assert gate.output(now).speed == SPEED


@pytest.mark.parametrize(
    "fault",
    [
        {"motion": motion(START, speed=math.nan)},
        {"plan": bend(START, acceleration=math.nan)},
        {"plan": Plan(START, *np.empty((7, 0)))},
        {"command": Command(START, math.inf, 1, 1, 1, 1)},
        {"command": Command(START + 60, 0, 1, 1, 1, 1)},
        {"health": Health(START, False, "lost")},
    ],
)
def test_a_bad_input_gives_a_finite_stop_and_does_not_stick(gate, fault):
    feed(gate, START, **fault)
    sent = gate.output(START)
    assert np.isfinite(sent).all()
    assert (sent.speed, gate.engaged) == (0, False)
    feed(gate, START)
    assert gate.engage(START) == ""


def test_a_bad_input_counts_even_if_a_good_one_follows_before_the_next_cycle(gate):
    gate.observe_command(Command(START, math.nan, 1, 1, 1, 1))
    feed(gate, START)
    assert gate.output(START).speed == 0


def test_every_command_is_within_the_limits_and_no_rate_is_zero(gate):
    for values in np.random.default_rng(0).choice([0, 1e-30, -0.3, 0.3, -1e3, 1e3, 11], (300, 5)):
        gate.observe_command(Command(START, *values))
        sent = Command(*np.float32(gate.output(START)))
        assert abs(sent.steering_angle) <= np.float32(CAR.max_steering_angle)
        assert 0 <= sent.speed <= CAR.max_speed
        assert 0 < sent.steering_rate <= np.float32(CAR.max_steering_rate)
        assert 0 < sent.acceleration <= np.float32(CAR.max_acceleration if sent.speed > SPEED else CAR.max_braking)
        assert 0 < sent.jerk <= CAR.max_jerk


def test_a_fault_does_not_ease_braking_that_was_planned(gate):
    feed(gate, START, plan=bend(START, acceleration=-6.0), health=Health(START, False))
    assert gate.output(START).acceleration == 6.0


@pytest.mark.parametrize("estimator", ["running", "gone", "restarted"])
def test_it_stops_along_the_last_path_in_a_bend(gate, estimator):
    pose, speed, steering = Pose(), SPEED, 0.0  # the wheel has still to be turned into the bend
    gate.disengage("test")
    worst = 0.0
    for now in START + PERIOD * np.arange(1, 250):
        gate.observe_wheel(WheelSample(now, "base_link", speed))
        gate.observe_steering(SteeringSample(now, steering))
        if estimator == "running":
            gate.observe_motion(motion(now, pose, speed))
        elif estimator == "restarted" and now > START + 1:
            gate.observe_motion(motion(now, (0, 0, 0), speed))
        sent = gate.output(now)
        steering += np.clip(sent.steering_angle - steering, *np.array([-1, 1]) * sent.steering_rate * PERIOD)
        speed = max(speed - sent.acceleration * PERIOD, sent.speed)
        pose = pose.compose(Pose(speed * PERIOD, 0, speed * PERIOD * math.tan(steering) / CAR.wheelbase))
        worst = max(worst, abs(math.hypot(pose.x, pose.y - RADIUS) - RADIUS))
    assert speed == 0
    assert worst < 0.5


def test_a_steering_sensors_offset_does_not_walk_the_wheel_of_a_held_car():
    gate, steering = Gate(CAR, GateParameters()), 0.2
    for now in START + PERIOD * np.arange(200):
        gate.observe_steering(SteeringSample(now, steering + 0.005))
        steering = gate.output(now).steering_angle
    assert steering == pytest.approx(0.205)
