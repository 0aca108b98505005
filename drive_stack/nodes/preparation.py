"""Turns the arguments of stack.launch.py into checked parameter files, before any node starts.

It is an executable, and not part of the launch file, because `ros2 launch` may run on another Python than the nodes.
It takes the arguments as JSON, and prints as JSON what to start.
"""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from drive_stack.configuration import NODES, Parameters, load_parameters
from drive_stack.core.declaration import is_set, leaves
from drive_stack.core.documents import write_document
from drive_stack.core.errors import USER_ERRORS, InputError, describe
from drive_stack.core.wiring import Wiring
from drive_stack.datasets.route_file import read_route
from drive_stack.nodes.environment import LAUNCHER, loopback_variables
from drive_stack.nodes.occupancy import require_vacant

SHORTHANDS = {"map": "map.file", "filter": "estimator.filter", "device": "predictor.device"}
SHORTHANDS |= {"goal": "goal", "use_sim_time": "use_sim_time", "start": "excerpt.start", "route": "planner.route"}


def prepare(arguments: Mapping[str, str], example: Path, folder: Path) -> dict[str, Any]:
    """Write a parameter file for each node into the folder. Returns the nodes, their environment, and notes."""
    arguments = {name: os.path.expanduser(value) for name, value in arguments.items()}  # no shell does so after :=
    scenario, bag = arguments["scenario"], arguments["bag"]
    if scenario and (clash := [name for name in ("bag", "map") if arguments[name]]):
        raise InputError(f"a scenario brings its own sensors and map, so it cannot go with {clash[0]}:=")
    files = [Path(name).expanduser() for name in arguments["params"].split(",") if name]
    overrides: dict[str, object] = {name: arguments[short] for short, name in SHORTHANDS.items() if arguments[short]}
    defaults, notes = {}, []
    if scenario:
        defaults = _scenario_parameters(scenario, folder)
        overrides |= {name: value for name, value in defaults.items() if name.startswith("map.")}
    elif not files:
        files, notes = [example], ["no params:=FILE, so this is the example vehicle, which cannot be engaged"]
    if scenario or bag:
        overrides["use_sim_time"] = True
    overrides["gate.simulated"] = bool(scenario)
    parameters = load_parameters(files, defaults=defaults, overrides=overrides, namespace=arguments["namespace"])
    if parameters.planner.route:
        read_route(Path(parameters.planner.route))
    if scenario:  # simulated sensors need no repair, whatever the real ones do
        parameters = replace(parameters, wiring=Wiring())

    nodes = list(NODES)
    try:
        parameters.vehicle.require_body()
    except InputError as error:
        if not bag:
            raise
        nodes = ["estimator", "predictor"]
        notes.append(f"the planner and the gate are left out: {error}")
    values = _changed(parameters)
    launched = {node: _write(values, folder / f"{node}.yaml") for node in nodes}

    stand_in = "simulator" if scenario else "bag_player" if bag else None
    environment = {LAUNCHER: str(os.getppid())}
    if stand_in:
        own = ("scenario", "output", "seed", "rate") if scenario else ("bag", "rate")
        values |= {name: arguments[name] for name in own} | {"wait_for": " ".join(nodes), "use_sim_time": False}
        launched[stand_in] = _write(values, folder / f"{stand_in}.yaml")
        environment |= loopback_variables()
        os.environ.update(environment)
        require_vacant(arguments["namespace"])
    return {"nodes": launched, "stand_in": stand_in, "environment": environment, "notes": notes}


def _scenario_parameters(name: str, folder: Path) -> dict[str, object]:
    """What the stack may know of a scenario: its vehicle, its map and its goal."""
    from drive_stack.simulation.scenario import load_scenario

    scenario = load_scenario(name)
    write_document(scenario.goal, folder / "goal.yaml")
    return {**scenario.parameters, "goal": str(folder / "goal.yaml")}


def _changed(parameters: Parameters) -> dict[str, object]:
    return {name: value for name, declared, value in leaves(parameters) if is_set(value) and value != declared.default}


def _write(values: Mapping[str, object], path: Path) -> str:
    # JSON is YAML in which every string is quoted, so ROS takes no name for a number or a truth value.
    path.write_text(json.dumps({"/**": {"ros__parameters": values}}, ensure_ascii=False), encoding="utf-8")
    return str(path)


def main() -> None:
    try:
        print(json.dumps(prepare(json.loads(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]))))
    except USER_ERRORS as error:
        sys.exit(describe(error))
