"""The recent samples in the order of their times, each with the belief after it.

A late sample takes its place among them, and those after it are fused again, so the order of arrival does not matter.
Fusing waits until a belief is asked for, so samples that arrive together are sorted at no cost.
"""

from bisect import bisect_left

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.estimation.records import BELIEF, SAMPLE, Sensor
from drive_stack.estimation.step import step

EXPIRY_SLACK = 0.1  # s, so that old samples are let go several at a time


class Timeline:
    def __init__(self, history: float, first_belief: Array) -> None:
        self._history = history  # s
        self._keys: list[tuple[float, Sensor]] = []
        self._samples: list[Array] = []
        self._beliefs = [first_belief]  # the one before all samples, then one after each sample fused so far
        self._spare: list[Array] = []

    def insert(self, time: float, sensor: Sensor, packed: bytes) -> bool:
        """False if this sensor already has a sample of this time. It must not be older than the history."""
        keys, key = self._keys, (time, sensor)
        index = bisect_left(keys, key)
        if index < len(keys) and keys[index] == key:
            if sensor != Sensor.INITIALPOSE:
                return False
            del keys[index], self._samples[index]
        keys.insert(index, key)
        self._samples.insert(index, np.frombuffer(packed, SAMPLE))
        if len(self._beliefs) > index + 1:
            self._spare += self._beliefs[index + 1 :]
            del self._beliefs[index + 1 :]
        if time - keys[0][0] > self._history + EXPIRY_SLACK:
            self._let_go(bisect_left(keys, (time - self._history,)))
        return True

    def newest(self) -> Array:
        """The belief after every sample, as an array of one record. It is valid until the next insertion."""
        return self._belief_after(len(self._samples))

    def restart_at(self, time: float) -> None:
        """Carry the belief over to an earlier time, as if no time had passed."""
        self._let_go(len(self._samples))
        self._beliefs[0]["time"] = time - self._history

    def _belief_after(self, count: int) -> Array:
        beliefs, spare = self._beliefs, self._spare
        for sample in self._samples[len(beliefs) - 1 : count]:
            after = spare.pop() if spare else np.empty(1, BELIEF)
            step(beliefs[-1], sample, after)
            beliefs.append(after)
        return beliefs[count]

    def _let_go(self, count: int) -> None:
        self._belief_after(count)
        self._spare += self._beliefs[:count]
        del self._keys[:count], self._samples[:count], self._beliefs[:count]
