import itertools
import time

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod

from drive_stack.configuration import load_parameters
from drive_stack.core.sensors import WheelSample
from drive_stack.messages.fields import read_time, write_time
from drive_stack.messages.sensors import wheel_message
from drive_stack.messages.state import read_motion
from drive_stack.offline.drives import open_bag
from drive_stack.offline.localize import localize


def metres_from(fixes, stamp, latitude, longitude):
    at = [np.interp(fixes.stamp, stamp, column) for column in (longitude, latitude)]
    return Geod(ellps="WGS84").inv(fixes.longitude, fixes.latitude, *at)[2]


def test_the_live_estimator_localises_a_real_drive_from_its_bag(launch, topics, data):
    drive = data / "drives" / "comma_highway"
    stack = launch(bag=drive, params=drive / "params.yaml", rate=3)
    heard = stack.listen(topics.ESTIMATED_FIX)
    assert stack.wait() == 0, stack.output
    assert "last position: 37.7" in stack.output
    rows = [(read_time(fix.header.stamp), fix.latitude, fix.longitude) for fix in heard]
    fixes = pd.DataFrame(rows, columns=["stamp", "latitude", "longitude"])
    assert np.ptp(fixes.stamp) > 50

    reference = pd.read_csv(drive / "reference.csv")
    assert np.median(metres_from(fixes, reference.t, reference.lat, reference.lon)) < 2


def test_the_node_and_localize_give_the_same_states_for_the_same_messages(launch, topics, data, tmp_path):
    from drive_stack.nodes.base import message_class

    drive = data / "drives" / "comma_highway"
    vehicle = "{wheelbase: 2.66, steering_ratio: 16.9, length: 4.6, width: 1.8, rear_overhang: 1.0}"
    (file := tmp_path / "car.yaml").write_text(f"/**: {{ros__parameters: {{vehicle: {vehicle}}}}}")
    stack = launch(params=file, filter="ukf")
    parameters = load_parameters([file], overrides={"estimator.filter": "ukf", "excerpt.duration": 10})
    world, local = stack.listen(topics.ODOMETRY), stack.listen(topics.LOCAL_ODOMETRY)
    senders = {
        topic.name: stack.node.create_publisher(message_class(topic.kind), topic.name, topic.writer)
        for topic in (topics.IMU, topics.FIX, topics.WHEEL, topics.JOINTS)
    }
    stack.until(lambda: stack.output.count("]: waiting for") == 3)
    stack.until(lambda: all(sender.get_subscription_count() for sender in senders.values()))
    with open_bag(drive, parameters) as bag:
        records = list(bag.raw())

    def heard_until(stamp):
        stack.until(lambda: (read_time(local[-1].header.stamp) if local else records[0][0]) > stamp)

    for recorded, name, serialised in records:  # never far ahead of the node, so that a busy machine loses none
        senders[name].publish(bytes(serialised))
        heard_until(recorded - 0.2)
    offline = localize(drive, parameters).states
    stack.until(lambda: read_time(world[-1].header.stamp) > offline.stamp.iloc[-1] - 1e-6)
    live = [(each.stamp, *each.pose, each.speed, each.pose_covariance[0, 0] ** 0.5) for each in map(read_motion, world)]
    expected = offline[["stamp", "x", "y", "map_yaw", "speed", "sigma_x"]].to_numpy()
    assert np.array(live) == pytest.approx(expected, rel=0, abs=1e-5)


def test_with_a_bag_commands_go_to_the_shadow_topic_alone(launch, topics, data):
    stack = launch(bag=data / "drives" / "comma_highway")
    shadow, odometry = stack.listen(topics.COMMAND, "shadow/command"), stack.listen(topics.ODOMETRY)
    stack.until(lambda: shadow and odometry)
    assert stack.node.count_publishers(topics.COMMAND.name) == 0


def test_when_the_clock_goes_back_the_estimator_starts_afresh(launch, topics):
    from drive_stack.nodes.base import message_class, new

    stack = launch(use_sim_time="true")
    clock, wheel = (
        stack.node.create_publisher(message_class(topic.kind), topic.name, topic.writer)
        for topic in (topics.CLOCK, topics.WHEEL)
    )
    odometry, health = stack.listen(topics.LOCAL_ODOMETRY), stack.listen(topics.HEALTH)
    stack.until(lambda: stack.output.count("]: waiting for") == 3 and wheel.get_subscription_count() == 2)

    def tell(stamp):
        message = new(topics.CLOCK.kind)
        write_time(message.clock, stamp)
        clock.publish(message)

    def drive_two_seconds():
        """A sample for each turn of the test's own node, until the estimator has answered that far."""
        odometry.clear()
        health.clear()
        stamps = itertools.count(100, 0.02)

        def arrived():
            tell(stamp := next(stamps))
            wheel.publish(wheel_message(new, WheelSample(stamp, "base_link", 5.0)))
            time.sleep(0.01)
            return health and any(102 <= read_time(each.header.stamp) <= stamp for each in odometry)

        stack.until(arrived)
        return odometry[-1].pose.pose.position.x - 5.0 * (read_time(odometry[-1].header.stamp) - 100)

    drive_two_seconds()
    stack.until(lambda: tell(100) or "[estimator]: the clock went back" in stack.output)
    assert drive_two_seconds() < 1  # m beyond this pass's own distance; the first pass would add 10
