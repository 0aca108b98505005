import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.typesys import get_types_from_msg
from ruamel.yaml import YAML

from drive_stack.bags.definitions import LACKING, new, serialize, typestore
from drive_stack.bags.reader import Bag
from drive_stack.bags.writer import BagWriter
from drive_stack.core.driving import Command, Plan
from drive_stack.core.errors import InputError
from drive_stack.core.frames import StaticTransform
from drive_stack.core.sensors import GnssFix, ImuSample, SteeringSample, WheelSample
from drive_stack.core.state import Health, Motion
from drive_stack.core.traffic import Forecasts, Tracks
from drive_stack.messages import driving, sensors, state, traffic

STAMP = 1.7e9 + 0.25
RANDOM = np.random.default_rng(0).random
FIX = GnssFix(STAMP, "gnss", 48.0, 11.0, 500.0, (1.0, 1.0, 4.0))
MOUNT = StaticTransform("base_link", "gnss", (1.0, 0.0, 0.5), (0.0, 0.0, 0.0, 1.0))
MOTION = Motion(STAMP, (1, 2, 3), (0, 0, 0, 1), (4, 5, 6), (7, 8, 9), RANDOM((6, 6)))
PLAN = Plan(STAMP, *RANDOM((7, 3)))
TRACKS = Tracks(STAMP, "odom", ["a", "b"], RANDOM((2, 3)), RANDOM((2, 4)), RANDOM((2, 2)), np.array([1, 3]))
SHAPES = (2, 3), (2, 3, 4, 2), (2, 3, 4, 2), (2, 3, 4), (2, 3, 4), (2, 2)
FORECASTS = Forecasts(STAMP, np.arange(4.0), np.arange(2), *map(RANDOM, SHAPES), np.array([1, 3]))
MESSAGES = {
    "/tf_static": lambda new: sensors.transforms_message(new, [MOUNT], STAMP),
    "/fix": lambda new: sensors.fix_message(new, FIX),
    "/imu": lambda new: sensors.imu_message(new, ImuSample(STAMP, "imu", (1, 2, 3), (4, 5, 6))),
    "/wheel": lambda new: sensors.wheel_message(new, WheelSample(STAMP, "base_link", 3)),
    "/joints": lambda new: sensors.steering_message(new, SteeringSample(STAMP, 0.5)),
    "/localization/odometry": lambda new: state.odometry_message(new, MOTION, "map", "base_link"),
    "/health": lambda new: state.health_message(new, Health(STAMP, False, "né", {"rate": 2.5}), "gate"),
    "/command": lambda new: driving.command_message(new, Command(STAMP, 0.5, 1.0, 2.0, 3.0, 4.0), "base_link"),
    "/plan": lambda new: driving.plan_message(new, PLAN, "odom"),
    "/path": lambda new: driving.path_message(new, PLAN, "odom"),
    "/tracks": lambda new: traffic.tracks_message(new, TRACKS),
    "/forecasts": lambda new: traffic.forecasts_message(new, FORECASTS, "odom"),
}


def write(path, topics=MESSAGES):
    with BagWriter(path) as bag:
        for topic in topics:
            bag.write(topic, MESSAGES[topic](new), STAMP, latched=topic == "/tf_static")
    return path


def test_mcap_and_rclpy_read_what_rclpy_would_have_sent(ros, tmp_path):
    from rclpy.serialization import deserialize_message

    from drive_stack.nodes import base

    with write(tmp_path / "out.mcap").open("rb") as stream:
        records = list(make_reader(stream, validate_crcs=True).iter_messages())
    assert [channel.topic for _, channel, _ in records] == list(MESSAGES)
    for schema, channel, message in records:
        real = deserialize_message(message.data, base.message_class(schema.name))
        assert real == MESSAGES[channel.topic](base.new)
        assert (message.log_time, channel.message_encoding) == (1_700_000_000_250_000_000, "cdr")


def test_a_file_carries_definitions_metadata_and_the_latching_of_its_mounts(tmp_path):
    with write(tmp_path / "out.mcap").open("rb") as stream:
        reader = make_reader(stream)
        summary, (metadata,) = reader.get_summary(), reader.iter_metadata()
        assert reader.get_header().profile == "ros2"
    for schema in summary.schemas.values():
        kinds = get_types_from_msg(schema.data.decode(), schema.name)
        assert schema.encoding == "ros2msg"
        assert all(fields == typestore().fielddefs[kind][1] for kind, (_, fields) in kinds.items())
    load = YAML(typ="safe").load
    qos = {channel.topic: load(channel.metadata["offered_qos_profiles"]) for channel in summary.channels.values()}
    assert (qos["/tf_static"][0]["durability"], qos["/fix"]) == (1, None)  # 1 is transient local
    assert load(metadata.metadata["serialized_metadata"])["relative_file_paths"] == ["out.mcap"]


@pytest.mark.parametrize(
    "kind", [f"{package}/msg/{name}" for package in ("vision_msgs", "ackermann_msgs") for name in LACKING[package]]
)
def test_the_layouts_that_rosbags_lacks_are_those_of_the_real_classes(ros, kind):
    from rclpy.serialization import deserialize_message

    from drive_stack.nodes.base import message_class

    real = message_class(kind)
    assert [name for name, _ in typestore().fielddefs[kind][1]] == list(real.get_fields_and_field_types())
    assert deserialize_message(bytes(serialize(new(kind))), real) == real()


def test_columns_give_the_same_bytes_as_single_messages(tmp_path):
    def fix(stamp, latitude, variance):
        return sensors.fix_message(new, FIX._replace(stamp=stamp, latitude=latitude, variance=(variance,) * 3))

    def joint(stamp, angle):
        return sensors.steering_message(new, SteeringSample(stamp, angle))

    stamps, (first, second) = STAMP + np.arange(5000) / 7, RANDOM((2, 5000))
    with BagWriter(tmp_path / "out.mcap") as bag:
        bag.write_columns(stamps, {"fix": (fix, [first, second]), "joint": (joint, [second])})
    in_bulk = (tmp_path / "out.mcap").rename(tmp_path / "bulk")
    with BagWriter(tmp_path / "out.mcap") as bag:
        for stamp, one, other in zip(stamps, first, second, strict=True):
            bag.write("fix", fix(stamp, one, other), stamp)
            bag.write("joint", joint(stamp, other), stamp)
    with in_bulk.open("rb") as bulk, (tmp_path / "out.mcap").open("rb") as single:
        messages = [[message for _, _, message in make_reader(each).iter_messages()] for each in (bulk, single)]
    assert messages[0] == messages[1]


def test_a_folder_is_read_back(tmp_path):
    with Bag(write(tmp_path / "run.1", ["/tf_static", "/fix"])) as bag:
        assert list(bag.values()) == [MOUNT, FIX]
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["metadata.yaml", "run.1", "run.1.mcap"]


def test_the_same_messages_give_the_same_bytes(tmp_path):
    first = write(tmp_path / "out.mcap").rename(tmp_path / "first")
    assert write(tmp_path / "out.mcap").read_bytes() == first.read_bytes()


def test_a_bag_appears_whole_or_not_at_all_and_replaces_nothing(tmp_path):
    with pytest.raises(KeyError):
        write(tmp_path / "out.mcap", ["/fix", "/absent"])
    assert not list(tmp_path.iterdir())
    (tmp_path / "out.mcap").write_text("a drive")
    with pytest.raises(InputError, match="never replaced"):
        write(tmp_path / "out.mcap")
    assert (tmp_path / "out.mcap").read_text() == "a drive"
