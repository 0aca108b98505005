import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from rosbags import rosbag2

from drive_stack.bags.definitions import new, serialize, typestore
from drive_stack.bags.reader import POSES, Bag
from drive_stack.bags.storage import Storage
from drive_stack.core.errors import InputError
from drive_stack.core.excerpt import Excerpt
from drive_stack.core.frames import StaticTransform
from drive_stack.core.planar import Pose
from drive_stack.core.sensors import GnssFix, ImuSample, InitialPose, SteeringSample, WheelSample
from drive_stack.core.traffic import Tracks
from drive_stack.core.wiring import ImuWiring, SensorWiring, WheelWiring, Wiring
from drive_stack.messages.sensors import fix_message

MOUNT = StaticTransform("base_link", "imu", (1.0, 0.0, 0.5), (0.0, 0.0, 0.0, 1.0))
IMU = ImuSample(1.0, "imu", (0.0, 0.1, 0.2), (0.3, 0.4, 9.8), (1e-4, 1e-4, 1e-4))
FIX = GnssFix(1.25, "gnss", 48.0, 11.0, 500.0, (1.0, 1.0, 4.0))
WHEEL = WheelSample(1.5, "base_link", 3.0, 0.1, 0.01, 0.02)
RECORDS = [
    ("/tf_static", MOUNT),
    ("/imu/data", IMU),
    ("/gnss/fix", FIX),
    ("/wheel/odometry", WHEEL),
    ("/joint_states", SteeringSample(1.75, 0.5, True)),
    ("/initialpose", InitialPose(2.0, Pose(1.0, 2.0, 0.0), (1.0, 1.0, 0.1))),
]
VALUES = [value for _, value in RECORDS]


def values(path, *arguments):
    with Bag(path, *arguments) as bag:
        return list(bag.values())


def topics(path, *arguments):
    with Bag(path, *arguments) as bag:
        return bag.sensor_topics()


@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_folder_its_bare_file_and_a_folder_without_metadata_read_alike(write_bag, tmp_path, storage, compression):
    folder = write_bag(tmp_path / "bag", RECORDS, storage, compression)
    assert values(folder) == VALUES
    (folder / "metadata.yaml").unlink()
    assert values(folder) == values(next(folder.iterdir())) == VALUES


def test_a_ros_1_bag_reads_as_ros_2(write_bag, tmp_path):
    assert values(write_bag(tmp_path / "old.bag", RECORDS)) == VALUES


def test_the_parts_of_a_split_bag_are_read_in_the_order_of_their_numbers(write_bag, tmp_path):
    (tmp_path / "split").mkdir()
    for number, record in zip((2, 10, 11), RECORDS, strict=False):
        part = write_bag(tmp_path / f"run_{number}", [record])
        shutil.move(next(part.glob("*.mcap")), tmp_path / "split" / f"run_{number}.mcap")
    assert values(tmp_path / "split") == VALUES[:3]


def test_detections_of_the_real_classes_are_read_without_definitions(write_bag, tmp_path):
    boxes = np.array([(1.0, 2, 3), (4, 5, 6)]), np.array([(0.0, 0, 0, 1), (0, 0, 1, 0)]), np.array([(4.0, 2), (1, 1)])
    tracks = Tracks(1.0, "base_link", ["a", "bcd"], *boxes, np.array([1, 3]))
    folder = write_bag(tmp_path / "bag", [("/objects", tracks)], "SQLITE3")
    with closing(sqlite3.connect(next(folder.glob("*.db3")))) as database, database:
        database.execute("DELETE FROM message_definitions")
    np.testing.assert_equal(tuple(values(folder)[0]), tuple(tracks))


def test_raw_messages_come_with_their_time_and_input(write_bag, tmp_path):
    with Bag(write_bag(tmp_path / "bag", [("/ublox/fix", FIX), ("/xsens", IMU)])) as bag:
        assert [record[:2] for record in bag.raw()] == [(1.0, "gnss/fix"), (1.01, "imu/data")]


def test_the_default_topic_wins_also_under_a_namespace(write_bag, tmp_path):
    records = [("/a", FIX), ("/gnss/fix", FIX), ("/car/imu/data", IMU), ("/car/imu/data_raw", IMU)]
    assert topics(write_bag(tmp_path / "bag", records)) == {"gnss/fix": "/gnss/fix", "imu/data": "/car/imu/data"}


def test_several_candidates_are_listed_with_the_parameter_that_picks_one(write_bag, tmp_path):
    path = write_bag(tmp_path / "bag", [("/front", FIX), ("/rear", FIX), ("/imu", IMU)])
    with pytest.raises(InputError, match=r"/front, /rear; set gnss\.topic"):
        topics(path)
    assert topics(path, {"gnss/fix": "rear", "imu/data": ""}) == {"gnss/fix": "/rear", "imu/data": "/imu"}
    assert topics(path, {}, ("imu/data",)) == {"imu/data": "/imu"}
    with pytest.raises(InputError, match=r"on /roof \(gnss\.topic\); it has /front, /rear"):
        topics(path, {"gnss/fix": "/roof"})


