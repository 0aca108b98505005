"""Scoring weights on tracks whose future is known, beside constant velocity."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.prediction.features import body_of
from drive_stack.prediction.forecaster import TARGETS_AT_ONCE, forecast_locally
from drive_stack.prediction.histories import FUTURE_TIMES, STEP
from drive_stack.prediction.network import MultiPath
from drive_stack.training.batches import Batch
from drive_stack.training.districts import District, read_district
from drive_stack.training.metrics import constant_velocity_scores, scores
from drive_stack.training.moments import scored_moments, usual_horizon
from drive_stack.training.recorded import RecordedTraffic
from drive_stack.training.sketches import Sketch, sketch
from drive_stack.training.stream import by_kind, load

GENERATED_EXAMPLES, WORLDS_AT_ONCE = 4000, 20
SKETCHED = 4  # of the best, and of the worst
LEAST_TRAVEL = 5.0  # m for a best scene, which would else be a parked car

Labels = dict[str, Array]  # columns that say which example each row is


class Examples(NamedTuple):
    batch: Batch
    labels: Labels
    horizon: float  # s


class Evaluation(NamedTuple):
    horizon: float  # s
    labels: Labels
    scores: dict[str, Array]  # each metric, for each example
    best: dict[int, Sketch]  # by example, from the least final error up
    worst: dict[int, Sketch]  # from the greatest down

    def summary(self) -> dict[str, Any]:
        means = {name: round(float(values.mean()), 4) for name, values in self.scores.items()}
        return {"examples": len(self.scores["min_fde"]), "horizon_s": self.horizon, **means}


def evaluate_network(network: MultiPath, examples: Iterable[Examples]) -> Evaluation:
    """Examples whose place at the horizon is not known are left out."""
    labels: dict[str, list[Array]] = defaultdict(list)
    found: dict[str, list[Array]] = defaultdict(list)
    best, worst, count, horizon = _Extremes(), _Extremes(), 0, math.nan
    for batch, names, horizon in examples:
        step = round(horizon / STEP)
        known = batch.valid[:, step]
        if not known.any():
            continue
        batch = batch.take(known)
        mixture, truth = forecast_locally(network, batch.inputs), (batch.future, batch.valid, step)
        metrics = scores(mixture, *truth) | constant_velocity_scores(batch.inputs.velocity, *truth)
        for name, values in metrics.items():
            found[name].append(values.cpu().numpy())
        for name, column in names.items():
            labels[name].append(column[known.cpu().numpy()])
        labels["agent_class"].append(body_of(batch.inputs.body)[1].cpu().numpy())
        error, travel = found["min_fde"][-1], batch.future[:, step].norm(dim=-1).cpu().numpy()
        for extremes, merit in ((best, np.where(travel > LEAST_TRAVEL, -error, -np.inf)), (worst, error)):
            for row in extremes.contenders(merit):
                extremes.add(merit[row], count + row, sketch(batch, mixture, row, step))
        count += len(error)
    if not count:
        raise InputError(
            "no track to predict is seen both at a present and one horizon later: give a shorter --horizon, "
            "or --all-tracks if none is marked"
        )
    joined = ({name: np.concatenate(parts) for name, parts in columns.items()} for columns in (labels, found))
    return Evaluation(horizon, next(joined), next(joined), best.sketches(), worst.sketches())


def recorded_examples(
    districts: Iterable[tuple[District, Labels]], network: MultiPath, horizon: float | None, all_tracks: bool
) -> Iterator[Examples]:
    """The districts' tracks to predict, or all. Labels are by track. The first district may settle the horizon."""
    for district, labels in districts:
        cases, traffic = district.cases, RecordedTraffic(district, _device(network))
        horizon = horizon or usual_horizon(cases)
        tracks, now = scored_moments(cases, cases.marked | all_tracks, horizon)
        for start in range(0, len(tracks), TARGETS_AT_ONCE):
            part = slice(start, start + TARGETS_AT_ONCE)
            names = {name: column[tracks[part]] for name, column in labels.items()}
            batch = traffic.examples(tracks[part], now[part], network.sizes)
            yield Examples(batch, names | {"timestamp_ms": np.round(1000 * now[part], 3)}, horizon)


def prepared_examples(
    files: Sequence[Path], network: MultiPath, horizon: float | None, all_tracks: bool
) -> Iterator[Examples]:
    """From districts, or from generated worlds. Those are disturbed as in training, the same on every run."""
    worlds, districts = by_kind(files)
    if worlds and districts:
        raise InputError("the folder holds both generated and recorded traffic: evaluate them apart")
    yield from recorded_examples(((read_district(file), {}) for file in districts), network, horizon, all_tracks)
    torch.manual_seed(0)
    for start in range(0, len(worlds), WORLDS_AT_ONCE):
        window = worlds[start : start + WORLDS_AT_ONCE]
        draw = load(window, _device(network))
        for _ in range(math.ceil(GENERATED_EXAMPLES * len(window) / len(worlds) / TARGETS_AT_ONCE)):
            yield Examples(draw(TARGETS_AT_ONCE, network.sizes), {}, horizon or round(FUTURE_TIMES[-1]))


class _Extremes:
    """The SKETCHED examples of the greatest merit so far."""

    def __init__(self) -> None:
        self._kept: list[tuple[float, int, Sketch]] = []

    def contenders(self, merit: Array) -> list[int]:
        least = self._kept[-1][0] if len(self._kept) == SKETCHED else -np.inf
        return [int(row) for row in np.argsort(-merit)[:SKETCHED] if merit[row] > least]

    def add(self, merit: float, example: int, drawn: Sketch) -> None:
        self._kept = sorted([*self._kept, (merit, example, drawn)], key=lambda kept: -kept[0])[:SKETCHED]

    def sketches(self) -> dict[int, Sketch]:
        return {example: drawn for _, example, drawn in self._kept}


def _device(network: MultiPath) -> torch.device:
    return next(network.parameters()).device
