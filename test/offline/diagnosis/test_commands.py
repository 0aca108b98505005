"""`inspect`, and the commands that must not make a wrong track, on recorded bags."""

import json
import math

import numpy as np
import pytest
import typer

from drive_stack.bags.definitions import new
from drive_stack.cli.inspect import inspect as inspect_command
from drive_stack.configuration import load_parameters
from drive_stack.core.errors import InputError
from drive_stack.core.frames import StaticTransform
from drive_stack.core.sensors import GnssFix, ImuSample, SteeringSample, WheelSample
from drive_stack.messages.fields import stamped
from drive_stack.messages.sensors import fix_message, steering_message, transforms_message
from drive_stack.offline.diagnosis.findings import Level
from drive_stack.offline.drives import read_drive
from drive_stack.offline.inspect import inspect
from drive_stack.offline.localize import localize
from drive_stack.offline.smooth import smooth
from drive_stack.reports.inspection import inspect_into
from drive_stack.reports.localization import localize_into
from drive_stack.reports.smoothing import smooth_into

EPOCH = 1.7e9


def metres_apart(states, others):
    north, east = (
        np.interp(states.stamp, others.stamp, others[name]) - states[name] for name in ("latitude", "longitude")
    )
    return np.hypot(north, east * math.cos(math.radians(48))).max() * 111_200


@pytest.mark.parametrize("name", ["NED", "g", "degrees", "world axes", "steering negated", "IMU on TAI, resorted"])
def test_a_fault_stops_the_commands_until_inspects_file_is_given(town, faults, record, car, tmp_path, name):
    bag = record(faults[name][0](town.samples))
    summary = inspect_into(bag, tmp_path, load_parameters(), False, "wiring.yaml")
    (fault,) = (each for each in summary["findings"] if each["level"] == "fault")
    with pytest.raises(InputError) as refusal:
        localize(bag, car())
    assert fault["problem"] in str(refusal.value)
    assert all(setting in str(refusal.value) for setting in fault["settings"])
    repaired = load_parameters([tmp_path / "wiring.yaml"], defaults={"vehicle.wheelbase": 2.7, "gnss.sigma": 0.3})
    states, fixes = localize(bag, repaired).states, read_drive(bag, repaired).log.gnss
    assert len(states) > 1000
    north = np.interp(states.stamp, fixes.stamp, fixes.latitude) - states.latitude
    assert np.abs(north).quantile(0.95) * 111_200 < 3


def test_smooth_is_stopped_too_but_finds_a_mount_by_itself_and_says_so(town, faults, record, car):
    with pytest.raises(InputError, match=r"in degrees a second.*wiring\.imu\.turn_rate_scale: 0\.0174533"):
        smooth(record(faults["degrees"][0](town.samples)), car())
    result = smooth(record(faults["NED"][0](town.samples), name="ned.mcap"), car())
    assert "(NED), not forward, left and up, so its axes were taken from the drive" in result.warning
    assert metres_apart(result.states, smooth(record(town.samples, name="sound.mcap"), car()).states) < 0.1


def test_an_accelerometer_without_gravity_is_left_out_and_that_is_said(town, faults, record, car):
    result = localize(record(faults["gravity removed"][0](town.samples)), car())
    assert "no gravity in it" in result.summary()["warning"]
    assert result.summary()["failure"] == ""
    assert metres_apart(result.states, localize(record(town.samples, name="sound.mcap"), car()).states) < 2


def test_mounts_recorded_at_the_start_apply_a_minute_in(town, faults, record, car):
    mount = transforms_message(new, [StaticTransform("base_link", "imu", (0, 0, 0), (1, 0, 0, 0))], EPOCH)
    bag = record(faults["NED"][0](town.samples), others=[("/tf_static", mount, EPOCH)])
    result = localize(bag, car({"excerpt.start": 60}))
    assert result.states.stamp.min() >= EPOCH + 60
    assert result.summary()["failure"] == result.summary()["warning"] == ""
    assert inspect(bag, car({"excerpt.start": 60})).summary()["faults"] == 0


def test_the_same_bag_twice_gives_identical_output(drive, record, car, tmp_path):
    bag, runs = record(drive(30).samples), []
    for name in ("first", "second"):
        (folder := tmp_path / name).mkdir()
        summaries = [
            inspect_into(bag, folder, car(), False, "wiring.yaml"),
            localize_into(bag, folder, car(), None, (), False),
        ]
        causal = (folder / "states.csv").read_bytes()
        summaries.append(smooth_into(bag, folder, car(), "rts", False))
        runs.append((repr(summaries), causal, {file.name: file.read_bytes() for file in folder.iterdir()}))
    assert runs[0] == runs[1]
    assert set(runs[0][2]) == {"states.csv", "smoothed.mcap"}


