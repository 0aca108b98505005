"""The gate's parameters."""

from dataclasses import dataclass

from drive_stack.core.declaration import parameter


@dataclass(frozen=True)
class GateParameters:
    command_timeout: float = parameter(0.2, "Greatest age of the planner's command", "s", gt=0, le=1)
    odometry_timeout: float = parameter(0.2, "Greatest age of the estimator's odometry", "s", gt=0, le=1)
    health_timeout: float = parameter(0.5, "Greatest age of the estimator's health report", "s", gt=0, le=2)
    perception_timeout: float = parameter(0.5, "Greatest age of the frame behind the newest plan", "s", gt=0, le=2)
    stop_deceleration: float = parameter(3.5, "Braking after a fault, unless the plan needs more", "m/s²", ge=1, le=12)
    simulated: bool = parameter(False, "The vehicle is the simulator's; `scenario:=` sets this")
