"""Random road users for a SUMO network: varied drivers, cyclists and walkers, and what holds them up."""

from xml.etree.ElementTree import Element

import numpy as np
import sumolib
from numpy.random import Generator

from drive_stack.core.traffic import AgentClass
from drive_stack.datasets.sumo_networks import Network, add

DRIVERS, CYCLISTS, WALKERS = 40, 4, 6  # types of each in one world


class Demand:
    """A SUMO additional file. `bodies` has the class, length and width of each type in it."""

    def __init__(self, random: Generator, duration: float) -> None:
        self.random, self.duration = random, duration
        self.file = Element("additional")
        self.bodies: dict[str, tuple[AgentClass, float, float]] = {}
        self._count = 0
        for index in range(DRIVERS):
            self._driver(f"driver{index}")
        for index in range(CYCLISTS):
            self._type(f"cyclist{index}", AgentClass.CYCLIST, 1.8, 0.65, vClass="bicycle",
                       desiredMaxSpeed=random.uniform(3, 8))  # fmt: skip
        for index in range(WALKERS):
            self._type(f"walker{index}", AgentClass.PEDESTRIAN, 0.5, 0.55, vClass="pedestrian",
                       desiredMaxSpeed=random.uniform(0.8, 1.9))  # fmt: skip

    def fill_town(self, network: Network, net: sumolib.net.Net) -> None:
        random = self.random
        streets = [edge for edge in net.getEdges(withInternal=False) if edge.getLength() > 35]
        flow = random.uniform(0.025, 0.1)  # vehicles a second in each lane
        for first, last, lanes in network.through:
            for depart in self._departures(flow * lanes):
                goal = last if random.random() < 0.55 else random.choice(network.through)[1]
                kind = f"cyclist{random.integers(CYCLISTS)}" if random.random() < 0.05 else self._any_driver()
                trip = self._trip(kind, depart, first, goal)
                if random.random() < 0.07:  # a delivery, or a breakdown
                    self._stop(trip, net.getEdge(random.choice([first, goal])))
        for depart in self._departures(random.uniform(0.02, 0.2)):
            start = streets[random.integers(len(streets))]
            onward = [edge for edge in start.getToNode().getOutgoing() if edge in streets] or [start]
            walker = add(self.file, "person", id=self._name(), type=f"walker{random.integers(WALKERS)}",
                         depart=depart, departPos=-random.uniform(5, 30))  # fmt: skip
            add(walker, "walk", from_=start.getID(), to=onward[random.integers(len(onward))].getID(), arrivalPos=25)

    def fill_motorway(self, network: Network, net: sumolib.net.Net) -> None:
        random = self.random
        (first, last, lanes), (on_ramp, off_ramp, _) = network.through
        jammed = random.random() < 0.45
        flow = random.uniform(0.35, 0.6) if jammed else random.uniform(0.08, 0.5)
        for start, rate in ((first, flow * lanes), (on_ramp, flow / 2)):
            for depart in self._departures(rate):
                self._trip(self._any_driver(), depart, start, off_ramp if random.random() < 0.1 else last)
        if jammed:  # a limit that keeps changing on the last stretch sends stop-and-go waves upstream
            for lane in net.getEdge(last).getLanes():
                sign = add(self.file, "variableSpeedSign", id=self._name(), lanes=lane.getID())
                for time in np.cumsum(random.uniform(6, 20, int(self.duration / 6))):
                    add(sign, "step", time=round(time), speed=random.choice([0.5, 2, 4, 7, 11, 16]))

    def _driver(self, name: str) -> None:
        random = self.random
        heavy = random.random() < 0.08
        length = random.uniform(6.5, 16) if heavy else random.uniform(3.6, 5.6)
        self._type(
            name, AgentClass.VEHICLE, length, random.uniform(2.2, 2.6) if heavy else random.uniform(1.6, 2.1),
            carFollowModel=random.choice(["IDM", "EIDM", "Krauss"], p=[0.55, 0.25, 0.2]),
            accel=random.uniform(0.7, 1.4) if heavy else random.uniform(1.0, 2.8), decel=random.uniform(1.2, 3.5),
            tau=random.uniform(0.7, 1.7), minGap=random.uniform(1.2, 3.5), sigma=random.uniform(0, 0.5),
            speedFactor="normc(1,0.14,0.6,1.4)", startupDelay=random.uniform(0, 0.8), impatience=random.random(),
            lcKeepRight=random.uniform(0, 0.5), lcSpeedGain=random.uniform(0.1, 1.5),
            lcAssertive=random.uniform(1, 2.5),
        )  # fmt: skip

    def _type(self, name: str, kind: AgentClass, length: float, width: float, **behaviour: object) -> None:
        self.bodies[name] = kind, length, width
        add(self.file, "vType", id=name, length=length, width=width, **behaviour)

    def _trip(self, kind: str, depart: float, start: str, goal: str) -> Element:
        return add(self.file, "trip", id=self._name(), type=kind, depart=depart, from_=start, to=goal,
                   departLane="free", departSpeed="avg")  # fmt: skip

    def _stop(self, trip: Element, edge: sumolib.net.edge.Edge) -> None:
        lane = next(lane for lane in edge.getLanes() if lane.allows("passenger"))
        place = self.random.uniform(0.6, 0.9) * lane.getLength()
        add(trip, "stop", lane=lane.getID(), endPos=place, duration=round(self.random.uniform(2, 60)))

    def _departures(self, rate: float) -> list[float]:
        return sorted(self.random.uniform(0, self.duration, self.random.poisson(rate * self.duration)).round(1))

    def _any_driver(self) -> str:
        return f"driver{self.random.integers(DRIVERS)}"

    def _name(self) -> int:
        self._count += 1
        return self._count
