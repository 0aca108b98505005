"""How fast simulated time runs: with the wall clock, but slower while a busy machine holds the nodes back."""

import time

USUAL_AGE = {"odometry": 0.08, "command": 0.08, "plan": 0.3}  # s; an older output means that its node is behind
LONGEST_HOLD = 0.1  # s of wall time for each step, so that time goes on, and the gate acts, when a node has died


class Pace:
    def __init__(self) -> None:
        self._stamps: dict[str, float] = {}
        self._began: float | None = None
        self._advanced = self._simulated = 0.0

    def heard(self, output: str, stamp: float) -> None:
        self._stamps[output] = stamp

    def holds(self, now: float) -> bool:
        """Whether the next step should wait for the stack."""
        behind = any(now - stamp > USUAL_AGE[output] for output, stamp in self._stamps.items())
        return behind and time.monotonic() - self._advanced < LONGEST_HOLD

    def advance(self, step: float) -> None:
        self._advanced, self._simulated = time.monotonic(), self._simulated + step
        self._began = self._began or self._advanced - step

    def ratio(self) -> float:
        """Simulated time over wall time, so far."""
        return self._simulated / (self._advanced - self._began) if self._began else 1.0
