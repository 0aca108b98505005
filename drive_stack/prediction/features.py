"""From histories and the road to the network's inputs, in each target's own frame.

Written once, in batched torch, for training, live and offline use. Points are complex numbers, so a point p of the
world is (p - origin) · conj(heading) in a target's frame. Shapes: B targets, A agents that a target may attend to,
K of those kept, H history steps, W windows of steps, P road segments.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.branches import side_by_side
from drive_stack.prediction.histories import HISTORY_STEPS, STEP, Histories
from drive_stack.prediction.road_index import RoadIndex
from drive_stack.prediction.segments import Element

STEP_FEATURES, CHANGE_FEATURES, WINDOW_FEATURES, SEGMENT_FEATURES = 16, 5, 20, 15
WINDOWS = 5  # others' histories are averaged over this many windows, as they cost K times the target's
FIT_TIME = 0.45  # s in which an observation's weight in the straight-line fit falls by e
REVERSING = 0.7  # m/s backwards from which a reported yaw is taken to be flipped
YAW_WORTH = 1.5  # m/s; a reported yaw counts as much for the frame's heading as this much speed
LOOK_AHEAD, LEAST_AHEAD = 3.0, 12.0  # s, m: the stretch in front of a target about which inputs are chosen
SIGHT = 250.0  # m
TINY = 1e-6

# Scales that bring inputs near 1. What goes through asinh is resolved finely near zero and bounded far from it.
FAR, CLOSE, JITTER, SPEED, SLOW, SIZE = 30.0, 2.0, 0.2, 10.0, 1.0, 5.0


class Agents(NamedTuple):
    """Histories with the straight line that fits their last second or so: position ≈ origin + velocity · t."""

    origin: Tensor  # (...) complex128
    velocity: Tensor  # (...) complex64
    heading: Tensor  # (...) unit complex64
    residual: Tensor  # (..., H) position less the line; 0 where not seen
    facing: Tensor  # (..., H); 0 where not seen or unknown
    seen: Tensor  # (..., H)
    body: Tensor  # (..., 6) size and class

    def take(self, *index: Tensor | slice | int) -> "Agents":
        return Agents(*(values[index] for values in self))


class Road(NamedTuple):
    """The segments (B, P) about each target, in its frame."""

    start: Tensor
    end: Tensor
    tangent: Tensor
    element: Tensor
    valid: Tensor


class Inputs(NamedTuple):
    velocity: Tensor  # (B, 2) the target's fitted velocity
    body: Tensor  # (B, 6) its size and class
    steps: Tensor  # (B, H, STEP_FEATURES)
    seen: Tensor  # (B, H)
    changes: Tensor  # (B, H - 1, CHANGE_FEATURES)
    ego: Tensor  # (B, W, WINDOW_FEATURES); 0 without one
    neighbours: Tensor  # (B, K, W, WINDOW_FEATURES)
    neighbour_valid: Tensor  # (B, K)
    road: Tensor  # (B, P, SEGMENT_FEATURES)
    road_valid: Tensor  # (B, P)


def fit(histories: Histories) -> Agents:
    """Weighted least squares. The heading is the direction of travel, which gives way to the yaw at a crawl."""
    position, facing, seen, size, classes = histories
    times = history_times(position.device)
    weight = seen * torch.exp(times / FIT_TIME)
    weight = weight / weight.sum(-1, keepdim=True).clamp(min=TINY)
    newest = position.gather(-1, weight.argmax(-1, keepdim=True))
    offset = (position - newest).to(torch.complex64) * seen
    mean_time = (weight * times).sum(-1)
    centred = times - mean_time[..., None]
    velocity = (weight * centred * offset).sum(-1) / ((weight * centred**2).sum(-1) + TINY)
    start = (weight * offset).sum(-1) - velocity * mean_time
    residual = (offset - start[..., None] - velocity[..., None] * times) * seen

    facing = facing * seen
    axis = torch.sgn((weight * facing**2).sum(-1)).sqrt()  # squared, so that a flip by π changes nothing
    forward = velocity + REVERSING * torch.sgn((weight * facing).sum(-1))
    axis = torch.where((axis * forward.conj()).real < 0, -axis, axis)
    heading = torch.sgn(velocity + YAW_WORTH * axis + TINY)
    body = torch.cat([torch.asinh(size / SIZE), _one_hot(classes, len(AgentClass))], -1)
    return Agents(newest[..., 0] + start, velocity, heading, residual, facing, seen, body)


def body_of(body: Tensor) -> tuple[Tensor, Tensor]:
    """The length and the class that `fit` encoded."""
    return SIZE * torch.sinh(body[..., 0]), body[..., 2:].argmax(-1)


def encode(
    targets: Agents, ego: Agents, agents: Agents, others: Tensor, road: Callable[[], Road], neighbours: int
) -> Inputs:
    """`others` (B, A) numbers the `agents` around each target, or is -1. `road` looks up the targets' road."""
    history, own, around, segments = side_by_side(
        others.device,
        lambda: _history_features(targets),
        lambda: _window_features(Agents(*(values[:, None] for values in ego)), targets)[:, 0],
        lambda: _neighbour_features(targets, agents, others, neighbours),
        lambda: road_features(road()),
    )
    velocity = torch.view_as_real(targets.velocity * targets.heading.conj())
    return Inputs._make([velocity, targets.body, *history, own, *around, *segments])


