"""Every parameter of the stack. The nodes and the command line load the same files into the same object."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from drive_stack.control.parameters import GateParameters
from drive_stack.core.declaration import UNSET, parameter
from drive_stack.core.excerpt import Excerpt
from drive_stack.core.frames import FrameNames
from drive_stack.core.parameter_files import read_parameter_file, updated
from drive_stack.core.vehicle import Vehicle
from drive_stack.core.wiring import Wiring
from drive_stack.estimation.parameters import (
    EstimatorParameters,
    GnssParameters,
    ImuParameters,
    SteeringParameters,
    WheelParameters,
)
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.prediction.parameters import PredictorParameters

NODES = ("estimator", "predictor", "planner", "gate")


@dataclass(frozen=True)
class Origin:
    latitude: float = parameter(UNSET, "Of the map frame's origin, unless the map file says", "°", ge=-90, le=90)
    longitude: float = parameter(UNSET, "Of the map frame's origin, unless the map file says", "°", ge=-180, le=180)
    altitude: float = parameter(0.0, "Of the map frame's origin above the ellipsoid", "m")


@dataclass(frozen=True)
class MapParameters:
    file: str = parameter("", "A Lanelet2 (.osm) or CommonRoad (.xml) map")
    origin: Origin = field(default_factory=Origin)


@dataclass(frozen=True)
class PublishedEdges:
    map_to_odom: bool = parameter(True, "The estimator publishes this TF edge")
    odom_to_base: bool = parameter(True, "The estimator publishes this TF edge")


@dataclass(frozen=True)
class Parameters:
    vehicle: Vehicle = field(default_factory=Vehicle)
    frames: FrameNames = field(default_factory=FrameNames)
    tf: PublishedEdges = field(default_factory=PublishedEdges)
    map: MapParameters = field(default_factory=MapParameters)
    imu: ImuParameters = field(default_factory=ImuParameters)
    gnss: GnssParameters = field(default_factory=GnssParameters)
    wheel: WheelParameters = field(default_factory=WheelParameters)
    steering: SteeringParameters = field(default_factory=SteeringParameters)
    wiring: Wiring = field(default_factory=Wiring)
    excerpt: Excerpt = field(default_factory=Excerpt)
    estimator: EstimatorParameters = field(default_factory=EstimatorParameters)
    predictor: PredictorParameters = field(default_factory=PredictorParameters)
    planner: PlannerParameters = field(default_factory=PlannerParameters)
    gate: GateParameters = field(default_factory=GateParameters)
    goal: str = parameter("", "A YAML file with the goal to start with")
    use_sim_time: bool = parameter(False, "The nodes take their time from /clock")

    def picked_topics(self) -> dict[str, str]:
        """The topic of a bag that each input is read from; "" where it is to be found."""
        sensors = {"imu/data": self.imu.topic, "gnss/fix": self.gnss.topic, "wheel/odometry": self.wheel.topic}
        return {**sensors, "joint_states": self.steering.topic}


def load_parameters(
    files: Sequence[Path] = (),
    *,
    defaults: Mapping[str, object] | None = None,
    overrides: Mapping[str, object] | None = None,
    namespace: str | None = None,
) -> Parameters:
    """The declared defaults, then `defaults`, each file in turn, and `overrides`. Names are dotted."""
    parameters = updated(Parameters(), defaults or {}, "defaults")
    for file in files:
        parameters = updated(parameters, read_parameter_file(file, NODES, namespace), file)
    return updated(parameters, overrides or {}, "arguments")
