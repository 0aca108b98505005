import json
import math
import subprocess

import numpy as np
import pandas as pd
import pytest

from drive_stack.bags.definitions import new
from drive_stack.bags.writer import BagWriter
from drive_stack.configuration import load_parameters
from drive_stack.core.frames import StaticTransform
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.sensors import GnssFix, ImuSample, WheelSample
from drive_stack.messages import sensors
from drive_stack.offline.smooth import smooth

START, SECONDS, SPEED, RADIUS, ANTENNA = 1000.0, 20, 8.0, 50.0, 2.0


@pytest.fixture
def circle(tmp_path):
    """A bag of an arc about the map's origin with its speed in km/h, and the parameter file that knows so."""
    plane, rate = MapPlane.about(48, 11), SPEED / RADIUS
    mount = StaticTransform("base_link", "gnss", (ANTENNA, 0, 0), (0, 0, 0, 1))
    with BagWriter(tmp_path / "circle.mcap") as bag:
        bag.write("/tf_static", sensors.transforms_message(new, [mount], START), START, latched=True)
        for stamp in START + np.arange(0, SECONDS, 0.1):
            place = (RADIUS + 1j * ANTENNA) * np.exp(1j * rate * (stamp - START))
            fix = GnssFix(stamp, "gnss", *plane.to_geodetic(place.real, place.imag), 0.0, (1e-3,) * 3)
            imu = ImuSample(stamp, "base_link", (0, 0, rate), (0, SPEED * rate, 9.81))
            bag.write("/ublox/fix", sensors.fix_message(new, fix), stamp)
            bag.write("/imu", sensors.imu_message(new, imu), stamp)
            bag.write("/odom", sensors.wheel_message(new, WheelSample(stamp, "base_link", 3.6 * SPEED)), stamp)
    values = {"vehicle.wheelbase": 2.7, "map.origin.latitude": 48, "map.origin.longitude": 11}
    for name, wiring in (("unrepaired", {}), ("car", {"wiring.wheel.speed_scale": 1 / 3.6})):
        (tmp_path / f"{name}.yaml").write_text(json.dumps({"/**": {"ros__parameters": values | wiring}}))
    return tmp_path / "circle.mcap", tmp_path / "car.yaml"


def test_a_launch_with_a_bag_writes_what_the_command_does_and_ends(launch, circle, tmp_path):
    bag, params = circle
    run = launch("smooth.launch.py", bag=bag, params=params, output="007", start=2)
    assert run.wait() == 0, run.output
    folder = tmp_path / "007" / "circle"
    assert {file.name for file in folder.iterdir()} == {"states.csv", "smoothed.mcap", "report.html", "summary.json"}
    expected = smooth(bag, load_parameters([params], overrides={"excerpt.start": 2})).states
    np.testing.assert_allclose(pd.read_csv(folder / "states.csv")[["stamp", "x"]], expected[["stamp", "x"]], 0, 1e-3)


def test_a_launch_with_a_miswired_bag_fails_with_the_remedy_and_writes_nothing(launch, circle, tmp_path):
    run = launch("smooth.launch.py", bag=circle[0], params=tmp_path / "unrepaired.yaml")
    assert run.wait() != 0
    assert "wiring.wheel.speed_scale: 0.277778" in run.output
    assert not (tmp_path / "out").exists()


def test_the_node_smooths_a_replay_when_it_ends_and_on_a_call(launch, circle, tmp_path):
    from std_srvs.srv import Trigger

    from drive_stack.nodes.smoother import SERVICE, SMOOTHED_PATH

    run = launch("smooth.launch.py", params=circle[1], report="false", silence=1)
    paths = run.listen(SMOOTHED_PATH)
    reply = run.call(Trigger, SERVICE, Trigger.Request())
    assert not reply.success
    assert "nothing tells the motion" in reply.message

    settings = [f"bag:={circle[0]}", "rate:=10.0", "wait_for:=smoother"]
    subprocess.run(["bag_player", "--ros-args", *(word for each in settings for word in ("-p", each))], check=True)
    run.until(lambda: paths and paths[-1].poses[-1].header.stamp.sec >= START + SECONDS - 1)
    radii = [math.hypot(each.pose.position.x, each.pose.position.y) for each in paths[-1].poses]
    assert paths[-1].header.frame_id == "map"
    assert radii == pytest.approx([RADIUS] * len(radii), abs=0.02)  # the antenna's is 0.04 m more

    folder = tmp_path / "out" / "drive_1000"
    assert json.loads((folder / "summary.json").read_text())["fixes_used"] == 10 * SECONDS
    (folder / "states.csv").unlink()
    reply = run.call(Trigger, SERVICE, Trigger.Request())
    assert reply.success, reply.message
    assert pd.read_csv(folder / "states.csv").speed.median() == pytest.approx(SPEED, abs=0.05)
