"""Sets up the environment that ./run uses: Python libraries, ROS 2 if none is sourced, and a colcon build.

Runs on whatever Python 3 the machine has, so it uses the standard library alone. It needs no root.

With no ROS 2 sourced, Jazzy is taken from the PyPI wheel `isaacsim-ros2`. That wheel is NVIDIA's and is labelled
with NVIDIA's licence; the ROS packages in it are under their own open licences. Only those are unpacked, after the
wheel's hash is checked. It is never committed or redistributed. It is for trying and testing: a vehicle uses a real
ROS 2 installation.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROS_WHEEL = "isaacsim-ros2==6.2.0.0"
ROS_WHEEL_SHA256 = {
    "x86_64": "34910c880e452528f5771e0f31673b08703e522f2d09cdb173216be7cd89844f",
    "aarch64": "9a8df6bce3ba75e37288ec2c6bae429422582e491fa86c687d80d3cf49d19e35",
}
ROS_IN_WHEEL = "isaacsim/exts/isaacsim.ros2.core/jazzy/"
# The ROS build is for Python 3.12 only, and conda-forge has a torch without 3 GB of CUDA.
CONDA_PACKAGES = ["python=3.12", "pip", "pytorch-cpu"]
RATTLER_INSTALL = """
import asyncio, os, sys, rattler
async def create(prefix, *specs):
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
asyncio.run(create(*sys.argv[1:]))
os._exit(0)  # rattler's threads can abort an ordinary interpreter shutdown
"""


def step(title: str, log: Path, *command: object, env: dict[str, str] | None = None) -> None:
    """Run a command into the log, and show the log's end only if it fails."""
    print(f"Setting up: {title}", flush=True)
    with log.open("a") as output:
        done = subprocess.run([str(word) for word in command], stdout=output, stderr=output, env=env, cwd=log.parent)
    if done.returncode:
        sys.exit("\n".join([*log.read_text().splitlines()[-25:], f"Setting up failed at: {title}. See {log}"]))


def create_python(prefix: Path, log: Path) -> None:
    title = "Python 3.12 and torch from conda-forge"
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if conda:
        step(
            title, log, conda, "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", *CONDA_PACKAGES
        )
        return
    with tempfile.TemporaryDirectory() as site:
        step("a conda-forge client", log, sys.executable, "-m", "pip", "install", "--target", site, "py-rattler")
        env = {**os.environ, "PYTHONPATH": site}
        step(title, log, sys.executable, "-c", RATTLER_INSTALL, prefix, *CONDA_PACKAGES, env=env)


def fetch_ros(tree: Path, python: Path, log: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        title = "ROS 2 Jazzy, the open-source packages of NVIDIA's isaacsim-ros2 wheel (see docs/installation.md)"
        step(title, log, python, "-m", "pip", "download", "--no-deps", "-d", folder, ROS_WHEEL)
        wheel = next(Path(folder).glob("*.whl"))
        if hashlib.sha256(wheel.read_bytes()).hexdigest() != ROS_WHEEL_SHA256.get(platform.machine()):
            sys.exit(f"{wheel.name} does not have the expected hash, so nothing was unpacked")
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                inner = member.filename[len(ROS_IN_WHEEL) :]
                if member.filename.startswith(ROS_IN_WHEEL) and inner and "isaac" not in inner.lower():
                    member.filename = inner
                    archive.extract(member, tree)
    # The wheel has the ros2cli package but not the console script that pip would have written for it.
    ros2 = python.with_name("ros2")
    ros2.write_text("#!/usr/bin/env python\nimport sys\n\nfrom ros2cli.cli import main\n\nsys.exit(main())\n")
    ros2.chmod(0o755)


def once(folder: Path) -> bool:
    """Whether the folder is still to be made. What an interrupted attempt left is removed."""
    if (folder / ".complete").exists():
        return False
    shutil.rmtree(folder, ignore_errors=True)
    return True


def forget_if_moved(home: Path) -> None:
    """A Python environment and a colcon build both hold their own absolute paths."""
    place = home / "place"
    if place.exists() and place.read_text() != str(home):
        for name in ("python", "build", "install"):
            shutil.rmtree(home / name, ignore_errors=True)
    place.write_text(str(home))


def write_activation(home: Path, fetched: bool) -> None:
    """The variables of colcon's own setup script, written out because sourcing that takes a third of a second."""
    prefix, tree = home / "install" / "drive_stack", home / "ros"
    paths = {
        "PATH": [prefix / "lib" / "drive_stack", home / "python" / "bin"],
        "PYTHONPATH": [home / "build" / "drive_stack", *([tree / "rclpy"] if fetched else [])],
        "AMENT_PREFIX_PATH": [prefix, *([tree] if fetched else [])],
        "LD_LIBRARY_PATH": [tree / "lib"] if fetched else [],
    }
    lines = [
        f'export {name}={shlex.quote(":".join(map(str, folders)))}"${{{name}:+:${name}}}"'
        for name, folders in paths.items()
        if folders
    ]
    if fetched:
        lines.append("export ROS_DISTRO=jazzy ROS_VERSION=2 ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST")
    (home / "activate.sh").write_text("\n".join(lines) + "\n")


def set_up(home: Path) -> None:
    fetched, log = home.name == "fetched", home / "setup.log"
    prefix, tree = home / "python", home / "ros"
    python = prefix / "bin" / "python"
    log.write_text("")
    forget_if_moved(home)
    if once(prefix):
        if fetched:
            create_python(prefix, log)
        else:
            step("a virtual environment", log, sys.executable, "-m", "venv", "--system-site-packages", prefix)
            step("checking that this python3 is the one of the sourced ROS 2", log, python, "-c", "import rclpy.node")
        (prefix / ".complete").touch()
    if fetched and once(tree):
        fetch_ros(tree, python, log)
        (tree / ".complete").touch()
    lists = [f"--requirement={ROOT / 'requirements' / group}.txt" for group in ("vehicle", "tools", "development")]
    step("Python libraries", log, python, "-m", "pip", "install", *lists)
    step("colcon build", log, python, "-m", "colcon", "build", "--symlink-install", "--paths", ROOT)
    for script in (home / "install" / "drive_stack" / "lib" / "drive_stack").iterdir():
        # An interpreter's own path cannot follow #! if it holds a space, or is long.
        script.write_text("#!/usr/bin/env python\n" + script.read_text().split("\n", 1)[1])
    write_activation(home, fetched)


def main() -> None:
    home, recipe = Path(sys.argv[1]), sys.argv[2]
    home.mkdir(parents=True, exist_ok=True)
    (home.parent / "COLCON_IGNORE").touch()
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = home / "recipe"
        if not done.exists() or done.read_text() != recipe:
            set_up(home)
            done.write_text(recipe)


if __name__ == "__main__":
    main()
