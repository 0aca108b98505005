"""Training examples: SUMO's tidy traffic as less tidy people would drive it and as real trackers would report it.

A scene is seen by a fine tracker (small, mostly white noise; boxes) or a rough one (centroids whose error is large,
correlated in time, mostly along the track and different for each track, on an uneven clock). The rough one's sizes
were chosen on the training split of Argoverse 1. A target's future keeps the slow part of the error, so that the
ellipses of a rough track cover where it will be reported.
"""

import torch
from torch import Tensor

from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.features import encode, fit, road_near
from drive_stack.prediction.histories import HISTORY_STEPS, STEP, Histories
from drive_stack.prediction.segments import Element
from drive_stack.prediction.sizes import Sizes
from drive_stack.training.batches import Batch
from drive_stack.training.draws import PRESENT, Draws, from_present
from drive_stack.training.traffic import Cast, Traffic

# Drivers
PACE_SPREAD = 0.12  # of the logarithm of a whole scene's speed
SPEED_WANDER = 0.3  # m/s, the median over tracks
LANE_OFFSET, LANE_WANDER = 0.25, 0.07  # m; m/s, the median over tracks

# Trackers
ROUGH_SHARE = 0.5
FINE_NOISE = (0.01, 0.2)  # m, the range over scenes
ROUGH_NOISE, ROUGH_ACROSS = 0.12, 0.33  # m along the track, the median over tracks; the share of that across it
ROUGH_DRIFT = 1.5  # the slow error over the quick one
FLICKER_TIME, DRIFT_TIME = 0.25, 1.0  # s
YAW_NOISE = (0.005, 0.2)  # rad
MAP_SHARE, EGO_SHARE = 0.85, 0.5


def draw_batch(traffic: Traffic, scenes: int, sizes: Sizes) -> Batch:
    cast = traffic.draw(scenes)
    draws = Draws(scenes, cast.track.shape[1], traffic.device)
    rough = draws.chance(draws.scene, ROUGH_SHARE)
    times, rate = _driven_times(cast, draws)
    position, yaw, exists = traffic.poses(cast, times + rate * _stamp_error(rough, draws))
    facing = torch.exp(1j * yaw)
    quick, slow = _position_error(rough, draws)
    position = position + facing * (1j * _lane_error(cast, position, draws) + slow)
    reported = position + facing * quick
    has_yaw, has_size, has_class = _reported_fields(rough, draws)
    histories = Histories(
        reported[..., :HISTORY_STEPS],
        (facing * _yaw_error(draws) * has_yaw)[..., :HISTORY_STEPS],
        _seen(exists, draws),
        cast.size * draws.around((*cast.track.shape, 2), 1, 0.08) * has_size,
        torch.where(has_class[..., 0], cast.classes, AgentClass.UNKNOWN),
    )
    return _encode(histories, position[:, 0, PRESENT:], exists[:, 0, PRESENT:], traffic, draws, sizes)


def _encode(histories: Histories, future: Tensor, valid: Tensor, traffic: Traffic, draws: Draws, sizes: Sizes) -> Batch:
    scenes, company = histories.classes.shape
    agents = fit(Histories(*(values.flatten(0, 1) for values in histories)))
    numbers = torch.arange(scenes * company, device=draws.device).view(scenes, company)
    targets, ego = (
        agents.take(numbers[:, 0]),
        agents.take(numbers[:, 0] + draws.uniform((scenes,), 1, company - 1).long()),
    )
    ego = ego._replace(seen=ego.seen & draws.chance((scenes, 1), EGO_SHARE))
    road = road_near(traffic.road, targets.origin, targets.heading, targets.velocity.abs(), sizes.segments)
    road = road._replace(valid=road.valid & _mapped(road.element == Element.CROSSWALK, draws))
    return Batch.of(
        encode(targets, ego, agents, numbers[:, 1:], lambda: road, sizes.neighbours), targets, future, valid
    )


def _mapped(is_crosswalk: Tensor, draws: Draws) -> Tensor:
    """Which segments (B, P) are on the map. There may be none, or one without crosswalks, or one with holes."""
    scene = (len(is_crosswalk), 1)
    holes = draws.chance(is_crosswalk.shape, draws.chance(scene, 0.08) * draws.uniform(scene, 0, 0.7))
    return draws.chance(scene, MAP_SHARE) & (~is_crosswalk | draws.chance(scene, 0.5)) & ~holes


def _driven_times(cast: Cast, draws: Draws) -> tuple[Tensor, Tensor]:
    """The simulation's time at each step, and its rate. Varying the speed through time keeps a standing agent still."""
    wander = draws.around(draws.track, SPEED_WANDER, 0.7) / cast.speed[..., None].clamp(min=4)
    signal = 0.95 * draws.signal(1.8, smooth=True) + 0.3 * draws.signal(0.5, smooth=True)
    rate = draws.around(draws.scene, 1, PACE_SPREAD) * torch.exp(wander.clamp(max=0.3) * signal)
    return from_present(rate), rate


