"""The `smoother` node: smooths what a replay or a vehicle has sent, on a service call or once the sensors fall silent.

Given a `bag`, it reads that itself, as `drive-stack smooth` does, so that nothing is lost or waited for.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_srvs.srv import Trigger

from drive_stack.configuration import Parameters, load_parameters
from drive_stack.core.declaration import parameter, require
from drive_stack.core.errors import USER_ERRORS, describe
from drive_stack.core.frames import FrameTree
from drive_stack.core.sensor_log import SensorLog
from drive_stack.core.sensors import Measurement
from drive_stack.core.state import Health
from drive_stack.fleet.results import result_folder, write_result
from drive_stack.messages.sensors import read_initial_pose
from drive_stack.nodes import topics
from drive_stack.nodes.base import StackNode, new
from drive_stack.nodes.inputs import SENSORS, subscribe_mounts, subscribe_sensors
from drive_stack.offline.collector import Collector
from drive_stack.offline.diagnosis.series import bulk
from drive_stack.offline.drives import Drive, checked_drive
from drive_stack.offline.smooth import Smoothing, smooth, smooth_drive
from drive_stack.offline.smoothed_bag import PATH, path_message
from drive_stack.reports.smoothing import write_smoothing

SERVICE = "smoother/run"
SMOOTHED_PATH = topics.Topic(PATH, topics.PATH.kind, topics.LATCHED, topics.LATCHED)
DEEP = QoSProfile(depth=4000, reliability=ReliabilityPolicy.BEST_EFFORT)  # holds what comes while the node smooths
WATCH_PERIOD = 0.25  # s


@dataclass(frozen=True)
class SmootherParameters(Parameters):
    params: str = parameter("", "Parameter files as for `drive-stack smooth`, separated by commas")
    bag: str = parameter("", "A recording to smooth at once; without one, the node listens")
    output: str = parameter("out", "Where to write the results, in a folder for each drive")
    method: Literal["rts", "two-filter", "batch"] = parameter("rts", "The solver")
    write_report: bool = parameter(True, "Write report.html")
    silence: float = parameter(3.0, "Wall time without a message after which a replay has ended", "s", ge=0.5)
    stay: bool = parameter(False, "With a bag, keep running and publishing the path")


class SmootherNode(StackNode):
    def __init__(self) -> None:
        super().__init__("smoother")
        files = [
            Path(name).expanduser() for name in str(self.get_parameter_or("params").value or "").split(",") if name
        ]
        loaded = load_parameters(files, namespace=self.get_namespace())
        self.parameters = self.declare(SmootherParameters(**vars(loaded)))
        require(self.parameters.vehicle, "vehicle", "wheelbase")
        self._output = Path(self.parameters.output).expanduser()
        self._path = self.publisher(SMOOTHED_PATH)
        self._outcome = True, ""
        self._collector, self._frames = Collector(), FrameTree(self.parameters.frames)
        self._heard: float | None = None  # when the newest message came, if it is not yet smoothed
        self._smoothed = 0  # measurements of the present drive that the last run had
        if self.parameters.bag:
            self._smooth_bag(Path(self.parameters.bag).expanduser())
            return
        subscribe_mounts(self, self._frames)
        subscribe_sensors(self, self._add, *(topic._replace(reader=DEEP) for topic in SENSORS))
        self.subscribe(topics.INITIAL_POSE, lambda message: self._add(read_initial_pose(message)))
        self.create_service(Trigger, SERVICE, self._on_run)
        self.wall_timer(WATCH_PERIOD, self._watch)

    def health(self) -> Health:
        if self._heard is not None:
            return Health(self.now(), True, f"listening: {len(self._collector.log)} measurements")
        fit, said = self._outcome
        return Health(self.now(), fit, said or f"waiting for {topics.FIX.name} or {topics.WHEEL.name}")

    def _add(self, measurement: Measurement) -> None:
        if (ended := self._collector.add(measurement)) and len(ended) > self._smoothed:
            self._smooth_log(ended)
        self._smoothed = 0 if ended else self._smoothed
        self._heard = time.monotonic()

    def _watch(self) -> None:
        if self._heard is not None and time.monotonic() - self._heard > self.parameters.silence:
            self._smooth_log(self._collector.log)

    def _on_run(self, _: Any, response: Any) -> Any:
        self._smooth_log(self._collector.log)
        response.success, response.message = self._outcome
        return response

    def _smooth_bag(self, bag: Path) -> None:
        folder = result_folder(bag, self._output)
        self._outcome = True, self._write(lambda: smooth(bag, self.parameters, self.parameters.method), bag, folder)
        self.report()
        self.exit_status = None if self.parameters.stay else 0

    def _smooth_log(self, log: SensorLog) -> None:
        """A drive that cannot be smoothed is reported, and the node goes on listening."""

        def smoothed() -> Smoothing:
            drive = checked_drive(Drive(log, self._frames), self.parameters, "what was heard", finds_mount=True)
            return smooth_drive(drive, self.parameters, self.parameters.method)

        folder = self._output / _name(log)
        try:
            self._outcome = True, self._write(smoothed, Path(SERVICE), folder)  # no file was read
        except USER_ERRORS as error:
            self._outcome = False, describe(error)
        self._heard, self._smoothed = None, len(log)
        self.report()

    def _write(self, smoothed: Callable[[], Smoothing], source: Path, folder: Path) -> str:
        """Write the files of `smooth`, publish the path, and say what became of it."""
        self.get_logger().info("smoothing (a first time compiles for up to a minute)")
        result = smoothed()
        summary = write_result(
            lambda _, scratch: write_smoothing(result, scratch, folder.name, self.parameters.write_report),
            source,
            folder,
        )
        self._path.publish(path_message(new, result))
        return "; ".join(filter(None, [f"smoothed {summary['duration_s']:.1f} s into {folder}", summary["warning"]]))


def _name(log: SensorLog) -> str:
    """By the drive's first stamp, so that a longer run of it replaces a shorter, and another drive replaces neither."""
    stamps = log.gnss.stamp if len(log.gnss) > len(log.wheel) else log.wheel.stamp
    return f"drive_{np.min(stamps[bulk(stamps)], initial=np.inf):.0f}"
