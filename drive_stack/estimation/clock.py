"""Which stamps to believe. The filter has no clock but its sensors' stamps, and any of them may be wrong.

A stamp far from the newest one is a stray, and is refused. Time itself has jumped only if the strays agree with each
other, and more sensors send them than keep to the old time.
"""

import math
from dataclasses import dataclass, field

from drive_stack.estimation.records import Outcome, Sensor

LEAD = 0.5  # s that a stamp may be ahead of all others, beyond the usual step of time
LONGEST_USUAL_STEP = 2.0  # s
DEBATE = 1.0  # s for which strays must go on before they can outvote a sensor, or turn time back
STRAY_STEP = 5.0  # s, the most between two strays of one run, and the longest pause that two sensors prove at once
LAST_TIME = 2.0**32  # s; no ROS stamp is later


@dataclass
class _Strays:
    first: float
    last: float
    opponents: set[Sensor] = field(default_factory=set)  # those heard at the old time since the first stray


class Clock:
    def __init__(self, history: float) -> None:
        self.time = math.nan  # the newest stamp that was believed
        self.started = False  # whether a second stamp has borne out the first
        self.offsets: dict[Sensor, float] = {}  # s, how far ahead each sensor's last stray was
        self._history = history
        self._step = 0.0
        self._last: dict[Sensor, float] = {}
        self._strays: dict[Sensor, _Strays] = {}

    def admit(self, sensor: Sensor, time: float) -> Outcome:
        """FUSED if a sample of this time may be fused, and then the clock may have moved, in rare cases back."""
        ahead = time - self.time
        if -self._history <= ahead <= LEAD + self._step:
            self.started = True
            if ahead > 0:
                self.time, self._step = time, max(ahead, self._step / 2)
            if self._strays and self._last.get(sensor) != time:  # a stamp that stands still has no vote
                self._last[sensor] = time
                self._strays.pop(sensor, None)
                for strays in self._strays.values():
                    strays.opponents.add(sensor)
            return Outcome.FUSED
        if not abs(time) < LAST_TIME:
            return Outcome.INVALID
        if math.isnan(self.time) or self._outvoted(sensor, time):
            self.time, self._step = time, min(ahead, LONGEST_USUAL_STEP) if ahead > 0 else 0.0
            self.started = not math.isnan(ahead)
            self._strays.clear()
            return Outcome.FUSED
        self.offsets[sensor] = ahead
        return Outcome.STAMP_AHEAD if ahead > 0 else Outcome.STAMP_BEHIND

    def _outvoted(self, sensor: Sensor, time: float) -> bool:
        strays = self._strays.get(sensor)
        if strays is None or not 0 <= time - strays.last < STRAY_STEP:
            strays = self._strays[sensor] = _Strays(time, time)
        strays.last = time
        supporters = sum(abs(other.last - time) < LEAD for other in self._strays.values())
        if (time > self.time or not self.started) and not strays.opponents:
            short_pause = supporters > 1 and abs(time - self.time) < STRAY_STEP
            return short_pause or time - strays.first > (LEAD if self.started else 0.0)
        if time - strays.first < DEBATE:
            return False
        del self._strays[sensor]
        return supporters > len(strays.opponents)
