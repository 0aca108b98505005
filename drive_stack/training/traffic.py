"""All the prepared traffic on one device, and true scenes drawn from it in batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drive_stack.core.arrays import Array
from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.features import most_relevant, to_local
from drive_stack.prediction.road_index import RoadIndex
from drive_stack.prediction.segments import Segments
from drive_stack.training.recordings import FRAME, Recording

WORLD_SPACING = 1e4  # m; the worlds lie side by side in one plane, out of each other's sight
MIRRORED_EVERY = 5  # worlds, which then drive on the left
COMPANY = 24  # agents drawn with each target
LEAST_FUTURE = 1.0  # s that a target must go on for

# How often a pose is drawn. It depends on nothing in the future, which would bias the modes' probabilities.
CLASS_WEIGHT = {AgentClass.VEHICLE: 1.0, AgentClass.CYCLIST: 1.0, AgentClass.PEDESTRIAN: 0.8}
SPEED_WEIGHT = ((0.05, 0.3, 4.0, 12.0), (0.15, 0.6, 0.8, 1.4))  # m/s, weight


class Cast(NamedTuple):
    """The agents (B, 1 + COMPANY) of B scenes, each with its target first."""

    track: Tensor
    frame: Tensor  # of the present, counted from the track's first
    present: Tensor  # False for padding
    speed: Tensor
    size: Tensor
    classes: Tensor


class Traffic:
    def __init__(self, recordings: Sequence[Recording], device: torch.device) -> None:
        def on_device(values: Array) -> Tensor:
            return torch.from_numpy(values).to(device)

        worlds = [_placed(recording, number) for number, recording in enumerate(recordings)]
        *columns, roads = zip(*worlds, strict=True)
        self._first, self._count, self._classes, size, self._position, yaw = (
            on_device(np.concatenate(column)) for column in columns
        )
        self._size, self._yaw = size.float(), yaw.float()
        self._start = self._count.cumsum(0) - self._count  # each track's first row
        tracks = np.array([len(world.poses) for world in worlds])
        self._world_start = on_device(np.repeat(tracks.cumsum() - tracks, tracks))  # by track
        self._world_size = on_device(np.repeat(tracks, tracks))
        self._slots = torch.arange(max(tracks.max(), COMPANY), device=device)
        self._cumulative_weight = on_device(np.concatenate([_weights(world) for world in worlds])).cumsum(0)
        self.road = RoadIndex(Segments.joined(list(roads)), device)
        self.device = device

    def draw(self, scenes: int) -> Cast:
        share = torch.rand(scenes, dtype=torch.float64, device=self.device)
        row = torch.searchsorted(self._cumulative_weight, share * self._cumulative_weight[-1])
        target = (torch.searchsorted(self._start, row, right=True) - 1)[:, None]
        now = row[:, None] - self._start[target] + self._first[target]
        exists = self._slots < self._world_size[target]
        others = self._world_start[target] + self._slots * exists
        rows, alive = self._rows(others, now - self._first[others])
        heading = torch.exp(1j * self._yaw[row])
        places = to_local(self._position[rows], self._position[row], heading)
        kept, near = most_relevant(places, exists & alive & (others != target), self._speed(row), COMPANY)
        track = torch.cat([target, others.gather(1, kept)], 1)
        frame, present = now - self._first[track], torch.cat([torch.ones_like(near[:, :1]), near], 1)
        speed = self._speed(self._rows(track, frame)[0])
        return Cast(track, frame, present, speed, self._size[track], self._classes[track])

    def poses(self, cast: Cast, times: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The position, the yaw and whether the agent is there, at times (B, A, S) after the present."""
        frame = cast.frame[..., None] + times / FRAME
        whole = frame.floor().long()
        (before, begun), (after, lasts) = (self._rows(cast.track[..., None], whole + step) for step in (0, 1))
        position, yaw = (
            values[before] + (frame - whole) * (values[after] - values[before])
            for values in (self._position, self._yaw)
        )
        return position, yaw, begun & lasts & cast.present[..., None]

    def _rows(self, track: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
        held = torch.minimum(frame.clamp(min=0), self._count[track] - 1)
        return self._start[track] + held, held == frame

    def _speed(self, row: Tensor) -> Tensor:
        return (self._position[row] - self._position[row - 1]).abs().float() / FRAME


def _placed(recording: Recording, number: int) -> Recording:
    position, yaw, (start, end, tangent, element) = recording.position, recording.yaw, recording.road
    if number % MIRRORED_EVERY == MIRRORED_EVERY - 1:
        position, yaw, start, end, tangent = position.conj(), -yaw, start.conj(), end.conj(), tangent.conj()
    shift = number * WORLD_SPACING
    road = Segments(start + shift, end + shift, tangent, element)
    return recording._replace(position=position + shift, yaw=yaw, road=road)


def _weights(world: Recording) -> Array:
    speed = np.abs(np.diff(world.position, prepend=0)) / FRAME
    left = np.repeat(world.poses.cumsum(), world.poses) - np.arange(len(speed))  # poses from this one on
    usable = (left < np.repeat(world.poses - 1, world.poses)) & (left * FRAME > LEAST_FUTURE)
    by_class = np.repeat([CLASS_WEIGHT[kind] for kind in world.classes], world.poses)
    return usable * by_class * np.interp(speed, *SPEED_WEIGHT)
