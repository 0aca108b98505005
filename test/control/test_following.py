from dataclasses import replace

import numpy as np
import pytest

from drive_stack.control.actuators import Actuators
from drive_stack.control.following import follow, steering_along
from drive_stack.core.driving import Command, Plan
from drive_stack.core.planar import Pose, yaw_quaternion
from drive_stack.core.state import Motion
from drive_stack.core.vehicle import Vehicle
from drive_stack.simulation.plant import STEP, Plant

VEHICLE = Vehicle(wheelbase=2.6, length=4.5, width=1.8, rear_overhang=0.9, max_speed=20.0)
RADIUS = 30.0


def circling(speed, duration):
    """About (0, RADIUS), from the origin."""
    time = np.arange(0, duration, 0.2)
    yaw, ones = speed * time / RADIUS, np.ones(len(time))
    place = RADIUS * np.sin(yaw), RADIUS * (1 - np.cos(yaw)), yaw
    return Plan(0.0, time, *place, speed * ones, 0 * ones, np.arctan(VEHICLE.wheelbase / RADIUS) * ones)


def motion(plant, now):
    car = plant.state
    return Motion(now, (car.x, car.y, 0.0), yaw_quaternion(car.yaw), (car.forward, 0, 0), (0, 0, car.turn_rate))


def off_circle(plant):
    return abs(np.hypot(plant.state.x, plant.state.y - RADIUS) - RADIUS)


@pytest.mark.parametrize("misjudged", [0.7, 1.0, 1.3])
def test_feedback_alone_settles_on_a_plan_despite_slow_actuators(misjudged):
    plant = Plant(replace(VEHICLE, actuator_delay=0.25, steering_lag=0.2), Pose(0, -1, 0), 7.0)
    actuators = Actuators(replace(VEHICLE, actuator_delay=0.25 * misjudged, steering_lag=0.2 * misjudged))
    actuators.engaged, plan = True, circling(8.0, 30)
    for step in range(1500):
        if step % 4 == 0:
            actuators.observe(motion(plant, step * STEP))
        if step % 2 == 0:
            command = follow(plan, actuators, step * STEP)
            actuators.observe_command(command)
            plant.actuators.command(command)
        plant.step()
    assert off_circle(plant) < 0.1
    assert plant.state.forward == pytest.approx(8, abs=0.05)


def test_a_standing_plan_holds_the_brake_and_the_wheel():
    actuators = Actuators(VEHICLE)
    actuators.observe(motion(Plant(VEHICLE, Pose(0.1, 0.2, 0.05), 0.0), 0.0))
    command = follow(circling(0.0, 5), actuators, 0.0)
    assert command.speed == 0
    assert command.acceleration > 2
    assert command.steering_angle == pytest.approx(np.arctan(2.6 / RADIUS))


@pytest.mark.parametrize(("speed", "duration"), [(10.0, 5.0), (10.0, 0.5), (0.0, 5.0)])
def test_steering_along_holds_the_path_also_past_its_end(speed, duration):
    plant, plan, errors = Plant(VEHICLE, Pose(0, 0, 0.1), 10.0), circling(speed, duration), []
    for step in range(600):
        angle = steering_along(plan, plant.state.pose, plant.state.forward, VEHICLE)
        plant.actuators.command(Command(step * STEP, angle, 0.4, 0.0, 2.0, 10.0))
        plant.step()
        errors.append(off_circle(plant))
    assert max(errors) < 0.5
    assert errors[-1] < 0.15
