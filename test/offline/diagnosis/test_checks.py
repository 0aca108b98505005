import math

import numpy as np
import pytest

from drive_stack.core.frames import FrameTree, StaticTransform
from drive_stack.core.sensor_log import SensorLog
from drive_stack.core.sensors import GnssFix, ImuSample, SteeringSample, WheelSample
from drive_stack.offline.diagnosis.checks import diagnose
from drive_stack.offline.diagnosis.findings import Level, settings_of
from drive_stack.offline.drives import read_drive

ORDINARY = {
    "town": {},
    "a phone": {"tilt": (3, -8, 6), "shaking": 6, "fix_noise": 2, "fix_period": 1, "sensors": "imu gnss"},
    "a speedometer": {"wheel_period": 0.25, "wheel_lag": 0.4, "wheel_step": 1 / 3.6},
    "no IMU": {"sensors": "wheel steering gnss", "fix_noise": 1.5, "fix_period": 1},
    "steering alone": {"sensors": "steering gnss"},
    "no fixes": {"sensors": "imu wheel steering"},
    "multipath": {"multipath": 25, "fix_noise": 4},
    "multipath, filtered by the receiver": {"multipath": 8, "fix_noise": 0.05},
    "parked on a slope": {"speed": (0, 0), "multipath": 15, "fix_noise": 1, "slope": 0.1},
    "parked, without wheels": {"speed": (0, 0), "multipath": 15, "fix_noise": 0.01, "sensors": "imu gnss"},
    "motorway": {"speed": (32, 1.5), "bend": (0, 0.003)},
    "cruise control": {"speed": (25, 0), "bend": (0, 0), "fix_noise": 1},
    "in reverse": {"speed": (-2.5, 1), "bend": (0, 0.08)},
    "in reverse, without wheels": {"speed": (-2.5, 1), "bend": (0, 0.08), "sensors": "imu steering gnss"},
    "skid pad": {"speed": (8, 0), "bend": (0.14, 0), "fix_noise": 2},
    "crawling": {"speed": (1, 1), "bend": (0, 0.1), "fix_noise": 1.5, "fix_period": 1, "multipath": 3},
    "false fixes": {"false_fixes": 700},
    "false fixes on the motorway": {"false_fixes": 60, "speed": (32, 1.5), "bend": (0, 0.003), "fix_noise": 2},
    "false fixes while parked": {"false_fixes": 700, "speed": (0, 0), "multipath": 15},
    "outages": {"outages": True, "multipath": 3},
    "wheels that slip": {"wheel_faults": True},
    "hills": {"slope": 0.12},
}


def found(samples, parameters, frames=None):
    """All but the notes, once the parameters' repairs are made."""
    log = SensorLog(filter(None, map(parameters.wiring.repair(), samples)))
    return [each for each in diagnose(log, frames or FrameTree(), parameters) if each.level != Level.NOTE]


def kinds(findings):
    return [(each.sensor, each.kind) for each in findings]


@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_drive_raises_no_alarm(drive, car, kind):
    for seed, seconds in enumerate((20, 100)):
        assert found(drive(seconds, seed=seed, **ORDINARY[kind]).samples, car()) == []


def test_a_fault_is_named_alone_and_its_settings_repair_it(town, car, fault):
    wire, sensor, kind = fault
    samples = wire(town.samples)
    findings = found(samples, car())
    assert kinds(findings) == [(sensor, kind)]
    assert findings[0].level in (Level.FAULT, Level.LEFT_OUT)
    assert [each for each in found(samples, car(findings[0].settings)) if each.kind != "late"] == []


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gravity on +y", {"imu.mount.roll": math.pi / 2, "imu.mount.pitch": 0, "imu.mount.yaw": -math.pi / 2}),
        ("a phone on the dashboard", {"imu.mount.roll": 0, "imu.mount.pitch": -math.pi / 3, "imu.mount.yaw": 0}),
        ("g", {"wiring.imu.acceleration_scale": 9.81}),
        ("km/h", {"wiring.wheel.speed_scale": 1 / 3.6}),
        ("IMU 3 s ahead", {"wiring.imu.clock_offset": 3}),
        ("wheels since boot", {"wiring.wheel.clock_offset": -40_000}),
    ],
)
def test_the_settings_are_the_planted_values(town, car, faults, name, settings):
    assert found(faults[name][0](town.samples), car())[0].settings == pytest.approx(settings, abs=0.1)


