"""Random road networks, described for SUMO's netconvert. Points are complex numbers, x + iy."""

import itertools
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.random import Generator

from drive_stack.core.arrays import Array

JUNCTIONS = {"traffic_light": 0.42, "priority": 0.26, "priority_stop": 0.14, "allway_stop": 0.1, "roundabout": 0.08}
MOTORWAY_PARTS = 5

Cell = tuple[int, int]  # a place in a town's grid


def add(parent: Element, tag: str, **attributes: object) -> Element:
    """A child element. `from_` stands for the attribute `from`."""
    return SubElement(parent, tag, {name.rstrip("_"): str(value) for name, value in attributes.items()})


@dataclass
class Network:
    nodes: Element = field(default_factory=lambda: Element("nodes"))
    edges: Element = field(default_factory=lambda: Element("edges"))
    options: list[str] = field(default_factory=list)  # for netconvert
    through: list[tuple[str, str, int]] = field(default_factory=list)  # first edge, last edge and lanes of each road
    places: dict[str, complex] = field(default_factory=dict)

    def node(self, name: str, place: complex, **attributes: object) -> None:
        self.places[name] = place
        add(self.nodes, "node", id=name, x=place.real, y=place.imag, **attributes)

    def edge(self, start: str, end: str, between: Array | None = None, **attributes: object) -> str:
        points = [self.places[start], *([] if between is None else between), self.places[end]]
        shape = " ".join(f"{point.real:.2f},{point.imag:.2f}" for point in points)
        add(self.edges, "edge", id=f"{start}-{end}", from_=start, to=end, shape=shape, **attributes)
        return f"{start}-{end}"


def town(random: Generator) -> Network:
    """A skewed grid of streets, some one-way, bent or ending at a T, with every kind of junction."""
    network, size = Network(), 5  # the outer ring of the grid holds the streets' ends
    winding = random.random() < 0.25
    blocks = random.uniform(*((130, 240) if winding else (65, 170)), (2, size)).cumsum(axis=1)
    skew = random.normal(0, 18 if winding else random.choice([0.5, 3, 10]), (size, size, 2)) @ [1, 1j]
    grid = blocks[0][:, None] + 1j * blocks[1] + skew
    streets = [[(i, j) for i in range(size)] for j in range(1, size - 1)]
    streets += [[(j, i) for i, j in street] for street in streets]
    streets = [street[:: random.choice([1, -1])] for street in streets]
    for index in random.choice(len(streets), random.integers(3), replace=False):
        streets[index] = streets[index][:-1]
    links = [link for street in streets for link in itertools.pairwise(street)]
    gates: dict[tuple[Cell, Cell], str] = {}
    for cell in sorted({cell for link in links for cell in link}):
        arms = [other for link in links if cell in link for other in link if other != cell]
        gates |= _junction(network, cell, arms, grid, random)
    for street in streets:
        _street(network, [(gates[a, b], gates[b, a]) for a, b in itertools.pairwise(street)], winding, random)
    network.options = [
        *("--crossings.guess", "--crossings.guess.speed-threshold=20", "--no-turnarounds"),
        f"--junctions.limit-turn-speed={random.uniform(2.2, 5.5)}",
        f"--default.junctions.radius={random.uniform(3, 10)}",
        f"--tls.cycle.time={random.integers(35, 70)}",
        "--junctions.internal-link-detail=10",
    ]
    return network


