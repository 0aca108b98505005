"""Running SUMO on a random world, and reading back its lanes and smooth tracks."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ElementTree

import numpy as np
import pandas as pd
import sumo
import sumolib
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from drive_stack.core.arrays import Array
from drive_stack.core.traffic import AgentClass
from drive_stack.datasets.sumo_demand import Demand
from drive_stack.datasets.sumo_networks import motorway, town
from drive_stack.maps.lane_map import Lane, LaneMap

WARM_UP = 70.0  # s in which the roads fill, not recorded
MOTORWAY_SHARE = 0.25
SMOOTHING = (0.25, 0.7)  # s, the range of each track's Gaussian kernel: SUMO's jerk and steering are unbounded
TRIMMED = 1.4  # s at each end of a track, where smoothing distorts it


class TrueTrack(NamedTuple):
    kind: AgentClass
    size: tuple[float, float]  # length, width
    first: int  # the frame of the first pose
    position: Array  # (F,) box centres, x + iy
    yaw: Array  # (F,) unwrapped


def simulate_world(random: Generator, duration: float, step: float) -> tuple[LaneMap, list[TrueTrack]]:
    """A town or a motorway, and `duration` seconds of its traffic with a pose every `step` seconds."""
    on_motorway = random.random() < MOTORWAY_SHARE
    network, demand = (motorway if on_motorway else town)(random), Demand(random, WARM_UP + duration)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ElementTree(network.nodes).write(folder / "nodes.xml")
        ElementTree(network.edges).write(folder / "edges.xml")
        _run("netconvert", folder, "-n", "nodes.xml", "-e", "edges.xml", "-o", "net.xml", *network.options)
        net = sumolib.net.readNet(str(folder / "net.xml"), withInternal=True)
        (demand.fill_motorway if on_motorway else demand.fill_town)(network, net)
        ElementTree(demand.file).write(folder / "demand.xml")
        _run(
            "sumo", folder, "-n", "net.xml", "-a", "demand.xml", f"--step-length={step}", f"--end={WARM_UP + duration}",
            f"--seed={random.integers(2**31)}", f"--lanechange.duration={random.uniform(2.5, 5):.1f}",
            "--step-method.ballistic", "--ignore-route-errors", "--time-to-teleport=-1", "--collision.action=none",
            "--max-depart-delay=3", "--no-step-log", "--fcd-output=poses.csv", f"--device.fcd.begin={WARM_UP}",
            "--fcd-output.attributes=x,y,angle,type", "--output.column-header=plain", "--precision=3",
        )  # fmt: skip
        poses = pd.read_csv(folder / "poses.csv", sep=";").dropna()
    return _lane_map(net), list(_tracks(poses, demand, step, random))


def _run(program: str, folder: Path, *arguments: str) -> None:
    command = [f"{sumo.SUMO_HOME}/bin/{program}", "--xml-validation=never", "--no-warnings", *arguments]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def _lane_map(net: sumolib.net.Net) -> LaneMap:
    lanes, crosswalks = {}, []
    for index, lane in enumerate(lane for edge in net.getEdges() for lane in edge.getLanes()):
        centre = np.array(lane.getShape())
        if len(centre) < 2:
            continue
        heading = np.angle(np.gradient(centre @ [1, 1j]))
        aside = lane.getWidth() / 2 * np.stack([-np.sin(heading), np.cos(heading)], axis=-1)
        strip = Lane(index, centre, centre + aside, centre - aside)
        if lane.getEdge().getFunction() == "crossing":
            crosswalks.append(strip.outline)
        elif lane.allows("passenger"):
            lanes[index] = strip
    return LaneMap(lanes, crosswalks)


def _tracks(poses: pd.DataFrame, demand: Demand, step: float, random: Generator) -> Iterator[TrueTrack]:
    frames = np.round((poses["time"].to_numpy() - WARM_UP) / step).astype(int)
    fronts, yaws = poses[["x", "y"]].to_numpy() @ [1, 1j], np.radians(90 - poses["angle"].to_numpy())
    trimmed = round(TRIMMED / step)
    for (_, name), rows in poses.groupby(["id", "type"]).indices.items():
        if len(rows) < 4 * trimmed or np.ptp(frames[rows]) >= len(rows):
            continue
        kind, length, width = demand.bodies[name]
        yaw, kernel = np.unwrap(yaws[rows]), random.uniform(*SMOOTHING) / step
        kerbside = random.uniform(0, 1.3) if kind == AgentClass.CYCLIST else 0.0
        centre = fronts[rows] - np.exp(1j * yaw) * (length / 2 + 1j * kerbside)
        centre, yaw = (gaussian_filter1d(values, kernel, mode="nearest")[trimmed:-trimmed] for values in (centre, yaw))
        yield TrueTrack(kind, (length, width), frames[rows[trimmed]], centre, yaw)
