"""The `predictor` node."""

import time
from typing import Any

from drive_stack.core.frames import FrameTree
from drive_stack.core.state import Health
from drive_stack.messages.markers import agent_markers
from drive_stack.messages.traffic import forecasts_message, read_tracks
from drive_stack.nodes import topics
from drive_stack.nodes.base import ComponentNode, new
from drive_stack.nodes.inputs import subscribe_mounts, subscribe_state
from drive_stack.prediction.predictor import Predictor
from drive_stack.stack import load_map


class PredictorNode(ComponentNode):
    def __init__(self) -> None:
        super().__init__("predictor")
        frames = FrameTree(self.parameters.frames)
        self._predictor = Predictor(self.parameters.predictor, frames, load_map(self.parameters))
        self._cycle: Health | None = None
        self._forecasts, self._markers = self.publisher(topics.FORECASTS), self.publisher(topics.AGENT_MARKERS)
        subscribe_mounts(self, frames)
        subscribe_state(self, self._predictor.observe)
        self.subscribe(topics.TRACKS, self._on_tracks)

    def reset(self) -> None:
        self._predictor.reset()
        self._cycle = None

    def health(self) -> Health:
        return self.cycle_health(self._cycle, topics.TRACKS)

    def _on_tracks(self, message: Any) -> None:
        start, odom = time.perf_counter(), self.parameters.frames.odom
        forecasts = self._predictor.predict(read_tracks(message))
        if forecasts is None:
            self._cycle = Health(self.now(), False, f"waiting for {self._predictor.waiting_for}")
            return
        self._forecasts.publish(forecasts_message(new, forecasts, odom))
        details = {"agents": len(forecasts.tracks), "cycle_ms": 1e3 * (time.perf_counter() - start)}
        self._cycle = Health(self.now(), True, "forecasting", details)
        if self._markers.get_subscription_count():
            self._markers.publish(agent_markers(new, forecasts, odom))
