"""Traffic that reacts: SUMO in this process, with the car as one of its vehicles.

SUMO places a vehicle by the middle of its front bumper, with an angle in degrees clockwise from north. A process holds
one simulation, so a new one ends the one before.
"""

import contextlib
import io
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from drive_stack.core.errors import InputError
from drive_stack.core.planar import Pose
from drive_stack.core.traffic import AgentClass, Colour
from drive_stack.core.vehicle import Vehicle
from drive_stack.datasets.agents import ROUNDING, WIDTH, Agent
from drive_stack.maps.routing import Router
from drive_stack.simulation.scenario import Scenario
from drive_stack.simulation.sumo_trip import EGO, SUMO_STEP, Trip
from drive_stack.simulation.traffic import Snapshot

with contextlib.redirect_stdout(io.StringIO()):  # it warns of pyarrow, which matters only to its Parquet outputs
    import libsumo

WARM_UP, LONGEST_WAIT = 60.0, 86400.0  # s in which the roads fill; s within which the car must set off
REACH = 120.0  # m about the car within which others are kept
LANE_CHANGE_TIME = 3.0  # s; by SUMO's default a vehicle jumps to the next lane
ON_ROUTE, ANYWHERE = 1, 0  # where moveToXY may put the car
OFF_ROUTE = 4.0  # m between the car and its place in SUMO
# A light that is off, or lets a car turn after a stop, is as good as unknown.
COLOURS = dict.fromkeys("ru", Colour.RED) | dict.fromkeys("yY", Colour.AMBER) | dict.fromkeys("gG", Colour.GREEN)
CYCLES = {"bicycle", "motorcycle", "moped", "scooter"}


class Frame(NamedTuple):
    snapshot: Snapshot
    states: dict[str, str]  # of each controller of lights, a letter for each link


