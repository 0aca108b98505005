"""The package's executables. Each imports its own node alone, so the gate is up before the others."""

import os
import signal
import sys
import threading
import traceback
from functools import partial
from importlib import import_module

from drive_stack.core.errors import USER_ERRORS, describe
from drive_stack.core.threads import use_one_thread

CANNOT_START = 2  # the exit status on which the launch file gives up instead of respawning


def _run(module: str, name: str) -> int:
    """Construct a node and spin it until it finishes or a signal comes. ROS stays up meanwhile, for its last words."""
    use_one_thread()
    stop, started = threading.Event(), False
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set() if started else os._exit(0))
    try:
        import rclpy
        from rclpy.signals import SignalHandlerOptions

        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = getattr(import_module(f"drive_stack.nodes.{module}"), name)()
        started = True
        return int(node.run(stop))
    except USER_ERRORS as error:
        print(describe(error), file=sys.stderr)
    except Exception:
        traceback.print_exc()
    return 1 if started else CANNOT_START


estimator = partial(_run, "estimator", "EstimatorNode")
predictor = partial(_run, "predictor", "PredictorNode")
planner = partial(_run, "planner", "PlannerNode")
gate = partial(_run, "gate", "GateNode")
simulator = partial(_run, "simulator", "SimulatorNode")
bag_player = partial(_run, "bag_player", "BagPlayerNode")
smoother = partial(_run, "smoother", "SmootherNode")