def test_many_faults_at_once_are_all_found_and_repaired_in_one_go(town, car, faults):
    names = "NED", "g", "degrees", "km/h", "speed negated", "steering negated", "fixes on GPS time"
    samples = town.samples
    for name in names:
        samples = faults[name][0](samples)
    findings = found(samples, car())
    assert sorted(kinds(findings)) == sorted(faults[name][1:] for name in names)
    assert found(samples, car(settings_of(findings, Level.FAULT))) == []


def test_a_mount_in_tf_is_no_fault(town, car, faults):
    frames = FrameTree()
    frames.add(StaticTransform("base_link", "imu", (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0)))
    assert found(faults["NED"][0](town.samples), car(), frames) == []
    assert kinds(found(town.samples, car(), frames)) == [("imu", "NED axes")]


@pytest.mark.parametrize("name", ["NED", "g", "degrees", "world axes", "steering negated", "IMU 3 s ahead"])
def test_faults_are_found_without_fixes_and_without_parameters(town, faults, car, name):
    samples = [each for each in faults[name][0](town.samples) if not isinstance(each, GnssFix)]
    log, expected = SensorLog(), faults[name][1:]
    for each, true in zip(samples, (each for each in town.samples if not isinstance(each, GnssFix)), strict=True):
        log.append(each, true.stamp)
    findings = diagnose(log, FrameTree(), type(car())())
    assert kinds(each for each in findings if each.level == Level.FAULT) == [expected]


def test_a_clock_is_found_by_the_order_of_arrival_while_parked(drive, faults, car):
    (finding,) = found(faults["fixes on GPS time"][0](drive(30, (0, 0)).samples), car())
    assert finding.settings == pytest.approx({"wiring.gnss.clock_offset": 18}, abs=0.2)


def test_messages_that_are_only_late_are_no_fault(town, car):
    late = sorted(town.samples, key=lambda each: each.stamp + 3 * isinstance(each, GnssFix))
    assert [(each.level, each.sensor, each.kind) for each in found(late, car())] == [(Level.WARNING, "gnss", "late")]
    assert found(late, car({"estimator.history": 4})) == []


def test_a_drive_that_is_played_twice_is_a_fault(town, car):
    assert {(each.level, each.kind) for each in found(town.samples * 2, car())} == {(Level.FAULT, "time goes back")}


def test_stray_stamps_and_numbers_that_are_none_raise_no_alarm(town, car):
    samples, random = list(town.samples), np.random.default_rng(0)
    fields = {ImuSample: "turn_rate", GnssFix: "latitude", WheelSample: "speed", SteeringSample: "angle"}
    for place, value in zip(random.integers(len(samples), size=60), [math.nan, math.inf, 1.8e308] * 20, strict=True):
        name = fields[type(samples[place])]
        samples[place] = samples[place]._replace(**{name: (value,) * 3 if name == "turn_rate" else value})
    for place, stamp in zip(random.integers(len(samples), size=20), [0, 1.73e9, math.nan, 1e300] * 5, strict=True):
        samples[place] = samples[place]._replace(stamp=stamp)
    assert found(samples, car()) == []


@pytest.mark.parametrize("count", [0, 1, 4, 7, 30, 200])
def test_a_drive_of_next_to_no_samples_raises_no_alarm(town, car, count):
    assert found(town.samples[:count], car()) == []


def test_faults_planted_in_a_real_and_nearly_straight_drive_are_found(data, car, faults):
    samples = list(read_drive(data / "drives/comma_highway", car()).log)
    for name in ("NED", "gravity removed", "g", "degrees", "world axes", "steering negated", "IMU 3 s ahead"):
        assert kinds(found(faults[name][0](samples), car())) == [faults[name][1:]], name
