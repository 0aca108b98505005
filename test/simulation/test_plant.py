import math
from dataclasses import replace

import numpy as np
import pytest

from drive_stack.core.driving import Command
from drive_stack.core.planar import Pose
from drive_stack.simulation.plant import GRAVITY, STEP, CarState, Plant

CORNERING_STIFFNESS = 21.92  # per radian and unit load, of both axles of CommonRoad's vehicle 2


def run(plant, seconds, steering=0.0, speed=0.0, acceleration=3.0, jerk=20.0):
    """Every field of the state as an array over the steps."""
    plant.actuators.command(Command(0.0, steering, 0.4, speed, acceleration, jerk))
    states = []
    for _ in range(round(seconds / STEP)):
        plant.step()
        states.append(plant.state)
    return CarState(*np.transpose(states))


@pytest.mark.parametrize("wheelbase", [2.579, 3.4])
@pytest.mark.parametrize("speed", [1.6, 8.0, 30.0])
def test_steady_cornering_matches_the_closed_form(vehicle, speed, wheelbase):
    plant = Plant(replace(vehicle, wheelbase=wheelbase), Pose(), speed)
    run(plant, 4, steering=0.01, speed=speed)
    car = plant.state
    assert car.turn_rate == pytest.approx(speed * 0.01 / wheelbase, rel=1e-3)  # it steers neutrally
    rear_slip = speed * car.turn_rate / (CORNERING_STIFFNESS * GRAVITY)
    assert -car.leftward / car.forward == pytest.approx(rear_slip, rel=1e-2)


def test_at_a_crawl_the_rear_axle_rolls_on_the_geometric_circle(vehicle):
    plant = Plant(vehicle, Pose(), 1.0)
    run(plant, 3, steering=0.5, speed=1.0)
    radius = vehicle.wheelbase / math.tan(0.5)
    middle = plant.state.pose.compose(Pose(0, radius))
    states = run(plant, 10, steering=0.5, speed=1.0)
    np.testing.assert_allclose(np.hypot(states.x - middle.x, states.y - middle.y), radius, atol=1e-3)


def test_actuators_wait_for_the_delay_and_then_lag(vehicle):
    states = run(Plant(vehicle, Pose(), 20.0), 1, steering=0.002, acceleration=2.0, jerk=1000.0)
    since = np.maximum(STEP * np.arange(1, 101) - vehicle.actuator_delay, 0)
    np.testing.assert_allclose(states.steering, 0.002 * (1 - np.exp(-since / vehicle.steering_lag)), atol=1e-9)
    np.testing.assert_allclose(states.acceleration, -2 * (1 - np.exp(-since / vehicle.drive_lag)), atol=1e-9)


def test_steering_and_acceleration_change_no_faster_than_commanded(vehicle):
    states = run(Plant(vehicle, Pose(), 2.0), 1.5, steering=0.6, speed=20.0, jerk=1.0)
    assert np.diff(states.steering).max() / STEP == pytest.approx(0.4, rel=1e-3)
    assert np.diff(states.acceleration).max() / STEP == pytest.approx(1.0, rel=1e-3)


def test_brakes_stop_the_car_in_a_bend_and_never_drive_it_backwards(vehicle):
    plant = Plant(vehicle, Pose(), 6.0)
    run(plant, 2, steering=0.3, speed=6.0)
    states = run(plant, 3, steering=0.3, acceleration=7.0)
    assert states.forward.min() == 0
    assert np.abs(np.diff(states.turn_rate)).max() < 0.03  # no jump between the two models
    assert np.ptp(states.x[-150:]) == np.ptp(states.yaw[-150:]) == 0
    assert run(plant, 4, speed=5.0).forward[-1] == pytest.approx(5, abs=0.05)
