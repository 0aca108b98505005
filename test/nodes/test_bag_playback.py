import subprocess

import numpy as np
import pandas as pd
from pyproj import Geod

from drive_stack.messages.fields import read_time


def metres_from(fixes, stamp, latitude, longitude):
    at = [np.interp(fixes.stamp, stamp, column) for column in (longitude, latitude)]
    return Geod(ellps="WGS84").inv(fixes.longitude, fixes.latitude, *at)[2]


def test_the_live_estimator_localises_a_real_drive_as_the_command_does(launch, topics, data, tmp_path):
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
    subprocess.run(["drive-stack", "localize", drive, "--params", drive / "params.yaml", "-o", tmp_path], check=True)
    offline = pd.read_csv(tmp_path / drive.name / "states.csv").dropna(subset="latitude")
    assert np.median(metres_from(fixes, offline.stamp, offline.latitude, offline.longitude)) < 0.05


def test_with_a_bag_commands_go_to_the_shadow_topic_alone(launch, topics, data):
    stack = launch(bag=data / "drives" / "comma_highway")
    shadow, odometry = stack.listen(topics.COMMAND, "shadow/command"), stack.listen(topics.ODOMETRY)
    stack.until(lambda: shadow and odometry)
    assert stack.node.count_publishers(topics.COMMAND.name) == 0
