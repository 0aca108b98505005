"""The stretch of a recording that is to be read."""

from dataclasses import dataclass

from drive_stack.core.declaration import UNSET, parameter


@dataclass(frozen=True)
class Excerpt:
    start: float = parameter(0.0, "How much of a bag to skip; the mounts recorded in it still apply", "s", ge=0, le=1e9)
    duration: float = parameter(UNSET, "How much of a bag to read; all the rest if not set", "s", gt=0, le=1e9)
