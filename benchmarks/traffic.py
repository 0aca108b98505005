"""Long drives in SUMO's traffic: ./run python benchmarks/traffic.py OUTPUT [--town KM] [--motorway KM] [--seed FIRST]

Each trip has a seed of its own, which draws its network, its traffic and the sensors' errors. Its SUMO configuration
stays in OUTPUT/worlds, so `drive-stack simulate OUTPUT/worlds/town-3/town-3.sumocfg --seed 3` drives it again.
A trip that fails gets a report. Trips that OUTPUT already holds are not driven again.
"""

import argparse
import itertools
import json
import os
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree

import numpy as np
import pandas as pd
import sumolib

from drive_stack.datasets.sumo_demand import Demand
from drive_stack.datasets.sumo_networks import add, motorway, town
from drive_stack.datasets.sumo_traffic import _run
from drive_stack.fleet.batch import run_batch
from drive_stack.fleet.results import SUMMARY
from drive_stack.reports.drive import write_drive
from drive_stack.simulation.closed_loop import simulate
from drive_stack.simulation.scenario import load_scenario
from drive_stack.simulation.sumo_trip import EGO

DEMAND_TIME = 600.0  # s for which traffic keeps coming
KEPT = 0.5  # of the demand, which is made for training and would lock the towns solid
# Without this, an exit is a sidestep of a whole lane within 8 m.
OPTIONS = {"town": [], "motorway": ["--default.junctions.radius=25"]}
WARM_UP = 60.0  # s
BATCH = 2  # trips for each core, between looks at the distance


def write_world(kind: str, seed: int, worlds: Path) -> Path:
    """A network with its demand. Returns the configuration."""
    folder, random = worlds / f"{kind}-{seed}", np.random.default_rng([seed, kind == "town"])
    folder.mkdir(parents=True, exist_ok=True)
    network, demand = (town if kind == "town" else motorway)(random), Demand(random, DEMAND_TIME)
    ElementTree(network.nodes).write(folder / "nodes.xml")
    ElementTree(network.edges).write(folder / "edges.xml")
    _run("netconvert", folder, "-n", "nodes.xml", "-e", "edges.xml", "-o", "net.xml", *network.options, *OPTIONS[kind])
    net = sumolib.net.readNet(str(folder / "net.xml"), withInternal=True)
    (demand.fill_town if kind == "town" else demand.fill_motorway)(network, net)
    for trip in demand.file.findall("trip"):
        if random.random() > KEPT:
            demand.file.remove(trip)
    if kind == "motorway":
        (first, last, _), (on_ramp, off_ramp, _) = network.through
        start, end = [(first, last), (on_ramp, last), (first, last), (first, off_ramp)][seed % 4]
        add(demand.file, "trip", id=EGO, depart=WARM_UP, from_=start, to=end, departLane="free", departSpeed="avg")
    ElementTree(demand.file).write(folder / "demand.xml")
    configuration = Element("configuration")
    options = {"net-file": "net.xml", "additional-files": "demand.xml", "ignore-route-errors": "true"}
    options["time-to-teleport"] = "75"  # SUMO's drivers can lock each other in for good, and it then lifts one out
    for name, value in options.items():
        add(configuration, name, value=value)
    ElementTree(configuration).write(folder / f"{folder.name}.sumocfg")
    return folder / f"{folder.name}.sumocfg"


def drive(source: Path, folder: Path) -> dict[str, object]:
    done = simulate(load_scenario(source), seed=int(source.stem.rpartition("-")[2]))
    if done.verdict.failure:
        write_drive(done, folder)
    return done.summary()


def results(output: Path) -> pd.DataFrame:
    rows = [{"trip": file.parent.name, **json.loads(file.read_text())} for file in sorted(output.glob(f"*/{SUMMARY}"))]
    table = pd.DataFrame(rows, columns=None if rows else ["trip", "distance_m"])
    return table.assign(kind=[trip.partition("-")[0] for trip in table.trip])


def lagging(done: pd.DataFrame, wanted: dict[str, float]) -> str | None:
    """The kind that has covered the least share of its kilometres, if any has some to go."""
    shares = {kind: done.distance_m[done.kind == kind].sum() / (1e3 * km) for kind, km in wanted.items() if km}
    return min((kind for kind in shares if shares[kind] < 1), key=shares.__getitem__, default=None)


def figures(trips: pd.DataFrame) -> dict[str, object]:
    among = trips.dropna(subset="traffic_speed_mps")
    own, others = (np.average(among[name], weights=among.time_s) for name in ("mean_speed_mps", "traffic_speed_mps"))
    return {
        "trips": len(trips),
        "km": round(trips.distance_m.sum() / 1e3, 1),
        "hours": round(trips.time_s.sum() / 3600, 2),
        "at-fault collisions": trips.at_fault.sum(),
        "red lights run": trips.red_lights_run.sum(),
        **trips.verdict.value_counts().to_dict(),
        "comfortable": trips.comfortable.sum(),
        "mean speed, m/s": round(own, 2),
        "share of the traffic's": f"{own / others:.0%}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--town", type=float, default=40.0, help="km")
    parser.add_argument("--motorway", type=float, default=60.0, help="km")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    options = parser.parse_args()
    wanted, batch = {"motorway": options.motorway, "town": options.town}, BATCH * len(os.sched_getaffinity(0))
    seeds = {kind: itertools.count(options.seed) for kind in wanted}
    while kind := lagging(done := results(options.output), wanted):
        fresh = (seed for seed in seeds[kind] if f"{kind}-{seed}" not in set(done.trip))
        worlds = [write_world(kind, seed, options.output / "worlds") for seed in itertools.islice(fresh, batch)]
        run_batch(drive, worlds, options.output)
    for trip in done[done.failure != ""].itertuples():
        print(f"{trip.trip}: {trip.failure}")
    columns = {kind: figures(trips) for kind, trips in [*done.groupby("kind"), ("all", done)]}
    print(pd.DataFrame(columns).fillna(0).to_string())


if __name__ == "__main__":
    main()
