"""From a scene to its forecasts: what the live predictor, `predict` and `evaluate` share, on any device.

No shape or branch here depends on the values in a tensor, and none is read back, so a CUDA graph can record it all.
"""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from drive_stack.core.arrays import Array
from drive_stack.prediction.aggregation import reduce_modes
from drive_stack.prediction.cases import Cases
from drive_stack.prediction.features import Inputs, Road, encode, fit, history_times, road_near
from drive_stack.prediction.mixture import Mixture
from drive_stack.prediction.network import MultiPath
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.road_index import RoadIndex
from drive_stack.prediction.scene import Scene
from drive_stack.prediction.segments import Segments
from drive_stack.prediction.weights import SHIPPED, choose_device, load_network

TARGETS_AT_ONCE = 128  # offline: enough to hide the cost of each call, few enough for a CPU's cache

# A track of one or two frames cannot show whether it stands. Until it has moved, it most likely does.
NEW_STEPS = 2
STANDING_SHARE, LEAST_SHARE = 0.6, 0.1
NOTICED_SHIFT = 0.3  # m between a new track's frames, as one standard deviation of a standing one's
STANDING_SIGMA, STANDING_GROWTH = 0.2, 0.1  # m, m/s


class Futures(NamedTuple):
    """M modes at FUTURE_TIMES for each of B targets, in the frame of their histories. Mode 0 is the likeliest."""

    probability: Tensor  # (B, M)
    position: Tensor  # (B, M, T, 2)
    sigma: Tensor  # (B, M, T, 2)
    correlation: Tensor  # (B, M, T)


class Forecaster:
    def __init__(self, parameters: PredictorParameters, road: Segments) -> None:
        self.device, self.network = choose_device(parameters.device), network_of(parameters)
        self._road = RoadIndex(road, self.device)
        # Padding changes no result, so a small map or scene is spared it.
        self._segments = min(self.network.sizes.segments, max(len(road.start), 1))

    @torch.inference_mode()
    def forecast(self, scene: Scene, map_from_frame: Tensor) -> Futures:
        """`map_from_frame` (2,) is a shift and a turn, as complex numbers. A turn of 0 leaves the road out."""
        agents, (shift, turn) = fit(scene.histories), map_from_frame.unbind()
        neighbours = min(self.network.sizes.neighbours, max(scene.crowd - 1, 1))
        targets, ego, others = scene.roles.cast(agents, scene.crowd)

        def road() -> Road:
            origin, heading = shift + turn * targets.origin, turn.to(torch.complex64) * targets.heading
            found = road_near(self._road, origin, heading, targets.velocity.abs(), self._segments)
            return found._replace(valid=found.valid & (turn != 0))

        mixture = forecast_locally(self.network, encode(targets, ego, agents, others, road, neighbours))
        logits, *paths = mixture.placed(targets.origin, targets.heading)
        return Futures(logits.double().softmax(-1), *paths)

    def forecast_cases(self, cases: Cases, targets: Array, now: Array) -> list[Array]:
        """The fields of Futures, for any number of tracks (B,) at their presents (B,), in the map's frame."""
        same_frame, parts = torch.tensor([0, 1], dtype=torch.complex128, device=self.device), []
        for start in range(0, len(targets), TARGETS_AT_ONCE):
            part = slice(start, start + TARGETS_AT_ONCE)
            parts.append(self.forecast(cases.scene(targets[part], now[part]).to(self.device), same_frame))
        return [torch.cat(column).cpu().numpy() for column in zip(*parts, strict=True)]


def network_of(parameters: PredictorParameters) -> MultiPath:
    return load_network(Path(parameters.weights or SHIPPED)).to(choose_device(parameters.device))


@torch.inference_mode()
def forecast_locally(network: MultiPath, inputs: Inputs) -> Mixture:
    """The final modes in each target's own frame, the likeliest first."""
    mixture = reduce_modes(network(inputs), network.sizes.forecast_modes)
    mixture = _with_standing_mode(mixture, inputs, network.decoder.times)
    return mixture.take(mixture.logits.argsort(-1, descending=True))


def _with_standing_mode(mixture: Mixture, inputs: Inputs, times: Tensor) -> Mixture:
    """For a new track that has not been seen to move, standing still replaces the least likely mode."""
    logits, mean, sigma, correlation = mixture
    seen, past = inputs.seen, history_times(logits.device)
    span = torch.where(seen, past, -torch.inf).amax(-1) - torch.where(seen, past, 0).amin(-1)
    shift = inputs.velocity.norm(dim=-1) * span.clamp(min=0)
    share = (STANDING_SHARE * torch.exp(-((shift / NOTICED_SHIFT) ** 2) / 2))[:, None]
    is_new = (seen.sum(-1, keepdim=True) <= NEW_STEPS) & (share > LEAST_SHARE)
    stands = is_new & (logits.argmin(-1, keepdim=True) == torch.arange(logits.shape[1], device=logits.device))
    others = logits.masked_fill(stands, -torch.inf).logsumexp(-1, keepdim=True).clamp(min=-1e4)
    path = stands[..., None, None]
    return Mixture(
        torch.where(stands, others + share.logit(), logits),
        mean.masked_fill(path, 0),
        torch.where(path, (STANDING_SIGMA + STANDING_GROWTH * times)[:, None], sigma),
        correlation.masked_fill(stands[..., None], 0),
    )
