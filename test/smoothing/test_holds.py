import numpy as np

from drive_stack.core.frames import FrameTree
from drive_stack.core.sensor_log import SensorLog
from drive_stack.offline.diagnosis.checks import diagnose
from drive_stack.offline.diagnosis.findings import Level
from drive_stack.simulation.manual_drive import ManualDrive
from drive_stack.smoothing.holds import at_own_rate

TIME = np.arange(4, 400) / 10


def test_one_fix_is_kept_of_each_period_also_while_parked_but_none_of_unknown_age():
    place = np.floor(TIME).clip(max=20) + np.floor(TIME - 30).clip(min=0)
    np.testing.assert_allclose(TIME[at_own_rate(TIME, place)], np.arange(1, 40))


def test_a_receiver_that_only_repeats_itself_while_parked_keeps_every_fix():
    assert at_own_rate(TIME, TIME.clip(max=5)).all()


def test_holding_a_late_fix_does_not_pass_for_a_wrong_clock_but_its_lateness_is_said(held, parameters, smoothed):
    drive = ManualDrive(200.0, imu_rate=10, wheel_rate=10, steering_rate=0, fix_sigma=0.5, fix_delay=0.9)
    findings = diagnose(SensorLog(held(drive, 1)), FrameTree(), parameters({}))
    assert not [each for each in findings if each.level == Level.FAULT]
    assert "the fixes' stamps" in smoothed(drive, held(drive, 1)).result.warning