class SumoTraffic:
    """SUMO sends the car off when there is room, and drives it through the lead-in to `start` and `speed`."""

    def __init__(self, scenario: Scenario, vehicle: Vehicle, seed: int, lead_in: float) -> None:
        assert scenario.trip
        self.agents: list[Agent] = []
        self._trip, self._vehicle, self._router = scenario.trip, vehicle, Router(scenario.lane_map)
        self._known: dict[tuple[bool, str], tuple[int, float, float]] = {}  # the place in `agents`, length and width
        self._frames: dict[int, Frame] = {}
        self._routed = False
        with self._explained():
            self._open(self._trip, seed)
            self._send_off(self._trip)
            for step in range(-round(lead_in / SUMO_STEP), 1):
                self._step(step, libsumo.vehicle.getPosition(EGO))
        self.start, self.speed = _centre(libsumo.vehicle, EGO, vehicle.length), libsumo.vehicle.getSpeed(EGO)

    def follow(self, time: float, car: Pose) -> None:
        step = _step_at(time)
        if step in self._frames:
            return
        front = car.compose(Pose(self._vehicle.length / 2))
        astray = (
            math.dist(libsumo.vehicle.getPosition(EGO), front[:2]) > OFF_ROUTE + self._vehicle.max_speed * SUMO_STEP
        )
        self._routed = not astray and (self._routed or self._tell_route(car))
        angle, where = 90 - math.degrees(car.yaw), ON_ROUTE if self._routed else ANYWHERE
        libsumo.vehicle.moveToXY(EGO, "", -1, front.x, front.y, angle % 360, where)
        self._frames.clear()
        with self._explained():  # SUMO reads its demand as it goes
            self._step(step, car[:2])

    def at(self, time: float) -> Snapshot:
        return self._frames[_step_at(time)].snapshot

    def colour(self, light: str, time: float) -> Colour:
        controller, _, link = light.rpartition(":")
        state = self._frames[_step_at(time)].states.get(controller, "")
        return COLOURS.get(state[int(link) : int(link) + 1], Colour.UNKNOWN)

    def close(self) -> None:
        libsumo.close()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (libsumo.TraCIException, libsumo.FatalTraCIError) as error:
            raise InputError(f"{self._trip.configuration}: SUMO: {' '.join(str(error).split())}") from error

    def _open(self, trip: Trip, seed: int) -> None:
        options = [f"--step-length={SUMO_STEP}", f"--seed={seed % 2**31}", "--random=false", "--step-method.ballistic"]
        options += ["--collision.action=none", "--xml-validation=never", "--no-step-log", "--no-warnings"]
        options += ["--verbose=false", "--duration-log.disable", "--output-prefix=drive-stack-"]
        if trip.options.isdisjoint({"lateral-resolution", "lanechange.duration"}):
            options.append(f"--lanechange.duration={LANE_CHANGE_TIME}")
        libsumo.start(["sumo", "-c", str(trip.configuration), *options])

    def _send_off(self, trip: Trip) -> None:
        begin = libsumo.simulation.getTime()
        if not trip.in_demand:
            libsumo.simulationStep(begin + WARM_UP)
            libsumo.route.add(EGO, libsumo.simulation.findRoute(trip.first, trip.last).edges)
            libsumo.vehicle.add(EGO, EGO, departLane="best", departSpeed="avg")
        while EGO not in libsumo.simulation.getDepartedIDList():
            if not libsumo.simulation.getMinExpectedNumber() or libsumo.simulation.getTime() > begin + LONGEST_WAIT:
                raise InputError(f"{trip.configuration}: the vehicle {EGO} never set off from the edge {trip.first}")
            libsumo.simulationStep()
        libsumo.vehicle.setLength(EGO, self._vehicle.length)
        libsumo.vehicle.setWidth(EGO, self._vehicle.width)
        libsumo.vehicle.setMaxSpeed(EGO, self._vehicle.max_speed)
        libsumo.vehicle.setSpeedFactor(EGO, 1.0)
        libsumo.vehicle.setLaneChangeMode(EGO, 0)

    def _tell_route(self, car: Pose) -> bool:
        """Give SUMO the way that the stack will find, so that others know where the car turns, as by its indicator."""
        route, names = self._router.route(car, self._trip.goal.targets, 0.0), self._trip.edges
        edges = [names[lane.id] for lane in route.lanes if lane.id < len(names)] if route else []
        if not edges or edges[0] != libsumo.vehicle.getRoadID(EGO):
            return False
        libsumo.vehicle.setRoute(EGO, edges)
        return True

    def _step(self, step: int, car: tuple[float, ...]) -> None:
        libsumo.simulationStep()
        rows = []
        for on_foot, kind in ((False, libsumo.vehicle), (True, libsumo.person)):
            for name in kind.getIDList():
                near = math.dist(kind.getPosition(name), car) < REACH
                if near and not (kind.getVehicle(name) if on_foot else name == EGO):
                    place, length, width = self._known.get((on_foot, name)) or self._meet(on_foot, name)
                    rows.append((place, *_centre(kind, name, length), length, width))
        table, lights = np.array(rows).reshape(-1, WIDTH + 2), libsumo.trafficlight
        states = {name: lights.getRedYellowGreenState(name) for name in lights.getIDList()}
        self._frames[step] = Frame(Snapshot(table[:, 0].astype(int), table[:, 1:]), states)

    def _meet(self, on_foot: bool, name: str) -> tuple[int, float, float]:
        if on_foot:
            kind, body, label = AgentClass.PEDESTRIAN, libsumo.person, f"person {name}"
        else:
            on_cycle = libsumo.vehicle.getVehicleClass(name) in CYCLES
            kind, body, label = AgentClass.CYCLIST if on_cycle else AgentClass.VEHICLE, libsumo.vehicle, name
        self._known[on_foot, name] = len(self.agents), body.getLength(name), body.getWidth(name)
        self.agents.append(Agent(label, kind, np.empty((0, WIDTH + 1))))
        return self._known[on_foot, name]


def _step_at(time: float) -> int:
    return math.floor((time + ROUNDING) / SUMO_STEP)


def _centre(kind: Any, name: str, length: float) -> Pose:
    x, y = kind.getPosition(name)
    return Pose(x, y, math.radians(90 - kind.getAngle(name))).compose(Pose(-length / 2))
