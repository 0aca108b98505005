"""The `simulator` node: a scenario's car and traffic on the live topics. It engages the gate, and judges the drive."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from std_srvs.srv import SetBool

from drive_stack.configuration import Parameters
from drive_stack.core.declaration import parameter
from drive_stack.core.sensors import ImuSample
from drive_stack.core.state import Estimate
from drive_stack.core.traffic import Tracks
from drive_stack.fleet.results import REPORT, Summary, write_result
from drive_stack.messages import sensors
from drive_stack.messages.driving import read_command, read_plan
from drive_stack.messages.traffic import read_forecasts
from drive_stack.nodes import topics
from drive_stack.nodes.base import new
from drive_stack.nodes.inputs import OdometryPairs
from drive_stack.nodes.latency import Stopwatch
from drive_stack.nodes.pace import Pace
from drive_stack.nodes.stand_in import StandInNode, StandInParameters
from drive_stack.reports.drive import write_drive
from drive_stack.simulation.published import messages
from drive_stack.simulation.recording import Recorder
from drive_stack.simulation.scenario import load_scenario
from drive_stack.simulation.world import STEP, Reading, World

OUTPUTS = (topics.IMU, topics.FIX, topics.WHEEL, topics.JOINTS, topics.TRACKS, topics.SIGNALS, topics.INITIAL_POSE)
ENGAGE_RETRY = 0.05  # s
PROGRESS_PERIOD = 10.0  # s


@dataclass(frozen=True)
class SimulatorParameters(StandInParameters, Parameters):
    scenario: str = parameter(
        "town", "A shipped scenario's name, a scenario YAML, a CommonRoad file or a SUMO configuration"
    )
    output: str = parameter("out", "The results go in a folder of the scenario's name below this one")
    seed: int = parameter(0, "Of the sensors' noise", ge=0)


class SimulatorNode(StandInNode):
    def __init__(self) -> None:
        super().__init__("simulator")
        self._settings = settings = self.declare(SimulatorParameters())
        self._scenario = load_scenario(settings.scenario)
        self._world = World(self._scenario, settings.vehicle, settings.seed, settings.frames.base)
        self._recorder, self._stopwatch, self._pace = Recorder(self._world), Stopwatch(), Pace()
        self._engaged = self._was_engaged = False
        self._refusal, self._next_request, self._next_progress = "", 0.0, PROGRESS_PERIOD
        self._uncommanded: deque[tuple[float, float]] = deque()  # a plan's stamp, and the time when it arrived

        self._outputs = {topic.name: self.publisher(topic) for topic in OUTPUTS}
        self.publisher(topics.TF_STATIC).publish(sensors.transforms_message(new, self._world.mounts, 0.0))
        self._engage = self.create_client(SetBool, topics.ENGAGE_SERVICE)
        self.subscribe(topics.COMMAND, self._on_command)
        self.subscribe(topics.ENGAGED, self._on_engaged)
        self.subscribe(topics.FORECASTS, self._on_forecasts)
        self.subscribe(topics.TRAJECTORY, self._on_plan)
        OdometryPairs(self, self._on_estimate)
        self.wait_for(settings.wait_for)
        self.wall_timer(STEP / settings.rate, self._step)

    def _step(self) -> None:
        let_go = self._was_engaged and not self._engaged
        if not self.may_start() or (not let_go and self._pace.holds(self._world.now)):
            return
        self._pace.advance(STEP)
        arrived = self._world.step()
        self.publish_clock(self._world.now)
        for value in arrived:
            self._send(value)
        if not self._was_engaged and self._world.time >= self._next_request:
            self._next_request = self._world.time + ENGAGE_RETRY
            self._engage.call_async(SetBool.Request(data=True)).add_done_callback(self._on_engage_reply)
        refusal = self._detail("gate", "cause") if self._was_engaged else self._refusal
        self._recorder.step(self._engaged, refusal, self._detail("planner", "stopping_for"))
        if self._recorder.finished:
            self._finish()
        elif self._world.time >= self._next_progress:
            self.get_logger().info(f"{self._next_progress:.0f} s driven")
            self._next_progress += PROGRESS_PERIOD

    def _detail(self, node: str, name: str) -> str:
        return str(self.statuses[node].details.get(name, "")) if node in self.statuses else ""

    def _send(self, value: Reading) -> None:
        for name, message in messages(new, value, self._settings.frames):
            if isinstance(value, ImuSample | Tracks):
                self._stopwatch.sent("imu" if isinstance(value, ImuSample) else "tracks", value.stamp)
            self._outputs[name].publish(message)

    def _on_engage_reply(self, reply: Any) -> None:
        self._refusal = "" if reply.result().success else reply.result().message
        self._was_engaged |= reply.result().success

    def _on_engaged(self, message: Any) -> None:
        self._engaged = message.data

    def _on_estimate(self, estimate: Estimate) -> None:
        self._stopwatch.answered("imu", estimate.local.stamp, "odometry")
        self._pace.heard("odometry", estimate.local.stamp)
        self._recorder.add(estimate)

    def _on_forecasts(self, message: Any) -> None:
        forecasts = read_forecasts(message)
        self._stopwatch.answered("tracks", forecasts.stamp, "forecasts")
        self._recorder.add(forecasts)

    def _on_plan(self, message: Any) -> None:
        plan = read_plan(message)
        self._stopwatch.answered("tracks", plan.stamp, "plan")
        self._pace.heard("plan", plan.stamp)
        self._recorder.add(plan)
        if self._engaged:
            self._uncommanded.append((plan.stamp, self._world.now))

    def _on_command(self, message: Any) -> None:
        command = read_command(message)
        self._pace.heard("command", command.stamp)
        # The first command that is certain to follow from a plan, so this latency is an upper bound.
        while self._uncommanded and command.stamp > self._uncommanded[0][1] + STEP / 2:
            self._stopwatch.answered("tracks", self._uncommanded.popleft()[0], "command")
        if self._was_engaged:  # until then the car is in its driver's hands, and keeps its speed
            self._world.command(command)
        self._recorder.add(command)

    def _finish(self) -> None:
        drive = self._recorder.result(self._stopwatch.latencies)
        folder, pace = Path(self._settings.output, self._scenario.name), round(self._pace.ratio(), 2)

        def write(_: Path, scratch: Path) -> Summary:
            write_drive(drive, scratch)
            return {**drive.summary(), "real_time_factor": pace}

        summary = write_result(write, Path(self._settings.scenario), folder)
        figures = {
            name: value for name, value in summary.items() if not name.endswith("_ms") and value not in ("", None)
        }
        lines = [f"{name:24}{value}" for name, value in figures.items()]
        lines.append(f"{'latency, ms':24}{'median':>8}{'99 %':>8}{'worst':>8}")
        for name, times in drive.latency_figures().items():
            lines.append(f"{name.replace('_', ' '):24}" + "".join(f"{time:8.1f}" for time in times))
        lines += [f"report: {(folder / REPORT).resolve()}", "FAILED" if summary["failure"] else "PASSED"]
        print(*lines, sep="\n", flush=True)
        self.exit_status = 1 if summary["failure"] else 0
