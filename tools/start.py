"""Starts a launch file of the package: with `ros2 launch` where that is installed, else with LaunchService."""

import argparse
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from ament_index_python import get_package_share_directory
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import AnyLaunchDescriptionSource

from drive_stack.nodes.environment import isolate

PACKAGE = "drive_stack"


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run launch", description=__doc__)
    parser.add_argument("--isolated", action="store_true", help="use loopback and a ROS domain of its own")
    parser.add_argument("file", help="such as stack.launch.py")
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE")
    options = parser.parse_args()
    if options.isolated:
        claim = isolate()
        claim.set_inheritable(True)
    if find_spec("ros2launch"):
        os.execvp("ros2", ["ros2", "launch", PACKAGE, options.file, *options.arguments])

    path = Path(get_package_share_directory(PACKAGE), "launch", options.file)
    if not path.is_file():
        parser.error(f"{PACKAGE} has no launch file {options.file}")
    if malformed := [word for word in options.arguments if ":=" not in word]:
        parser.error(f"{malformed[0]} is not of the form NAME:=VALUE")
    pairs = [word.split(":=", 1) for word in options.arguments]
    include = IncludeLaunchDescription(AnyLaunchDescriptionSource(str(path)), launch_arguments=pairs)
    service = LaunchService(noninteractive=not sys.stdin.isatty())
    service.include_launch_description(LaunchDescription([include]))
    return int(service.run())


if __name__ == "__main__":
    sys.exit(main())
