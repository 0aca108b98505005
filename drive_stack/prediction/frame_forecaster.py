"""One perception frame's forecasts: by the network for the first agents, at a steady velocity for the rest."""

import cmath

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from drive_stack.core.arrays import Array
from drive_stack.core.planar import Pose, wrap
from drive_stack.prediction.features import fit
from drive_stack.prediction.forecaster import Forecaster
from drive_stack.prediction.histories import FUTURE_STEPS, FUTURE_TIMES, STEP, Histories, Observations, resample
from drive_stack.prediction.replay import Record, Replay
from drive_stack.prediction.scene import Roles, Scene

BYSTANDERS = 96  # agents beyond the network's own that can still be their neighbours
CREEP, YAW_LAG = 0.4, 1.0  # m/s under which a forecast does not turn; m of travel in which its yaw follows its path
LONGEST_STEP = 8.0  # m; bounds an exponent
STEADY_SIGMA = 0.3 + 0.3 * FUTURE_TIMES + 0.15 * FUTURE_TIMES**2  # m about a constant velocity


class FrameForecaster:
    """Both methods give the probability, position, sigma, correlation and yaw that `Forecasts` has."""

    def __init__(self, forecaster: Forecaster, most_targets: int) -> None:
        self.forecaster, self.most_targets, self.most_agents = forecaster, most_targets, most_targets + BYSTANDERS
        self.replay: Replay | None = None

    def record(self, record: Record) -> None:
        """From now on `learned` replays one recording, whatever the number of agents."""
        self.replay = Replay(self.compute, self.largest(), self.forecaster.device, record)

    def learned(self, histories: Histories, facing: Array, map_from_frame: Pose | None) -> list[Array]:
        """For the first agents, one for each `facing`. The last of the histories is the vehicle's own."""
        arguments = _arguments(histories, facing, map_from_frame)
        if self.replay:
            return self.replay(arguments, len(facing))
        results = self.compute(*(values.to(self.forecaster.device) for values in arguments))
        return [values.cpu().contiguous().numpy() for values in results]

    def steady(self, histories: Histories, facing: Array) -> list[Array]:
        """Every mode is the same, and the first has all the probability."""
        agents = fit(histories)
        origin, velocity = (torch.view_as_real(values).numpy() for values in (agents.origin, agents.velocity))
        count, modes, steps = shape = len(origin), self.forecaster.network.sizes.forecast_modes, FUTURE_STEPS
        path = origin[:, None] + velocity[:, None] * FUTURE_TIMES[:, None]
        return [
            np.tile(np.eye(1, modes), (count, 1)),
            path[:, None].repeat(modes, axis=1),
            np.tile(STEADY_SIGMA[:, None].repeat(2, axis=1), (count, modes, 1, 1)),
            np.zeros(shape),
            np.angle(facing).repeat(modes * steps).reshape(shape),
        ]

    @torch.inference_mode()
    def compute(self, facing: Tensor, map_from_frame: Tensor, *agents: Tensor) -> tuple[Tensor, ...]:
        """All that runs on the device. `agents` are the fields of Histories and then those of Roles."""
        split = len(Histories._fields)
        histories, roles = Histories(*agents[:split]), Roles(*agents[split:])
        futures = self.forecaster.forecast(Scene(histories, roles, len(histories.seen)), map_from_frame)
        return *futures, yaw_along(futures.position, facing)

    def largest(self) -> list[Tensor]:
        """Arguments of `compute` for as many agents as it ever gets, all standing at the origin."""
        body = np.zeros(1, np.float32), np.zeros((1, 2)), np.zeros(1, int)
        standing = Observations(np.arange(2), np.zeros(1), np.zeros(1, complex), *body)
        histories = resample(standing, np.zeros(self.most_agents + 1, int), np.zeros(self.most_agents + 1))
        return _arguments(histories, np.ones(self.most_targets, complex), Pose())


def yaw_along(paths: Tensor, facing: Tensor) -> Tensor:
    """The yaw (N, M, T) of boxes that face `facing` (N,) now and follow paths (N, M, T, 2).

    It is the path's direction, averaged with weights that fade over the distance travelled, so it cannot change while
    the agent stands. Directions are squared, so that reversing does not turn the box round.
    """
    steps = torch.view_as_complex(paths).diff() * facing.conj()[:, None, None]
    length = (steps.real.square() + steps.imag.square()).sqrt()
    weight = pad((length - CREEP * STEP).clamp(0, LONGEST_STEP).cumsum(-1) / YAW_LAG, (1, 0)).exp()
    axis = 1 + (steps * steps * (weight.diff() / length.clamp(min=CREEP * STEP).square())).cumsum(-1)
    twice = pad(torch.atan2(axis.imag.contiguous(), axis.real.contiguous()), (2, 0))
    return wrap(facing.angle()[:, None, None] + wrap(twice.diff()).cumsum(-1) / 2)  # type: ignore[type-var]


def _arguments(histories: Histories, facing: Array, map_from_frame: Pose | None) -> list[Tensor]:
    agents, targets = len(histories.seen), np.arange(len(facing))
    roles = targets, np.full_like(targets, agents - 1), np.zeros_like(targets), np.full_like(targets, agents)
    x, y, yaw = map_from_frame or Pose()
    placement = np.array([complex(x, y), cmath.rect(map_from_frame is not None, yaw)])
    return [torch.from_numpy(facing), torch.from_numpy(placement), *histories, *map(torch.from_numpy, roles)]
