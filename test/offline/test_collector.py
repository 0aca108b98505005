from drive_stack.core.sensors import GnssFix, WheelSample
from drive_stack.offline.collector import Collector


def drive(start):
    """With the receiver on a clock of its own."""
    stamps = [start + step / 4 for step in range(100)]
    return [each for stamp in stamps for each in (WheelSample(stamp, "", 1.0), GnssFix(stamp + 1e4, "", 48, 11, 0))]


def parted(measurements):
    collector = Collector()
    return [*(list(log) for log in map(collector.add, measurements) if log), list(collector.log)]


def test_a_loop_and_a_later_bag_each_begin_another_drive():
    assert parted(drive(1000) + drive(1000) + drive(5000)) == [drive(1000), drive(1000), drive(5000)]


def test_stray_stamps_and_a_gap_do_not():
    measurements = drive(1000) + drive(1050)
    measurements[50], measurements[81] = WheelSample(0.0, "", 1.0), GnssFix(3e7, "", 48, 11, 0)
    assert parted(measurements) == [measurements]
