"""A scenario, from a YAML file, from CommonRoad or from a SUMO configuration."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from drive_stack.configuration import Parameters
from drive_stack.core.documents import read_document
from drive_stack.core.errors import InputError
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.goal import Goal
from drive_stack.core.parameter_files import updated
from drive_stack.core.planar import Pose
from drive_stack.core.traffic import Colour
from drive_stack.datasets.agents import Agent, Cycle
from drive_stack.datasets.map_files import read_map
from drive_stack.maps.lane_map import LaneMap
from drive_stack.maps.lanelet2_points import PROJECTOR_INFO
from drive_stack.maps.xml_file import read_xml
from drive_stack.simulation.scenario_file import Cue, Outage, Place, ScenarioFile
from drive_stack.simulation.scripts import scripted_agent
from drive_stack.simulation.sumo_trip import SUMO_STEP, Trip, read_trip

SHIPPED = Path(__file__).parent / "scenarios"
SCRIPT_INTERVAL = 0.05  # s
LATITUDE, LONGITUDE = 48.0, 11.0  # where a map that does not say is put, so that there can be GNSS
VEHICLE = {  # CommonRoad's vehicle 2, whose centre of mass is the centre of its body
    "vehicle.length": 4.508,
    "vehicle.width": 1.61,
    "vehicle.wheelbase": 2.579,
    "vehicle.rear_overhang": 0.831,
    "vehicle.steering_ratio": 15.0,
    "vehicle.max_steering_angle": 1.066,
    "vehicle.max_steering_rate": 0.4,
    "vehicle.max_speed": 36.0,
    "vehicle.max_acceleration": 4.0,
}
SIGHT = {"planner.use_oncoming_lane": True}  # the simulated tracker sees through whatever is to be passed


@dataclass(frozen=True, eq=False)
class Scenario:
    name: str
    lane_map: LaneMap
    goal: Goal
    parameters: dict[str, object]  # dotted defaults for the stack, which say nothing of the truth
    start: Pose  # of the body's centre at time 0
    speed: float  # m/s at time 0
    time_limit: float  # s
    interval: float  # s between the agents' boxes, and between the moments at which the drive is judged
    agents: tuple[Agent, ...] = ()
    cues: dict[int, Cue] = field(default_factory=dict)  # what agents wait for, by their place in `agents`
    outages: tuple[Outage, ...] = ()
    lights: dict[str, Cycle] = field(default_factory=dict)
    light_cues: dict[str, Cue] = field(default_factory=dict)  # what their cycles wait for
    trip: Trip | None = None  # then SUMO runs the traffic and the lights, and says how the car starts

    @property
    def plane(self) -> MapPlane:
        return self.lane_map.plane or MapPlane.about(LATITUDE, LONGITUDE)


def load_scenario(name_or_path: str | Path) -> Scenario:
    """A shipped scenario by its name, a scenario YAML, a CommonRoad XML file or a SUMO configuration."""
    path = _find(Path(), name_or_path, ".yaml")
    return {".xml": _from_commonroad, ".sumocfg": _from_sumo}.get(path.suffix.lower(), _from_yaml)(path)


def _find(folder: Path, name: str | Path, suffix: str) -> Path:
    shipped = {file.stem: file for file in sorted(SHIPPED.glob(f"*{suffix}"))}
    if (folder / name).is_file():
        return folder / name
    if str(name) not in shipped:
        raise InputError(f"{folder / name}: no such file, and not one of those shipped ({', '.join(shipped)})")
    return shipped[str(name)]


def _placed(lane_map: LaneMap, file: Path) -> tuple[LaneMap, dict[str, object]]:
    """The map with a place on Earth, and the parameters that give the stack the same one."""
    parameters: dict[str, object] = {**VEHICLE, **SIGHT, "map.file": str(file.resolve())}
    if lane_map.plane:
        return lane_map, parameters
    origin = {"map.origin.latitude": LATITUDE, "map.origin.longitude": LONGITUDE}
    return replace(lane_map, plane=MapPlane.about(LATITUDE, LONGITUDE)), parameters | origin


def _from_yaml(path: Path) -> Scenario:
    file = read_document(ScenarioFile, path)
    updated(Parameters(), file.parameters, path)  # for its errors, which then name this file
    if any(name.startswith("map.") for name in file.parameters):
        raise InputError(f"{path}: parameters cannot set map.*; give the map's origin in a {PROJECTOR_INFO} beside it")
    map_file = _find(path.parent, file.map, ".osm")
    lane_map, parameters = _placed(read_map(map_file), map_file)
    agents = []
    for name, script in file.agents.items():
        try:
            agents.append(scripted_agent(name, script, lane_map, SCRIPT_INTERVAL, file.time_limit))
        except InputError as error:
            raise InputError(f"{path}: agents.{name}: {error}") from error
    programmes = {str(name): programme for name, programme in file.lights.items()}
    if unknown := sorted(programmes.keys() - lane_map.lights):
        raise InputError(
            f"{path}: the map has no light {unknown[0]}; it has {', '.join(sorted(lane_map.lights)) or 'none'}"
        )
    return Scenario(
        path.stem,
        lane_map,
        Goal.stop_at(file.goal.pose) if isinstance(file.goal, Place) else file.goal,
        parameters | file.parameters,
        file.start.pose,
        file.start.speed,
        file.time_limit,
        SCRIPT_INTERVAL,
        tuple(agents),
        {place: script.when for place, script in enumerate(file.agents.values()) if script.when},
        file.gnss_outages,
        {
            name: Cycle(tuple((Colour.named(colour), duration) for colour, duration in programme.phases))
            for name, programme in programmes.items()
        },
        {name: programme.when for name, programme in programmes.items() if programme.when},
    )


def _from_commonroad(path: Path) -> Scenario:
    from drive_stack.datasets import commonroad, commonroad_rules

    content, problems = commonroad.open_file(read_xml(path), path)
    if not problems:
        raise InputError(f"{path} has no planning problem, so there is no start and no goal")
    start, goal = problems[0].initial_state, commonroad.goal(problems[0], content.dt)
    if start.velocity < 0:
        raise InputError(f"{path} starts in reverse, and the simulated car only drives forward")
    lane_map, parameters = _placed(commonroad.lane_map(content, None), path)
    return Scenario(
        path.stem,
        lane_map,
        goal,
        parameters,
        Pose(*map(float, (*start.position[:2], start.orientation))),
        float(start.velocity),
        max(target.time[1] for target in goal.targets if target.time),
        content.dt,
        tuple(commonroad.agents(content, start.time_step)),
        lights=commonroad_rules.cycles(content, start.time_step),
    )


def _from_sumo(path: Path) -> Scenario:
    trip = read_trip(path)
    lane_map, parameters = _placed(trip.lane_map, trip.network)
    return Scenario(path.stem, lane_map, trip.goal, parameters, Pose(), 0.0, trip.time_limit, SUMO_STEP, trip=trip)
