"""The stack's latencies as the vehicle sees them: wall time from sending an input to receiving its answer."""

import time
from collections import defaultdict

KEPT = 256  # inputs of each kind whose answers are still awaited


class Stopwatch:
    """An answer carries its input's stamp, which is how the two are matched."""

    def __init__(self) -> None:
        self.latencies: dict[str, list[float]] = defaultdict(list)  # s
        self._sent: dict[str, dict[int, float]] = defaultdict(dict)

    def sent(self, kind: str, stamp: float) -> None:
        waiting = self._sent[kind]
        waiting[round(stamp * 1e6)] = time.perf_counter()
        if len(waiting) > KEPT:
            del waiting[next(iter(waiting))]

    def answered(self, kind: str, stamp: float, answer: str) -> None:
        if start := self._sent[kind].get(round(stamp * 1e6)):
            self.latencies[f"{kind}_to_{answer}"].append(time.perf_counter() - start)
