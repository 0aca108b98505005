"""Training examples from recorded tracks. Any track at any moment can be one; the tracker's noise is their own."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.prediction.cases import Cases
from drive_stack.prediction.features import Agents, Road, encode, fit, road_near
from drive_stack.prediction.histories import HISTORY_TIMES, true_futures
from drive_stack.prediction.road_index import RoadIndex
from drive_stack.prediction.scene import Roles
from drive_stack.prediction.sizes import Sizes
from drive_stack.training.batches import Batch
from drive_stack.training.districts import District
from drive_stack.training.traffic import LEAST_FUTURE

# How often a row is drawn as a target's present.
MARKED_SHARE = 0.7  # of the draws go to the tracks to predict, on top of their share as tracks
SPEED_WEIGHT = ((0.3, 1.0, 4.0), (0.08, 0.5, 1.0))  # m/s, weight: most recorded tracks are parked cars
SPEED_ROWS = 10  # over which that speed is taken
FULL_FUTURE = 3.0  # s
FUTURE_POWER, HISTORY_POWER, NEW_TRACK = 8, 4, 0.2

# Each example is a similar copy of its scene, since few recordings hold enough junctions.
STRETCH = 0.25  # the largest logarithm of the scale
MIRRORED_SHARE = 0.5
MAP_SHARE = 0.95


class Example(NamedTuple):
    agents: Agents
    roles: Roles
    road: Road
    future: Tensor  # (B, T) in the agents' frame


class RecordedTraffic:
    def __init__(self, district: District, device: torch.device) -> None:
        self.cases, self.road, self.device = district.cases, RoadIndex(district.road, device), device

    def examples(
        self, tracks: Array, now: Array, sizes: Sizes, vary: Callable[[Example], Example] = lambda same: same
    ) -> Batch:
        """The tracks (B,) at their presents (B,)."""
        histories, roles, crowd = self.cases.scene(tracks, now).to(self.device)
        future, valid = (values.to(self.device) for values in true_futures(self.cases.observations, tracks, now))
        agents = fit(histories)
        origin, velocity, heading = (values[roles.target] for values in agents[:3])
        road = road_near(self.road, origin, heading, velocity.abs(), sizes.segments)
        agents, _, road, future = vary(Example(agents, roles, road, future))
        targets, ego, others = roles.cast(agents, crowd)
        return Batch.of(encode(targets, ego, agents, others, lambda: road, sizes.neighbours), targets, future, valid)

    def draw(self, scenes: int, sizes: Sizes) -> Batch:
        """Examples at random, each varied at random."""
        if not self._cumulative_weight[-1]:
            raise InputError(
                f"no track lasts over {LEAST_FUTURE:g} s, so there is no future to learn: give longer ones"
            )
        share = torch.rand(scenes, dtype=torch.float64).numpy()
        rows = np.searchsorted(self._cumulative_weight, share * self._cumulative_weight[-1], side="right")
        bounds, time = self.cases.observations[:2]
        return self.examples(np.searchsorted(bounds, rows, side="right") - 1, time[rows], sizes, _varied)

    @cached_property
    def _cumulative_weight(self) -> Array:
        """Rows with a whole history and a long future teach the most."""
        bounds, time = self.cases.observations[:2]
        rows = np.diff(bounds)
        first, last = (np.repeat(ends, rows) for ends in self.cases.spans())
        history = np.minimum((first - time) / HISTORY_TIMES[0], 1)
        future = np.minimum((last - time) / FULL_FUTURE, 1) * (last - time > LEAST_FUTURE)
        weight = (NEW_TRACK + history) ** HISTORY_POWER * future**FUTURE_POWER * _motion(self.cases)
        marked = weight * np.repeat(self.cases.marked, rows)
        return np.cumsum(weight + MARKED_SHARE / (1 - MARKED_SHARE) * marked * weight.sum() / max(marked.sum(), 1e-9))


def moving_time(cases: Cases) -> float:
    """How much there is to learn from: the seconds of all tracks, in which standing counts for little."""
    (first, last), bounds = cases.spans(), cases.observations.bounds
    return float((last - first) @ (np.add.reduceat(_motion(cases), bounds[:-1]) / np.diff(bounds)))


def _motion(cases: Cases) -> Array:
    """The SPEED_WEIGHT of each row, by the speed before it."""
    bounds, time, position = cases.observations[:3]
    earlier = np.maximum(np.arange(len(time)) - SPEED_ROWS, np.repeat(bounds[:-1], np.diff(bounds)))
    return np.interp(np.abs(position - position[earlier]) / np.maximum(time - time[earlier], 1e-3), *SPEED_WEIGHT)


def _varied(example: Example) -> Example:
    """Targets that share their agents share their variation."""
    agents, roles, road, future = example
    device = future.device
    stretch, mirror, mapped = torch.rand(3, len(future), device=device)
    owner = torch.searchsorted(roles.first, torch.arange(len(agents.origin), device=device), right=True) - 1
    scale, mirrored = torch.exp(STRETCH * (2 * stretch - 1))[owner], (mirror < MIRRORED_SHARE)[owner]
    agents, scale, mirrored = _similar_agents(agents, scale, mirrored), scale[roles.target], mirrored[roles.target]
    road = _similar_road(road, scale, mirrored, mapped < MAP_SHARE)
    return Example(agents, roles, road, _similar(future, scale, mirrored))


def _similar(points: Tensor, scale: Tensor | None, mirrored: Tensor) -> Tensor:
    """Points (N, ...) scaled and mirrored by (N,). A direction has no scale."""
    shape = -1, *[1] * (points.dim() - 1)
    points = torch.where(mirrored.view(shape), points.conj(), points)
    return points if scale is None else points * scale.view(shape)


def _similar_agents(agents: Agents, scale: Tensor, mirrored: Tensor) -> Agents:
    lengths = {name: _similar(getattr(agents, name), scale, mirrored) for name in ("origin", "velocity", "residual")}
    directions = {name: _similar(getattr(agents, name), None, mirrored) for name in ("heading", "facing")}
    return agents._replace(**lengths, **directions)


def _similar_road(road: Road, scale: Tensor, mirrored: Tensor, mapped: Tensor) -> Road:
    start, end = (_similar(points, scale, mirrored) for points in (road.start, road.end))
    return Road(start, end, _similar(road.tangent, None, mirrored), road.element, road.valid & mapped[:, None])
