import os
from importlib import import_module
from pathlib import Path

import pytest

from drive_stack.nodes.environment import isolate


@pytest.fixture(scope="session")
def data():
    """The folder of recorded drives, bags, traffic, maps and scenarios."""
    folder = os.environ.get("DRIVE_STACK_DATA")
    if not folder:
        pytest.skip("needs recorded data: set DRIVE_STACK_DATA to its folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def ros():
    """Real ROS 2, on loopback and in a domain of its own. Under ./run its absence is a failure, never a skip."""
    if "DRIVE_STACK_ENVIRONMENT" not in os.environ:
        pytest.importorskip("rclpy", reason="needs ROS 2: source it, or use ./run test")
    with isolate():
        yield import_module("rclpy")
