"""The predictor's parameters."""

from dataclasses import dataclass
from typing import Literal

from drive_stack.core.declaration import parameter

Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class PredictorParameters:
    device: Device = parameter("auto", "Where the network runs; auto takes CUDA if there is a GPU")  # noqa: RUF009
    weights: str = parameter("", "A weights file written by `drive-stack train`; empty for the shipped one")
    network_agents: int = parameter(
        32, "How many of the nearest agents the network forecasts; the rest keep their velocity", ge=1
    )
    coast: float = parameter(0.5, "How long an agent that is no longer detected is still forecast", "s", ge=0, le=1)
