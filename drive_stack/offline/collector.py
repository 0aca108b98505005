"""Measurements that stream in, parted into drives wherever time starts again or leaps ahead."""

from drive_stack.core.sensor_log import SensorLog
from drive_stack.core.sensors import InitialPose, Measurement

STEP = (-2.0, 60.0)  # s, the most that a sensor's stamps go back and ahead within one drive
PROOF = 20  # messages in a row that are out of step; fewer are strays


class Collector:
    def __init__(self) -> None:
        self.log = SensorLog()
        self._latest: dict[type, float] = {}
        self._doubted: list[Measurement] = []

    def add(self, measurement: Measurement) -> SensorLog | None:
        """Returns the drive before, if this measurement proves that another has begun."""
        latest = None if isinstance(measurement, InitialPose) else self._latest.get(type(measurement))
        in_step = not self._doubted if latest is None else STEP[0] <= measurement.stamp - latest <= STEP[1]
        self._doubted.append(measurement)
        ended = None
        if not in_step:
            if len(self._doubted) < PROOF:
                return None
            ended, self.log, self._latest = self.log, SensorLog(), {}
        for each in self._doubted:
            self.log.append(each)
            self._latest[type(each)] = each.stamp
        self._doubted.clear()
        return ended
