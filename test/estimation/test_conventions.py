"""What the fields of real messages mean to the estimator."""

import numpy as np
import pytest

from drive_stack.bags.definitions import new
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.planar import yaw_quaternion
from drive_stack.core.sensors import GnssFix, ImuSample, WheelSample
from drive_stack.messages import sensors
from drive_stack.messages.fields import write_quaternion

CODECS = {
    ImuSample: (sensors.imu_message, sensors.read_imu),
    WheelSample: (sensors.wheel_message, sensors.read_wheel),
    GnssFix: (sensors.fix_message, sensors.read_fix),
}


@pytest.fixture
def through_messages(drive, run):
    """A drive in which one sensor's messages are edited on their way."""

    def result(sensor, edit=lambda message: None):
        def resent(sample):
            write, read = CODECS[sensor]
            edit(message := write(new, sample))
            return read(message)

        route = drive(10, sensors="imu wheel gnss")
        return run(route, [resent(each) if type(each) is sensor else each for each in route.samples])

    return result


def same_track(one, other):
    return np.array_equal(one.offset, other.offset, equal_nan=True)


def test_the_imus_own_yaw_has_no_effect(through_messages):
    def claim(message):
        write_quaternion(message.orientation, yaw_quaternion(0.7 + np.radians(25)))
        message.orientation_covariance = np.eye(3).ravel() * 1e-6

    assert same_track(through_messages(ImuSample, claim), through_messages(ImuSample))


@pytest.mark.parametrize(("place", "variance", "axes"), [(0, -1.0, "xyz"), (4, 1e6, "y")])
def test_what_a_covariance_calls_unmeasured_is_not_read(through_messages, place, variance, axes):
    def filled_with(value):
        def edit(message):
            message.linear_acceleration_covariance[place] = variance
            for axis in axes:
                setattr(message.linear_acceleration, axis, value)

        return through_messages(ImuSample, edit)

    assert same_track(result := filled_with(0.0), filled_with(7.0))
    assert result.error[-1] < 0.1


def test_a_twist_covariance_filled_with_its_own_indices_is_usable(through_messages):
    result = through_messages(WheelSample, lambda message: setattr(message.twist, "covariance", np.arange(36.0)))
    assert same_track(result, through_messages(WheelSample))


@pytest.mark.parametrize(("status", "used"), [(-2, True), (2, True), (-1, False)])
def test_only_the_status_of_no_fix_matters(through_messages, status, used):
    result = through_messages(GnssFix, lambda message: setattr(message.status, "status", status))
    assert same_track(result, through_messages(GnssFix)) if used else not result.placed.any()


def test_a_fixs_weight_comes_from_its_covariance(through_messages):
    def doubted(message):
        message.status.status, message.position_covariance = 2, np.eye(3).ravel()

    sure, unsure = (
        each.estimates[-1].world for each in (through_messages(GnssFix), through_messages(GnssFix, doubted))
    )
    assert np.sqrt([sure.pose_covariance[0, 0], unsure.pose_covariance[0, 0]]) == pytest.approx([0.03, 1.0], rel=0.3)


@pytest.mark.parametrize("corner", [(0.0, 0.0), (600_000.0, 6_600_000.0)], ids=["utm", "mgrs"])
def test_a_grid_at_60_north_is_followed_across_its_zones_edge_with_its_convergence(drive, run, estimator, corner):
    grid = MapPlane("+proj=utm +zone=32 +ellps=WGS84", *corner, 500.0)
    route = drive(30, plane=MapPlane.about(60.0, 11.999, 500.0))
    result = run(route, estimator=estimator(route.mounts, grid))
    east, north = grid.to_map(*route.plane.to_geodetic(route.place.real, route.place.imag))
    found = np.array([complex(*each.world.position[:2]) for each in result.estimates[30:]])
    assert np.abs(found - np.interp(result.time[30:], route.time, east + 1j * north)).max() < 0.15
    assert result.yaw_error[-1] == pytest.approx(np.radians(3) * np.sin(np.radians(60)), abs=0.005)
