"""The ament_python package. colcon runs this from the package's folder, and needs relative paths."""

from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NODES = ("estimator", "predictor", "planner", "gate", "simulator", "bag_player", "smoother")


def requirements(group: str) -> list[str]:
    lines = (Path(__file__).resolve().parent / "requirements" / f"{group}.txt").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


setup(
    name="drive_stack",
    version="0.1.0",
    description="State estimation, motion prediction, planning and a safety gate for a car, on ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["drive_stack*"]),
    package_data={"": ["py.typed", "*.safetensors", "templates/*", "scenarios/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/drive_stack"]),
        ("share/drive_stack", ["package.xml"]),
        ("share/drive_stack/launch", glob("launch/*.launch.py")),
        ("share/drive_stack/config", glob("config/*")),
    ],
    install_requires=requirements("vehicle"),
    extras_require={"tools": requirements("tools"), "sumo": requirements("sumo"), "test": ["pytest"]},
    entry_points={
        "console_scripts": [
            "drive-stack = drive_stack.cli.main:main",
            "prepare_launch = drive_stack.nodes.preparation:main",
            *(f"{node} = drive_stack.nodes.executables:{node}" for node in NODES),
        ]
    },
)
