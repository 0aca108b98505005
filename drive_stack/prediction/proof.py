"""A GPU is used only once it has given the CPU's forecasts for made-up frames, with these weights and this map."""

from dataclasses import replace

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.planar import Pose
from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.forecaster import Forecaster
from drive_stack.prediction.frame_forecaster import FrameForecaster
from drive_stack.prediction.histories import HISTORY_STEPS, HISTORY_TIMES, Histories, Observations, resample
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.replay import Record
from drive_stack.prediction.segments import Segments
from drive_stack.prediction.weights import choose_device

REMEDY = "set predictor.device to cpu, or give --device cpu"
SMALL_CROWD = 9
SPREAD, TOP_SPEED, NOISE = 15.0, 12.0, 0.05  # m about a place on the road, m/s, m

# Of probability, position (m), sigma (m), correlation and heading (rad). They leave room for products in TF32.
TOLERANCES = 0.01, 0.2, 0.2, 0.05, 0.05
MOST_ASTRAY = 0.2  # of the targets, since rounding may tip a near tie between two segments or two centres


def proven_forecaster(parameters: PredictorParameters, road: Segments, record: Record | None = None) -> FrameForecaster:
    """On the parameters' device. A GPU replays what `record` makes of a frame, or else launches kernel by kernel."""

    def forecaster(chosen: PredictorParameters) -> FrameForecaster:
        return FrameForecaster(Forecaster(chosen, road), parameters.network_agents)

    on_cpu = forecaster(replace(parameters, device="cpu"))
    if choose_device(parameters.device).type == "cpu":
        return on_cpu
    try:
        on_gpu = forecaster(parameters)
        if record:
            on_gpu.record(record)
        astray = _share_astray(on_gpu, on_cpu, road)
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"the predictor cannot run on the GPU ({cause}): {REMEDY}") from error
    if astray > MOST_ASTRAY:
        raise InputError(f"the GPU's forecasts differ from the CPU's for {astray:.0%} of a trial's agents: {REMEDY}")
    return on_gpu


def _share_astray(tried: FrameForecaster, reference: FrameForecaster, road: Segments) -> float:
    """In the worst frame. Each is new, and they shrink and grow, so that anything left from an earlier one shows."""
    random, place = np.random.default_rng(0), road.start[len(road.start) // 2] if len(road.start) else 0j
    on_road, shares = Pose(place.real, place.imag, 1.0), []
    for agents, pose in ((tried.most_agents, on_road), (SMALL_CROWD, None), (tried.most_agents // 2, on_road)):
        facing = np.exp(2j * np.pi * random.random(min(agents, tried.most_targets)))
        frame = _made_up(agents + 1, random), facing, pose
        found, wanted = (_in_tolerances(*forecaster.learned(*frame)) for forecaster in (tried, reference))
        apart = np.abs(found[:, :, None] - wanted[:, None]).max(-1)  # (B, M, M): equally likely modes may swap
        shares.append(np.mean(~(apart.min(1).max(-1) <= 1)))  # so that NaN is astray
    return float(max(shares))


def _made_up(agents: int, random: np.random.Generator) -> Histories:
    """Of every class, and from one frame old to a whole history."""
    time, yaw = np.tile(HISTORY_TIMES, agents), 2 * np.pi * random.random(agents).repeat(HISTORY_STEPS)
    place, speed = random.normal(0, SPREAD, (agents, 2)) @ [1, 1j], random.uniform(0, TOP_SPEED, agents)
    position = place.repeat(HISTORY_STEPS) + speed.repeat(HISTORY_STEPS) * np.exp(1j * yaw) * time
    position += random.normal(0, NOISE, (len(time), 2)) @ [1, 1j]
    body = random.uniform(0.5, 5, (len(time), 2)), random.integers(len(AgentClass), size=len(time))
    observations = Observations(HISTORY_STEPS * np.arange(agents + 1), time, position, yaw.astype(np.float32), *body)
    return resample(observations, np.arange(agents), random.choice(HISTORY_TIMES, agents))


def _in_tolerances(probability: Array, position: Array, sigma: Array, correlation: Array, yaw: Array) -> Array:
    """All the numbers of each mode in one row (B, M, ...), each in units of its tolerance."""
    fields = zip((probability, position, sigma, correlation, np.exp(1j * yaw)), TOLERANCES, strict=True)
    return np.concatenate([values.reshape(*probability.shape, -1) / tolerance for values, tolerance in fields], -1)