def test_outputs_of_localisers_are_not_taken_for_sensors(write_bag, tmp_path):
    records = [("/localization/fix", FIX), ("/a/localization/odometry", WHEEL), ("/odom", WHEEL)]
    records += [("/tf", MOUNT), ("/amcl_pose", VALUES[-1])]
    assert topics(write_bag(tmp_path / "bag", records)) == {"wheel/odometry": "/odom"}


@pytest.mark.parametrize("name", ["bag", "old.bag"])
def test_mounts_recorded_before_an_excerpt_still_apply(write_bag, tmp_path, name):
    fixes = [FIX._replace(stamp=float(index)) for index in range(1, 100)]
    path = write_bag(tmp_path / name, [RECORDS[0], *(("/gnss/fix", fix) for fix in fixes)])
    with Bag(path, excerpt=Excerpt(start=0.6, duration=0.1)) as bag:
        assert list(bag.values()) == [MOUNT, *fixes[59:69]]
    with pytest.raises(InputError, match=r"ends after 1\.0 s"):
        Bag(path, excerpt=Excerpt(start=60)).__enter__()


def test_a_later_file_of_a_split_bag_has_the_mounts_of_the_first(write_bag, tmp_path):
    folder = write_bag(tmp_path / "run_0", RECORDS[:2])
    later = shutil.move(write_bag(tmp_path / "run_1", RECORDS[2:]) / "run_1.mcap", folder)
    assert values(Path(later)) == [MOUNT, *VALUES[2:]]


def test_topics_of_unknown_types_are_passed_over_unread(tmp_path):
    with rosbag2.Writer(tmp_path / "bag", version=8) as writer:
        camera = writer.add_connection("/camera", "acme/msg/Frame", msgdef="acme/Lost lost", rihs01="RIHS01_0")
        fix = writer.add_connection("/fix", "sensor_msgs/msg/NavSatFix", typestore=typestore())
        writer.write(camera, 1, b"no CDR at all")
        writer.write(fix, 2, serialize(fix_message(new, FIX)))
    assert values(tmp_path / "bag") == [FIX]


def test_measurements_are_repaired_as_they_are_read(write_bag, tmp_path):
    wiring = Wiring(ImuWiring(acceleration_scale=0), SensorWiring(used=False), WheelWiring(True, 0.5, -2.0))
    with Bag(write_bag(tmp_path / "bag", RECORDS), wiring=wiring) as bag:
        _, imu, wheel, *rest = bag.values()
    assert imu == IMU._replace(acceleration=(0, 0, 0), acceleration_variance=(-1, -1, -1))
    assert wheel == WHEEL._replace(stamp=1.0, speed=-6.0, speed_variance=0.04)
    assert rest == VALUES[4:]


def test_the_estimators_poses_are_read_only_if_asked_for(write_bag, tmp_path):
    path = write_bag(tmp_path / "bag", [("/car/localization/odometry", WHEEL), ("/odom", WHEEL)])
    assert values(path) == [WHEEL]
    (motion,) = values(path, {}, (*POSES,))
    assert (motion.stamp, motion.speed) == (WHEEL.stamp, WHEEL.speed)


def test_what_is_not_a_whole_bag_is_named(write_bag, tmp_path):
    folder = write_bag(tmp_path / "bag", RECORDS)
    next(folder.glob("*.mcap")).rename(tmp_path / "one.mcap")
    (tmp_path / "two.mcap").touch()
    for path, cause in (
        (tmp_path / "absent", "no such file"),
        (folder, "lacks bag"),
        (folder / "metadata.yaml", "is not a bag"),
        (tmp_path, "more than one recording"),
    ):
        with pytest.raises(InputError, match=cause):
            values(path)


RECORDED = {
    **{"sqlite_talker": 20, "mcap_talker": 20, "sqlite_split": 6074, "mcap_split": 6074, "sqlite_empty": 0},
    **{"sqlite_zstd_file_split": 775, "sqlite_zstd_message_split": 1127, "ros1_husky": 16806, "ros1_jackal": 6121},
    **{"mcap_services": 10, "mcap_bare_file": 7, "mcap_cdr_test": 7, "sqlite_foxy_no_definitions": 7},
}


@pytest.mark.parametrize(("name", "count"), RECORDED.items())
def test_every_message_of_real_recorders_is_read(data, name, count):
    with ExitStack() as files:
        storage = Storage(data / "bags" / name, files)
        messages = list(storage.messages(storage.counts))
    assert (len(messages), storage.losses) == (count, [])
    assert storage.is_ros1 or all(message[0] == 0 for _, _, message in messages)
