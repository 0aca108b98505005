"""What a diagnosis says."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import NamedTuple


class Level(str, Enum):
    FAULT = "fault"  # the track would be wrong, so no command makes one
    LEFT_OUT = "left out"  # the commands do without those readings, and say so
    WARNING = "warning"  # the track may be the worse for it, and the commands say so
    NOTE = "note"  # only `inspect` shows it


class Finding(NamedTuple):
    level: Level
    sensor: str  # imu, gnss, wheel or steering; "" for the recording as a whole
    kind: str  # a short name for programs, such as "degrees"
    problem: str
    cure: str  # at the source; "" if the settings are the proper cure
    settings: Mapping[str, float | bool] = {}  # parameters that put it right, also for what is already recorded

    @property
    def remedy(self) -> str:
        settings = ", ".join(f"{name}: {str(value).lower()}" for name, value in self.settings.items())
        return ", or ".join(part for part in (self.cure, settings and f"set {settings}") if part)

    def __str__(self) -> str:
        return f"{self.problem}: {self.remedy}" if self.remedy else self.problem


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: list(Level).index(each.level))


def settings_of(findings: Iterable[Finding], *levels: Level) -> dict[str, float | bool]:
    return {name: value for each in findings if each.level in levels for name, value in each.settings.items()}


def unusable(sensor: str, kind: str, problem: str, cure: str) -> Finding:
    """A fault that no parameter repairs, so that what is recorded can only be used without the sensor."""
    return Finding(Level.FAULT, sensor, kind, problem, cure, {f"wiring.{sensor}.used": False})


def rounded(factor: float) -> float:
    """To the six figures that a parameter file shows."""
    return float(f"{factor:.6g}")
