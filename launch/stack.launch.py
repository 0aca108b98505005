"""Starts the estimator, predictor, planner and gate, disengaged; and the simulator or the bag player if asked.

With `scenario:=` or `bag:=` the launch ends by itself. It exits non-zero if a node cannot start or the drive fails.
"""

import itertools
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix, get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit, OnShutdown
from launch_ros.actions import Node

PACKAGE = "drive_stack"
CANNOT_START = 2  # a node's exit status when trying again would not help
RESPAWN_DELAY = 0.2  # s
ARGUMENTS = {
    "params": ("", "Parameter files, separated by commas; later ones override earlier ones"),
    "map": ("", "A Lanelet2 (.osm) or CommonRoad (.xml) map"),
    "goal": ("", "A YAML file with a goal; goal_pose and route give one while running"),
    "route": ("", "A states.csv that `drive-stack smooth` wrote, to be driven again; it needs no map"),
    "filter": ("", "The estimator's filter: ekf or ukf"),
    "device": ("", "Where the predictor runs: auto, cpu or cuda"),
    "namespace": ("", "For all nodes and topics, TF included"),
    "use_sim_time": ("", "Take time from /clock; always so with a scenario or a bag"),
    "rviz": ("false", "Also start RViz"),
    "scenario": ("", "Drive in the simulator: a shipped name (town), a scenario YAML, CommonRoad or SUMO"),
    "bag": ("", "Play a recording into the stack; commands go to shadow/command"),
    "start": ("", "Seconds of the bag to skip; the mounts recorded in them still apply"),
    "rate": ("1", "How fast a scenario or a bag runs against the wall clock"),
    "seed": ("0", "Of the simulated sensors' noise"),
    "output": ("out", "Where the simulator writes its results"),
}


def start(context: LaunchContext) -> list[Any]:
    arguments = {name: context.launch_configurations[name] for name in ARGUMENTS}
    config = Path(get_package_share_directory(PACKAGE), "config")
    scratch = tempfile.TemporaryDirectory(prefix="drive_stack-")
    prepare = Path(get_package_prefix(PACKAGE), "lib", PACKAGE, "prepare_launch")
    command = [str(prepare), json.dumps(arguments), str(config / "example_vehicle.yaml"), scratch.name]
    prepared = subprocess.run(command, capture_output=True, text=True)
    if prepared.returncode:
        raise RuntimeError(prepared.stderr.strip())
    plan = json.loads(prepared.stdout)

    remappings = [("/tf", "tf"), ("/tf_static", "tf_static")]
    remappings += [("/clock", "clock")] if plan["stand_in"] else []
    remappings += [("control/command", "shadow/command")] if arguments["bag"] else []
    shared = {"namespace": arguments["namespace"], "remappings": remappings, "additional_env": plan["environment"]}
    actions = [LogInfo(msg=note) for note in plan["notes"]]
    for name, file in plan["nodes"].items():
        ends_launch = name == plan["stand_in"]
        respawn = {} if ends_launch else {"respawn": True, "respawn_delay": RESPAWN_DELAY}
        node = Node(package=PACKAGE, executable=name, parameters=[file], output="screen", **respawn, **shared)
        actions += [RegisterEventHandler(OnProcessExit(target_action=node, on_exit=on_exit(name, ends_launch))), node]
    if arguments["rviz"].lower() == "true":
        clock = {"use_sim_time": bool(plan["stand_in"]) or arguments["use_sim_time"].lower() == "true"}
        view = ["-d", str(config / "stack.rviz")]
        actions.append(Node(package="rviz2", executable="rviz2", arguments=view, parameters=[clock], **shared))
    return [*actions, RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: scratch.cleanup()))]


def on_exit(name: str, ends_launch: bool) -> Any:
    earlier_exits = itertools.count()

    def handle(event: Any, context: LaunchContext) -> list[Any]:
        if context.is_shutdown:
            return []
        # Only raising makes a launch exit non-zero. A failed respawn does not end it: the gate may be braking.
        if next(earlier_exits) == 0 and event.returncode == CANNOT_START:
            raise RuntimeError(f"the {name} could not start: see its message above")
        if ends_launch and event.returncode:
            raise RuntimeError(f"the run failed: see the {name}'s message above")
        return [Shutdown(reason=f"the {name} has finished")] if ends_launch else []

    return handle


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])
