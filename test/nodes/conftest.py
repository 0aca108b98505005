import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

START = Path(__file__).parents[2] / "tools" / "start.py"
PATIENCE = 300  # s; a first start compiles every kernel, in several processes at once


class Launch:
    """A launch file in a process of its own, and a node of the test's that listens to it."""

    def __init__(self, rclpy, folder, file, arguments):
        self.rclpy, self.log = rclpy, folder / "launch.log"
        self.node = rclpy.create_node("probe")
        self.heard = defaultdict(list)
        self.started = {}
        command = [sys.executable, START, file, *(f"{name}:={value}" for name, value in arguments.items())]
        with self.log.open("w") as log:
            self.process = psutil.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    @property
    def output(self):
        return self.log.read_text()

    def listen(self, topic, name=None):
        """The growing list of a topic's messages."""
        from drive_stack.nodes.base import message_class

        name = name or topic.name
        self.node.create_subscription(message_class(topic.kind), name, self.heard[name].append, topic.writer)
        return self.heard[name]

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if self.process.poll() is not None:
                assert condition(), f"the launch has ended:\n{self.output}"
            assert time.monotonic() < deadline, f"gave up waiting:\n{self.output}"
            self.rclpy.spin_once(self.node, timeout_sec=0.05)

    def call(self, service, name, request):
        client = self.node.create_client(service, name)
        self.until(client.service_is_ready)
        reply = client.call_async(request)
        self.until(reply.done)
        return reply.result()

    def nodes(self):
        """The running nodes' processes, by name."""
        running = {Path(child.cmdline()[1]).name: child for child in self.process.children() if child.cmdline()}
        self.started |= {child.pid: child for child in running.values()}
        return running

    def wait(self):
        if self.heard:
            self.until(lambda: self.process.poll() is not None)
        return self.process.wait(PATIENCE)

    def close(self):
        if self.process.poll() is None:
            self.nodes()
            self.process.send_signal(signal.SIGINT)
        for process in psutil.wait_procs([self.process, *self.started.values()], 15)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.node.destroy_node()


@pytest.fixture
def launch(ros, tmp_path):
    launches = []

    def start(file="stack.launch.py", **arguments):
        launches.append(Launch(ros, tmp_path, file, arguments))
        return launches[-1]

    ros.init()
    yield start
    for each in launches:
        each.close()
    ros.shutdown()


@pytest.fixture
def topics(ros):
    from drive_stack.nodes import topics

    return topics