def road_near(index: RoadIndex, origin: Tensor, heading: Tensor, speed: Tensor, count: int) -> Road:
    """The `count` most relevant segments for targets (B,) that are placed in the map's frame."""
    listed, exists = index.near(origin + heading * _reach(speed).clamp(max=2 * FAR) / 2)
    kept, valid = most_relevant(to_local(index.middle[listed], origin, heading), exists, speed, count)
    listed = listed.gather(1, kept)
    start, end = (to_local(points[listed], origin, heading) for points in (index.start, index.end))
    tangent = index.tangent[listed].to(torch.complex64) * heading.conj()[:, None]
    return Road(start, end, tangent, index.element[listed], valid)


def road_features(road: Road) -> tuple[Tensor, Tensor]:
    """The segments (B, P, SEGMENT_FEATURES), and which of them exist."""
    start, end, tangent, element, valid = road
    chord = end - start
    length = _norm(chord)
    share = (-(start * chord.conj()).real / (length**2 + TINY)).clamp(0, 1)
    nearest = start + chord * share
    distance = _norm(nearest)
    features = _join(
        torch.stack([distance / FAR, length / SPEED, length * (1 - share) / SPEED], -1),
        torch.view_as_real(nearest) / (distance[..., None] + JITTER),
        torch.view_as_real(chord) / (length[..., None] + TINY),
        tangent,
        _squash(nearest, CLOSE),
        _squash(end, CLOSE),
        _one_hot(element, len(Element)),
    )
    return torch.where(valid[..., None], features, 0), valid


def most_relevant(places: Tensor, valid: Tensor, speed: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `count` places (B, A) nearest to the stretch ahead: in the least ellipse whose foci are its two ends."""
    detour = _norm(places) + _norm(places - _reach(speed)[:, None])
    detour, kept = torch.where(valid, detour, torch.inf).topk(count, largest=False, sorted=False)
    return kept, detour < 2 * SIGHT


def to_local(points: Tensor, origin: Tensor, heading: Tensor) -> Tensor:
    """Points (B, ...) in the frames (B,). The origin is subtracted before precision is dropped."""
    return (points - origin[:, None]).to(torch.complex64) * heading.conj()[:, None]


def history_times(device: torch.device) -> Tensor:
    return STEP * torch.arange(1 - HISTORY_STEPS, 1, device=device)


def _reach(speed: Tensor) -> Tensor:
    return (LOOK_AHEAD * speed).clamp(min=LEAST_AHEAD)


def _history_features(targets: Agents) -> tuple[Tensor, Tensor, Tensor]:
    turn, times, seen = targets.heading.conj()[:, None], history_times(targets.seen.device), targets.seen
    velocity, residual = targets.velocity[:, None] * turn, targets.residual * turn
    axis = (targets.facing * turn) ** 2
    steps = _join(
        (velocity * times + residual) / SPEED,
        _squash(residual, JITTER),
        axis,
        torch.stack([times.expand_as(seen), seen], -1),
        torch.stack([velocity.real / SPEED, torch.asinh(velocity.imag / JITTER)], -1),
        targets.body[:, None],
    )
    both = (seen[:, 1:] & seen[:, :-1])[..., None]
    changes = _join(_squash(residual.diff(), STEP * SLOW), _squash(axis.diff(), STEP), both)
    return steps * seen[..., None], seen, changes * both


def _neighbour_features(targets: Agents, agents: Agents, others: Tensor, count: int) -> tuple[Tensor, Tensor]:
    others = torch.nn.functional.pad(others, (0, max(0, count - others.shape[1])), value=-1)
    places = to_local(agents.origin[others], targets.origin, targets.heading)
    present = (others >= 0) & agents.seen.any(-1)[others]
    kept, valid = most_relevant(places, present, targets.velocity.abs(), count)
    return _window_features(agents.take(others.gather(1, kept)), targets) * valid[..., None, None], valid


def _window_features(others: Agents, targets: Agents) -> Tensor:
    """Agents (B, K) as (B, K, W, WINDOW_FEATURES)."""
    turn = targets.heading.conj()[:, None, None]
    seen = others.seen.unflatten(-1, (WINDOWS, -1))
    count = seen.sum(-1)
    residual, axis = (
        values.unflatten(-1, (WINDOWS, -1)).sum(-1) / count.clamp(min=1)
        for values in (others.residual, others.facing**2)
    )
    residual, velocity = residual * turn, others.velocity[..., None] * turn
    place = to_local(others.origin, targets.origin, targets.heading)[..., None]
    times = history_times(seen.device).view(WINDOWS, -1).mean(-1)
    features = _join(
        _squash(place + velocity * times + residual, FAR),
        _squash(place, CLOSE),
        velocity / SPEED,
        _squash(velocity - targets.velocity[:, None, None] * turn, SLOW),
        _squash(residual, JITTER),
        axis * turn**2,
        torch.stack([count / seen.shape[-1], torch.asinh(velocity.abs() / SLOW).expand_as(count)], -1),
        others.body[:, :, None],
    )
    return torch.where(others.seen.any(-1)[..., None, None], features, 0)


def _norm(points: Tensor) -> Tensor:
    """Several times faster than `abs`, which guards against an overflow that metres cannot reach."""
    return (points.real.square() + points.imag.square()).sqrt()


def _one_hot(numbers: Tensor, count: int) -> Tensor:
    return numbers[..., None] == torch.arange(count, device=numbers.device)


def _squash(values: Tensor, scale: float) -> Tensor:
    """asinh of each coordinate over the scale, written out because torch's own is not vectorised on the CPU."""
    pairs = torch.view_as_real(values) / scale
    return torch.copysign(torch.log(pairs.abs() + torch.sqrt(pairs * pairs + 1)), pairs)


def _join(*parts: Tensor) -> Tensor:
    """Side by side along a last axis of features; a complex number makes two."""
    columns = [torch.view_as_real(part) if part.is_complex() else part.float() for part in parts]
    return torch.cat([column.expand(*columns[0].shape[:-1], -1) for column in columns], -1)
