"""Starts the smoother. With `bag:=` it does what `drive-stack smooth` does, and the launch ends by itself.

Without a bag it listens for the estimator's inputs, as from `ros2 bag play`.
"""

import os
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

ARGUMENTS = {  # each with the node's parameter that it sets; an empty one leaves that at its default
    "bag": ("bag", "A recording to smooth; without one, the node listens"),
    "params": ("params", "Parameter files, separated by commas; later ones override earlier ones"),
    "output": ("output", "Where to write the results; out by default"),
    "method": ("method", "The solver: rts, two-filter or batch"),
    "report": ("write_report", "false skips report.html"),
    "start": ("excerpt.start", "Seconds of the bag to skip"),
    "duration": ("excerpt.duration", "Seconds of the bag to read"),
    "stay": ("stay", "true keeps publishing the path once the bag is done"),
    "silence": ("silence", "Seconds without a message after which a replay has ended; 3 by default"),
}


def start(context: LaunchContext) -> list[Any]:
    given = context.launch_configurations
    values = {name: ParameterValue(given[key], value_type=str) for key, (name, _) in ARGUMENTS.items() if given[key]}
    node = Node(
        package="drive_stack",
        executable="smoother",
        namespace=given["namespace"],
        parameters=[values] if values else [],
        remappings=[("/tf_static", "tf_static")],
        additional_env={"DRIVE_STACK_LAUNCHER": str(os.getpid())},  # so that the node does not outlive the launch
        output="screen",
        on_exit=on_exit,
    )
    return [node]


def on_exit(event: Any, context: LaunchContext) -> None:
    if event.returncode and not context.is_shutdown:  # only raising makes a launch exit non-zero
        raise RuntimeError("the smoother failed: see its message above")


def generate_launch_description() -> LaunchDescription:
    descriptions = {key: text for key, (_, text) in ARGUMENTS.items()} | {"namespace": "For the node and its topics"}
    declarations = [
        DeclareLaunchArgument(key, default_value="", description=text) for key, text in descriptions.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])
