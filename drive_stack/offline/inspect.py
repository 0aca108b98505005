"""What a recording holds, and what is wired wrongly in it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drive_stack.bags.definitions import deserialize
from drive_stack.bags.parts import Channel
from drive_stack.bags.reader import INPUTS, Bag
from drive_stack.bags.survey import Survey, Timing, survey
from drive_stack.configuration import Parameters
from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.offline.diagnosis.checks import diagnose
from drive_stack.offline.diagnosis.clocks import BY_HAND
from drive_stack.offline.diagnosis.findings import Finding, Level, settings_of, worst_first
from drive_stack.offline.drives import NO_MOTION, in_order, open_bag

SENSORS = {"imu/data": "imu", "gnss/fix": "gnss", "wheel/odometry": "wheel", "joint_states": "steering"}
GAP = (4.0, 0.2)  # a gap is longer than this many of a topic's longer intervals, and than this many seconds
LONG_GAP = 2.0  # s, in a sensor's topic
OTHER_CLOCK = 1.0  # s between a topic's clock and the sensors'
LEAST_STAMPS = 10
STAND_INS = {  # types that carry what an input needs, and that the stack does not read
    "gnss/fix": ("GPSFix", "NavPVT", "BESTPOS"),
    "wheel/odometry": ("TwistStamped", "TwistWithCovarianceStamped", "VelocityReport"),
    "joint_states": ("SteeringReport",),
}


class Topic(NamedTuple):
    topic: str
    type: str
    read_as: str  # the stack's input, if it is one
    messages: int
    rate_hz: float | None
    gaps: int
    longest_gap_s: float | None
    clock_offset_s: float | None  # the median of the header's stamp less the time of recording
    clock_jitter_s: float | None  # between that offset's 5th and 95th percentile


class Inspection(NamedTuple):
    topics: list[Topic]
    findings: list[Finding]  # worst first
    stretches: dict[str, Array]  # by topic, (N, 2): seconds from the start at which each stretch begins and ends
    start: float | None  # s, the first time of recording
    duration: float  # s

    @property
    def settings(self) -> dict[str, float | bool]:
        """The parameters that repair the faults."""
        return settings_of(self.findings, Level.FAULT, Level.LEFT_OUT)

    def summary(self) -> dict[str, Any]:
        levels = [each.level for each in self.findings]
        return {
            "start": self.start,
            "duration_s": self.duration,
            "messages": sum(topic.messages for topic in self.topics),
            "faults": levels.count(Level.FAULT) + levels.count(Level.LEFT_OUT),
            "warnings": levels.count(Level.WARNING),
            "topics": [topic._asdict() for topic in self.topics],
            "findings": [self._described(each) for each in self.findings],
        }

    def _described(self, finding: Finding) -> dict[str, Any]:
        topics = [each.topic for each in self.topics if finding.sensor and SENSORS.get(each.read_as) == finding.sensor]
        return {
            "level": finding.level.value,
            "topic": topics[0] if topics else "",
            "kind": finding.kind,
            "problem": finding.problem,
            "remedy": finding.remedy,
            "settings": dict(finding.settings),
        }


def inspect(path: Path, parameters: Parameters) -> Inspection:
    """Needs no parameters, and takes those that it is given into account: a fault that they repair is none."""
    with open_bag(path, parameters, (*INPUTS,)) as bag:
        inputs, findings = _inputs(bag)
        found = survey(bag, inputs, parameters.frames)
        findings += [*_damage(bag, found), *_joints(bag, inputs, found, parameters)]
    times = [timing.recorded for timing in found.timings.values() if len(timing.recorded)]
    start = min((float(each.min()) for each in times), default=None)
    duration = max((float(each.max() - start) for each in times), default=0.0)
    read_as = {Channel(topic, INPUTS[name].kind): name for name, topic in inputs.items()}
    stretches = {channel: _stretches(timing.recorded) - (start or 0) for channel, timing in found.timings.items()}
    topics = [_topic(each, read_as.get(each, ""), timing, stretches[each]) for each, timing in found.timings.items()]
    by_topic = {channel.topic: each for channel, each in stretches.items() if len(each)}
    findings += [*_absences(topics, findings), *_silences(topics, by_topic, duration), *_other_clocks(topics)]
    findings += diagnose(in_order(found.log, parameters), found.frames, parameters)
    return Inspection(topics, worst_first(findings), by_topic, start, duration)


def _inputs(bag: Bag) -> tuple[dict[str, str], list[Finding]]:
    """The topic of each input. A doubt about one is a finding, and the others are inspected all the same."""
    inputs, doubts = {}, []
    for name in INPUTS:
        try:
            inputs[name] = bag.find(name)
        except InputError as error:
            problem, _, cure = str(error).removeprefix(f"{bag.path}: ").partition("; ")
            doubts.append(Finding(Level.FAULT, SENSORS.get(name, ""), "which topic", problem, cure))
    return {name: topic for name, topic in inputs.items() if topic}, doubts


def _stretches(recorded: Array) -> Array:
    """The first and last time of each run of messages that no gap breaks."""
    times = np.sort(recorded)
    if len(times) < 2:
        return np.repeat(times, 2).reshape(-1, 2)
    intervals = np.diff(times)
    gaps = np.flatnonzero(intervals > max(GAP[0] * np.quantile(intervals, 0.9, method="lower"), GAP[1]))
    return np.column_stack([times[np.r_[0, gaps + 1]], times[np.r_[gaps, -1]]])


def _topic(channel: Channel, read_as: str, timing: Timing, stretches: Array) -> Topic:
    count, seconds = len(timing.recorded), float(np.diff(stretches).sum())
    rate = round((count - len(stretches)) / seconds, 2) if seconds else None
    gaps, ahead = stretches[1:, 0] - stretches[:-1, 1], timing.ahead[np.isfinite(timing.ahead)]
    offset = jitter = None
    if len(ahead):
        early, middle, late = np.quantile(ahead, [0.05, 0.5, 0.95]).tolist()
        offset, jitter = round(middle, 3) + 0.0, round(late - early, 3)
    return Topic(
        *channel, read_as, count, rate, len(gaps), round(float(gaps.max()), 3) if len(gaps) else None, offset, jitter
    )


def _damage(bag: Bag, found: Survey) -> Iterator[Finding]:
    for loss in bag.storage.losses:
        yield Finding(
            Level.WARNING, "", "cut short", loss, "record with --max-bag-duration, and a power loss costs less"
        )
    for name, error in found.damaged.items():
        problem, cure = str(error).removeprefix(f"{bag.path}: "), "record it with the standard type's layout"
        yield Finding(Level.FAULT, SENSORS.get(name, ""), "damaged", problem, cure)


def _joints(bag: Bag, inputs: dict[str, str], found: Survey, parameters: Parameters) -> Iterator[Finding]:
    name = "joint_states"
    if name in inputs and name not in found.damaged and parameters.wiring.steering.used and not len(found.log.steering):
        _, channel, data = next(bag.storage.messages([Channel(inputs[name], INPUTS[name].kind)]))
        joints = ", ".join(deserialize(bag.as_cdr(data, name), channel.kind).name) or "none"
        problem = f"{channel.topic} has no position of a steering joint (its joints are {joints})"
        yield Finding(Level.NOTE, "steering", "no joint", problem, "name it `steering`, or `steering_wheel`")


def _absences(topics: list[Topic], doubts: list[Finding]) -> Iterator[Finding]:
    doubted = {each.sensor for each in doubts}
    absent = {name for name, sensor in SENSORS.items() if sensor not in doubted} - {each.read_as for each in topics}
    if {"gnss/fix", "wheel/odometry"} <= absent:
        yield Finding(Level.NOTE, "", "no motion", NO_MOTION, "record one, to localise or smooth")
    for name in sorted(absent):
        for each in topics:
            if each.type == INPUTS[name].kind and not each.messages:
                cure = "see that its driver runs, and that the recorder's QoS matches it"
                yield Finding(Level.WARNING, "", "empty", f"{each.topic} was recorded, but has no message", cure)
            elif each.type.rpartition("/")[2] in STAND_INS.get(name, ()) and each.messages:
                problem = f"nothing serves as {name}, and the stack does not read {each.topic}'s type"
                yield Finding(
                    Level.NOTE, "", "other type", problem, f"if it is measured, relay it as {INPUTS[name].kind}"
                )


def _silences(topics: list[Topic], stretches: dict[str, Array], duration: float) -> Iterator[Finding]:
    for each in topics:
        if each.read_as in SENSORS and each.topic in stretches:
            begins, ends = np.r_[0.0, stretches[each.topic].ravel(), duration].reshape(-1, 2).T
            allowed = np.r_[BY_HAND, np.full(len(begins) - 2, LONG_GAP), BY_HAND]
            longest = int((ends - begins - allowed).argmax())
            if (seconds := ends[longest] - begins[longest]) > allowed[longest]:
                level = Level.WARNING if longest > 0 and each.read_as != "gnss/fix" else Level.NOTE
                problem = f"{each.topic} is silent for {seconds:.1f} s, from {begins[longest]:.1f} s"
                yield Finding(level, SENSORS[each.read_as], "gap", problem, "check its driver, and the recorder's load")


def _other_clocks(topics: list[Topic]) -> Iterator[Finding]:
    """The sensors' own clocks are the diagnosis's matter."""
    stamped = [(each, each.clock_offset_s) for each in topics if each.clock_offset_s is not None]
    if of_sensors := [offset for each, offset in stamped if each.read_as in SENSORS]:
        for each, offset in stamped:
            apart = min((offset - other for other in of_sensors), key=abs)
            if each.messages > LEAST_STAMPS and abs(apart) > OTHER_CLOCK:
                problem = (
                    f"{each.topic}'s stamps are {abs(apart):.1f} s {'ahead of' if apart > 0 else 'behind'} the sensors'"
                )
                level = Level.WARNING if each.read_as else Level.NOTE
                yield Finding(level, "", "clock", problem, "stamp all topics by one clock")