def test_a_cut_bag_gives_the_track_of_its_span_and_says_so(town, record, car):
    bag = record(town.samples)
    bag.write_bytes(bag.read_bytes()[: bag.stat().st_size * 7 // 10])
    result = localize(bag, car())
    assert f"from 0.0 s to {result.states.stamp.max() - EPOCH:.0f}" in result.warning
    assert inspect(bag, car()).findings[0].kind == "cut short"


def test_rates_gaps_and_clock_offsets_are_listed_for_every_topic(drive, record):
    samples = [each for each in drive(30).samples if not (isinstance(each, ImuSample) and 10 < each.stamp - EPOCH < 14)]
    times = [each.stamp + 0.25 * isinstance(each, GnssFix) for each in samples]
    images = [("/camera", stamped(new, "sensor_msgs/msg/Image", n / 2, ""), EPOCH + n / 2) for n in range(60)]
    result = inspect(record(samples, times, images), load_parameters())
    topics = {each.topic: each for each in result.topics}
    assert topics["/imu/data"][2:] == ("imu/data", 521, 20.0, 1, 4.0, 0.0, 0.0)
    assert topics["/gnss/fix"][2:] == ("gnss/fix", 150, 5.0, 0, None, -0.25, 0.0)
    assert topics["/camera"][1:] == ("sensor_msgs/msg/Image", "", 60, 2.0, 0, None, -EPOCH, 0.0)
    problems = [each.problem for each in result.findings]
    assert problems[0] == "/imu/data is silent for 4.0 s, from 10.0 s"
    assert any(each.startswith("/camera's stamps are 1699999999.8 s behind") for each in problems)


def test_doubts_about_topics_are_findings_and_the_rest_is_inspected(record):
    fix, joint = fix_message(new, GnssFix(EPOCH, "", 48, 11, 0)), steering_message(new, SteeringSample(EPOCH, 0))
    joint.name = ["left_wheel"]
    twist = stamped(new, "geometry_msgs/msg/TwistStamped", EPOCH, "")
    others = [(*each, EPOCH) for each in (("/front", fix), ("/rear", fix), ("/joint_states", joint), ("/can", twist))]
    findings = {each.kind: str(each) for each in inspect(record([], others=others), load_parameters()).findings}
    assert set(findings) == {"which topic", "no joint", "other type"}
    assert "/front, /rear: set gnss.topic" in findings["which topic"]
    assert "left_wheel" in findings["no joint"]


def test_the_command_prints_writes_and_keeps_the_file_that_it_was_given(town, faults, record, tmp_path, capsys):
    samples = [each._replace(frame="<b>[red]") if isinstance(each, WheelSample) else each for each in town.samples]
    bag, folder = record(faults["g"][0](faults["km/h"][0](samples))), tmp_path / "out" / "drive"
    inspect_command([bag], folder.parent)
    printed, page = capsys.readouterr().out, (folder / "report.html").read_text()
    for text in (printed, page, (folder / "summary.json").read_text()):
        assert all(part in text for part in ("/wheel/odometry", "is in km/h", "wiring.wheel.speed_scale: 0.277778"))
    assert "frame <b>[red] to" in printed
    assert "<b>[red]" not in page

    half = "/**: {ros__parameters: {wiring.wheel.speed_scale: 0.277778}}"
    (folder / "wiring.yaml").write_text(half)
    inspect_command([bag], folder.parent, [folder / "wiring.yaml"], report=False)
    assert (folder / "wiring.yaml").read_text() == half
    inspect_command([bag], folder.parent, [folder / "wiring.yaml", folder / "wiring_2.yaml"], report=False)
    assert json.loads((folder / "summary.json").read_text())["faults"] == 0


def test_what_is_no_bag_fails_and_leaves_nothing(tmp_path):
    (tmp_path / "notes.mcap").write_text("not a bag at all")
    with pytest.raises(typer.Exit):
        inspect_command([tmp_path / "notes.mcap"], tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("name", ["berlin_canyon", "boulder_rtk", "comma_highway", "genesis_fast_lap"])
def test_real_drives_raise_no_alarm(data, name):
    findings = inspect(data / "drives" / name, load_parameters()).findings
    assert {each.level for each in findings} == {Level.NOTE}


def test_a_real_imu_on_its_side_is_named_with_its_mount(data):
    fault = inspect(data / "bags/ros1_husky", load_parameters()).findings[0]
    assert "gravity on +y" in fault.problem
    assert list(fault.settings.values()) == pytest.approx([math.pi / 2, 0, -math.pi / 2], abs=1e-3)


def test_every_real_bag_can_be_inspected_without_parameters(data):
    folders = [each for each in (data / "bags").iterdir() if each.is_dir()]
    counts = {each.name: inspect(each, load_parameters()).summary()["messages"] for each in folders}
    assert (counts["mcap_talker"], counts["sqlite_split"], counts["ros1_jackal"]) == (20, 6074, 6121)
