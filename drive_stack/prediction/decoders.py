"""From a head's numbers to a mode's Gaussians: by way of positions, or of a vehicle's controls.

A mode's numbers are a logit, a few that correct the fitted present, and then some for each knot, between which the
outputs are linear in time. Shapes: B targets, M modes, T steps.
"""

import torch
from torch import Tensor, nn

from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.features import body_of
from drive_stack.prediction.histories import FUTURE_STEPS, STEP
from drive_stack.prediction.mixture import Mixture

KNOTS = 13  # one every 0.5 s
SIGMA_FLOOR = 0.04  # m; without one the loss of a parked car has no lower bound
SIGMA_START, SIGMA_GROWTH = 0.2, 0.5  # m, m/s for an output of 0
LOG_SIGMA_RANGE = 5.0
MAX_CORRELATION = 0.95
SPREAD_OUTPUTS = (2, 1)  # at each knot: log σ, correlation

VELOCITY_SCALE = (3.0, 1.5)  # m/s along and across for an output of 1

MAX_ACCELERATION, MAX_TURN_RATE = 8.0, 2.0  # m/s², rad/s
ACCELERATION_SCALE, TURN_SCALE, HEADING_SCALE = 1.5, 0.1, 0.05  # m/s², rad/s, rad for a small output of 1
LEAST_RADIUS = 3.5  # m, of a vehicle's turn
AXLE_BEHIND = 0.3  # of the length, from the box's centre to the rear axle


class Decoder(nn.Module):
    basis: Tensor
    times: Tensor

    def __init__(self, start_outputs: int, motion_outputs: int) -> None:
        super().__init__()
        self._parts = 1, start_outputs, KNOTS * (motion_outputs + sum(SPREAD_OUTPUTS))
        self._at_knot = motion_outputs, *SPREAD_OUTPUTS
        self.outputs = sum(self._parts)
        at_knot = torch.linspace(0, KNOTS - 1, FUTURE_STEPS)[:, None] - torch.arange(KNOTS)
        self.register_buffer("basis", (1 - at_knot.abs()).clamp(min=0), persistent=False)  # (T, KNOTS)
        self.register_buffer("times", STEP * torch.arange(FUTURE_STEPS), persistent=False)

    def forward(self, outputs: Tensor, velocity: Tensor, body: Tensor) -> Mixture:
        """Outputs (B, M, self.outputs), for targets of this fitted velocity (B, 2) and body."""
        logits, start, knots = outputs.split(self._parts, -1)
        # Time is the last axis until the end, so that the arithmetic runs along long rows.
        motion, spread, lean = (knots.unflatten(-1, (KNOTS, -1)).mT @ self.basis.T).split(self._at_knot, -2)
        mean = SIGMA_START * start[..., :2, None] + self.path(start[..., 2:], motion, velocity, body)
        factor = torch.exp(LOG_SIGMA_RANGE * torch.tanh(spread / LOG_SIGMA_RANGE))
        sigma = SIGMA_FLOOR + (SIGMA_START + SIGMA_GROWTH * self.times) * factor
        return Mixture(logits[..., 0], mean.mT, sigma.mT, MAX_CORRELATION * torch.tanh(lean[..., 0, :]))

    def path(self, start: Tensor, motion: Tensor, velocity: Tensor, body: Tensor) -> Tensor:
        """How far the box's centre has moved (B, M, 2, T)."""
        raise NotImplementedError


class Positions(Decoder):
    """The path is free: the integral of the fitted velocity, with a gain on it and a velocity added."""

    velocity_scale: Tensor

    def __init__(self) -> None:
        super().__init__(start_outputs=2, motion_outputs=3)
        self.register_buffer("velocity_scale", torch.tensor(VELOCITY_SCALE)[:, None], persistent=False)

    def path(self, start: Tensor, motion: Tensor, velocity: Tensor, body: Tensor) -> Tensor:
        added, gain = motion.split((2, 1), -2)
        return _summed(_midway(velocity[:, None, :, None] * (1 + gain / 4) + added * self.velocity_scale))


class Controls(Decoder):
    """Bounded acceleration and turn rate drive the rear axle by the midpoint rule, so a vehicle's path is feasible."""

    def __init__(self) -> None:
        super().__init__(start_outputs=4, motion_outputs=2)

    def path(self, start: Tensor, motion: Tensor, velocity: Tensor, body: Tensor) -> Tensor:
        length, classes = body_of(body)
        is_vehicle = (classes == AgentClass.VEHICLE)[:, None, None]
        speed_change, heading_change = start[..., None].unbind(-2)
        acceleration, turn_rate = _midway(motion).unbind(-2)
        acceleration = MAX_ACCELERATION * torch.tanh(acceleration * (ACCELERATION_SCALE / MAX_ACCELERATION))
        speed = _midway(velocity[:, None, :1] + speed_change + _summed(acceleration))
        limit = torch.where(is_vehicle, speed.abs() / LEAST_RADIUS, MAX_TURN_RATE)
        turn_rate = MAX_TURN_RATE * torch.tanh(turn_rate * (TURN_SCALE / MAX_TURN_RATE))
        heading = HEADING_SCALE * heading_change + _summed(turn_rate.clamp(-limit, limit))
        ahead = _direction(heading)
        lever = (AXLE_BEHIND * length[:, None, None] * is_vehicle)[..., None]
        return _summed(speed[..., None, :] * _direction(_midway(heading))) + lever * (ahead - ahead[..., :1])


def _midway(values: Tensor) -> Tensor:
    return (values[..., 1:] + values[..., :-1]) / 2


def _summed(rates: Tensor) -> Tensor:
    """The integral at T steps, from 0, of rates over the T - 1 intervals between them."""
    return nn.functional.pad(STEP * rates.cumsum(-1), (1, 0))


def _direction(heading: Tensor) -> Tensor:
    return torch.stack([heading.cos(), heading.sin()], -2)


DECODERS: dict[str, type[Positions | Controls]] = {"positions": Positions, "controls": Controls}