def _junction(
    network: Network, cell: Cell, arms: list[Cell], grid: Array, random: Generator
) -> dict[tuple[Cell, Cell], str]:
    """Add a junction. Returns the node at which each arm joins it."""
    name, centre = f"{cell[0]}{cell[1]}", grid[cell]
    kind = random.choice(list(JUNCTIONS), p=list(JUNCTIONS.values())) if len(arms) > 2 else "priority"
    if kind != "roundabout":
        network.node(name, centre, type=kind)
        return {(cell, arm): name for arm in arms}
    radius = random.uniform(12, 22)
    ring = sorted((np.angle(grid[arm] - centre), f"{name}r{index}", arm) for index, arm in enumerate(arms))
    for angle, node, _ in ring:
        network.node(node, centre + radius * np.exp(1j * angle), type="priority")
    for (angle, node, _), (next_angle, next_node, _) in itertools.pairwise([*ring, ring[0]]):
        arc = angle + np.linspace(0, (next_angle - angle) % (2 * np.pi), 12)[1:-1]
        speed = np.sqrt(2.5 * radius)
        network.edge(node, next_node, centre + radius * np.exp(1j * arc), speed=speed, priority=9, width=4.5)
    return {(cell, arm): node for _, node, arm in ring}


def _street(network: Network, links: list[tuple[str, str]], winding: bool, random: Generator) -> None:
    one_way = random.random() < 0.25
    lanes = int(random.choice([1, 2, 3], p=[0.2, 0.5, 0.3] if one_way else [0.6, 0.33, 0.07]))
    speed = random.uniform(7, 16) + 2 * (lanes - 1)
    style = {
        "numLanes": lanes,
        "speed": speed,
        "priority": lanes,
        "width": random.uniform(3, 3.9),
        "sidewalkWidth": 2.5,
    }
    forward: list[str] = []
    backward: list[str] = []
    for start, end in links:
        chord, share = network.places[end] - network.places[start], np.linspace(0, 1, 30)[1:-1]
        bend = random.normal(0, [0.09, 0.04]) * (winding or random.random() < 0.1)
        swing = np.sin(np.pi * share) * (bend @ np.sin(np.pi * np.outer([1, 2], share)))
        between = network.places[start] + chord * (share + 1j * swing)
        forward.append(network.edge(start, end, between, **style))
        if not one_way:
            backward.insert(0, network.edge(end, start, between[::-1], **style))
    network.through += [(way[0], way[-1], lanes) for way in (forward, backward) if way]


def motorway(random: Generator) -> Network:
    """One carriageway with gentle bends, an on-ramp, an off-ramp and sometimes a lane that ends."""
    network, lanes, speed = Network(), int(random.integers(2, 7)), random.uniform(18, 34)
    spacing, points = 10.0, 18  # m; in each part
    curvature = random.normal(0, random.choice([1e-4, 6e-4, 2e-3]), MOTORWAY_PARTS).repeat(points)
    direction = np.exp(1j * np.cumsum(np.append(0, curvature) * spacing))
    line, width = np.cumsum(direction * spacing), random.uniform(3.3, 3.9)
    for part in range(MOTORWAY_PARTS + 1):
        network.node(f"m{part}", line[part * points], type="priority")
    weaving, dropped = random.random() < 0.5, lanes > 2 and random.random() < 0.3
    counts = [lanes, lanes + 1, lanes + weaving, lanes, lanes - dropped]
    main = [
        network.edge(
            f"m{part}", f"m{part + 1}", line[part * points + 1 : (part + 1) * points], numLanes=count, speed=speed,
            width=width, priority=9,
        )
        for part, count in enumerate(counts)
    ]  # fmt: skip
    ramps, share = [], np.linspace(0, 1, 12)[1:]
    for name, part, way in (("on", 1, -1), ("off", 3, 1)):
        aside = lanes * width + random.uniform(15, 50) * share**2
        ramp = line[part * points] + direction[part * points] * (way * 150 * share - 1j * aside)
        network.node(name, ramp[-1])
        start, end = (f"m{part}", name)[::way]
        ramps.append(network.edge(start, end, ramp[:-1][::way], speed=0.7 * speed, priority=1, width=width))
    network.through = [(main[0], main[-1], lanes), (ramps[0], ramps[1], 1)]
    network.options = ["--no-turnarounds", "--junctions.limit-turn-speed=-1"]
    return network