def _lane_error(cast: Cast, position: Tensor, draws: Draws) -> Tensor:
    """How far left of SUMO's path an agent is. It changes only while the agent moves."""
    speed = position.diff(prepend=position[..., :1]).abs().float() / STEP
    full_speed = torch.where(cast.classes == AgentClass.PEDESTRIAN, 1.0, 6.0)[..., None]
    drift = draws.around(draws.track, LANE_WANDER, 0.6) * draws.signal(0.9, smooth=True)
    offset = draws.around(draws.scene, LANE_OFFSET, 0.6) * draws.normal(draws.track)
    return offset + from_present(drift * (speed / full_speed).clamp(max=1))


def _stamp_error(rough: Tensor, draws: Draws) -> Tensor:
    """Seconds by which a pose is later than its stamp says: jitter, poses repeated, and frames skipped unannounced."""
    jitter = draws.between(draws.track, 0.001, 0.025) * draws.normal(draws.step)
    repeated = draws.chance(draws.step, draws.chance(draws.track, 0.3) * draws.uniform(draws.track, 0, 0.22))
    skip_rate = draws.chance(draws.scene, 0.2) * draws.uniform(draws.scene, 0.05, 0.4)
    phase = draws.uniform(draws.scene)
    skipped = torch.floor(skip_rate * draws.steps + phase) + (skip_rate > 0) * (0.5 - phase)
    past = draws.steps <= 0
    return rough * (past * (jitter - STEP * repeated) + STEP * torch.where(past, skipped, skip_rate * draws.steps))


def _position_error(rough: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """The quick and the slow error, as along + i across."""
    fine_level = draws.between(draws.scene, *FINE_NOISE) * draws.around(draws.track, 1, 0.3)
    level = torch.where(rough, draws.around(draws.track, ROUGH_NOISE, 0.7), fine_level)
    across = torch.where(rough, draws.around(draws.track, ROUGH_ACROSS, 0.5), draws.uniform(draws.scene, 0.5, 1.2))
    drift = torch.where(rough, draws.around(draws.track, ROUGH_DRIFT, 0.5), draws.uniform(draws.scene, 0, 1.2))
    bursts = torch.exp(0.5 * rough * draws.signal(DRIFT_TIME))
    outliers = 1 + 4 * draws.chance(draws.step, torch.where(rough, 0.02, 0.002))
    white = draws.uniform(draws.track, 0.1, 1)
    quick, slow = [], []
    for scale in (level, level * across.clamp(max=1.2)):
        flicker = (1 - white**2).sqrt() * draws.signal(FLICKER_TIME)
        quick.append(scale * bursts * (white * outliers * draws.normal(draws.step) + flicker))
        slow.append(scale * drift * draws.signal(DRIFT_TIME))
    return torch.complex(*quick), torch.complex(*slow)


def _yaw_error(draws: Draws) -> Tensor:
    """As a rotation. Some boxes face backwards."""
    error = draws.between(draws.scene, *YAW_NOISE) * (0.8 * draws.normal(draws.step) + 0.6 * draws.signal(DRIFT_TIME))
    return torch.exp(1j * (error + torch.pi * draws.chance(draws.track, 0.08)))


def _reported_fields(rough: Tensor, draws: Draws) -> list[Tensor]:
    """Whether yaw, size and class are reported. A tracker that gives boxes mostly gives all three."""
    boxes = draws.chance(draws.scene, torch.where(rough, 0.2, 0.9))
    share = torch.where(boxes, 0.93, 0.08)
    return [draws.chance(draws.scene, share) & draws.chance(draws.track, 0.97) for _ in range(3)]


def _seen(exists: Tensor, draws: Draws) -> Tensor:
    """Tracks that are young, drop frames or were just lost; trackers that are slow, half blind or just started."""
    age, shape = -draws.steps[:HISTORY_STEPS], (*draws.track[:2], HISTORY_STEPS)
    lost_for = (draws.chance(draws.track, 0.06) * draws.between(draws.track, 1, 12)).long()
    young = draws.chance(draws.track, 0.12) | draws.chance(draws.scene, 0.04)
    length = torch.where(young, draws.between(draws.track, 1, HISTORY_STEPS).long(), HISTORY_STEPS)
    period = torch.where(draws.chance(draws.scene, 0.06), draws.between(draws.scene, 2, 6).long(), 1)
    dropped = draws.chance(shape, draws.chance(draws.scene, 0.5) * draws.uniform(draws.track) ** 2 * 0.3)
    seen = (age > lost_for) & (age < lost_for + length) & (age % period == 0) & ~dropped | (age == lost_for)
    hidden = draws.chance(draws.track, draws.uniform(draws.scene) ** 4)
    hidden[:, 0] = False
    return exists[..., :HISTORY_STEPS] & seen & ~hidden
