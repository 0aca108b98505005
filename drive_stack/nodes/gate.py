"""The `gate` node. It loads neither torch nor numba."""

from typing import Any

from rclpy.duration import Duration
from std_msgs.msg import Bool
from std_srvs.srv import SetBool

from drive_stack.control.gate import PERIOD, Gate
from drive_stack.core.state import Health
from drive_stack.messages.driving import command_message, read_command, read_plan
from drive_stack.messages.state import read_health, read_motion
from drive_stack.nodes import topics
from drive_stack.nodes.base import ComponentNode, new
from drive_stack.nodes.inputs import subscribe_sensors, subscribe_steering

LAST_COMMAND_WAIT = 0.5  # s to wait, on the way out, for the vehicle to acknowledge the stop


class GateNode(ComponentNode):
    def __init__(self) -> None:
        super().__init__("gate")
        self.reset()
        self._commands, self._engaged = self.publisher(topics.COMMAND), self.publisher(topics.ENGAGED)
        self._announced: bool | None = None
        self.subscribe(topics.PLANNED_COMMAND, self._on_command)
        self.subscribe(topics.TRAJECTORY, lambda message: self._gate.observe_plan(read_plan(message)))
        self.subscribe(topics.LOCAL_ODOMETRY, lambda message: self._gate.observe_motion(read_motion(message)))
        self.subscribe(topics.HEALTH, lambda message: self._gate.observe_health(read_health(message)))
        subscribe_sensors(self, lambda sample: self._gate.observe_wheel(sample), topics.WHEEL)
        subscribe_steering(self, lambda sample: self._gate.observe_steering(sample))
        self.create_service(SetBool, topics.ENGAGE_SERVICE, self._on_engage)
        self.wall_timer(PERIOD, self._watch)

    def reset(self) -> None:
        self._gate = Gate(self.parameters.vehicle, self.parameters.gate)

    def health(self) -> Health:
        now, gate = self.now(), self._gate
        if gate.engaged:
            return Health(now, True, "engaged")
        obstacle = gate.obstacle_to_driving(now)
        outlook = f"cannot engage: {obstacle}" if obstacle else "ready to engage"
        cause = f" because {gate.reason}" if gate.reason else ""
        return Health(now, not obstacle, f"disengaged{cause}; {outlook}", {"cause": gate.reason})

    def close(self) -> None:
        self._gate.disengage("the gate is shutting down")
        self._send()
        self._commands.wait_for_all_acked(Duration(seconds=LAST_COMMAND_WAIT))

    def _on_command(self, message: Any) -> None:
        """While engaged, a command goes through as it arrives and does not wait for the timer."""
        self._gate.observe_command(read_command(message))
        if self._gate.engaged:
            self._send()

    def _watch(self) -> None:
        self._gate.check(self.now())
        if not self._gate.engaged:
            self._send()

    def _on_engage(self, request: Any, response: Any) -> Any:
        if request.data:
            refusal = self._gate.engage(self.now())
            response.success, response.message = not refusal, refusal or "engaged"
        else:
            self._gate.disengage("it was asked to")
            response.success, response.message = True, "disengaged"
        self._send()
        return response

    def _send(self) -> None:
        self._commands.publish(command_message(new, self._gate.output(self.now()), self.parameters.frames.base))
        if self._gate.engaged != self._announced:
            self._announced = self._gate.engaged
            self.report()
            self._engaged.publish(Bool(data=self._gate.engaged))
