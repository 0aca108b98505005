"""The predictor's time for one frame, and its accuracy on the recorded traffic in $DRIVE_STACK_DATA, if that is set."""

import os
import tarfile
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer

from drive_stack.core.arrays import Array
from drive_stack.core.frames import FrameTree
from drive_stack.core.planar import Pose
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import AgentClass, Forecasts, Tracks
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.prediction.histories import HISTORY_STEPS, STEP
from drive_stack.prediction.parameters import Device, PredictorParameters
from drive_stack.prediction.predictor import Predictor

SCORED_STEPS = 30
MISS, CHI2_95 = 2.0, 5.991  # m; the 95 % quantile with two degrees of freedom
POSITION_NOISE, YAW_NOISE = 0.1, 0.02  # m, rad; added to NGSIM's tracks


def street_grid(blocks: int) -> LaneMap:
    """Two-way streets every 60 m, with a lane for each block and direction."""
    corners = 60.0 * (np.indices((blocks, blocks)).reshape(2, -1).T - blocks // 2) @ [1, 1j]
    lines = [corner + way * (np.array([0, 60]) - 2j) for corner in corners for way in (1, 1j, -1, -1j)]
    centres = [np.stack([line.real, line.imag], axis=-1) for line in lines]
    return LaneMap({number: Lane(number, centre, centre, centre) for number, centre in enumerate(centres)})


def feed(predictor: Predictor, stamp: float, names: list[str], boxes: Array, ego: Array) -> Forecasts:
    """One frame of cars (N, 5: x, y, yaw, length, width), seen by a vehicle that stands at `ego`."""
    predictor.observe(EgoState(Motion(stamp, (*ego, 0), (0, 0, 0, 1), (0, 0, 0), (0, 0, 0)), Pose()))
    x, y, yaw, length, width = boxes.T
    position, size = np.column_stack([x, y, 0 * x]), np.column_stack([length, width])
    orientation = np.column_stack([0 * x, 0 * x, np.sin(yaw / 2), np.cos(yaw / 2)])
    classes = np.full(len(x), AgentClass.VEHICLE)
    return predictor.predict(Tracks(stamp, "map", names, position, orientation, size, classes))


def frame_time(parameters: PredictorParameters, blocks: int, agents: int) -> dict[str, float]:
    """Process time on the CPU, which other work on the machine does not add to; wall time on a GPU."""
    lane_map = street_grid(blocks)
    predictor = Predictor(parameters, FrameTree(), lane_map)
    clock = time.perf_counter if parameters.device == "cuda" else time.process_time
    boxes = np.random.default_rng(0).uniform([-90, -90, 0, 4, 1.7], [60, 90, 0, 5, 2], (agents, 5))
    names, times = [str(number) for number in range(agents)], []
    for frame in range(200):
        boxes[:, 0] += 2 * STEP
        start = clock()
        feed(predictor, frame * STEP, names, boxes, np.zeros(2))
        times.append(1e3 * (clock() - start))
    median, worst = np.percentile(times[HISTORY_STEPS:], [50, 99])
    return {"tracks": agents, "lanes": len(lane_map.lanes), "median ms": median, "99 % ms": worst}


def score(probability: Array, path: Array, spread: Array, history: Array, future: Array) -> dict[str, float]:
    """Paths (M, T) as x + iy, and σx, σy and ρ (M, 3) at their ends. The best mode is the one that ends nearest."""
    error = np.abs(path - future)
    best = error[:, -1].argmin()
    (sigma_x, sigma_y, correlation), off = spread[best], future[-1] - path[best, -1]
    u, w = off.real / sigma_x, off.imag / sigma_y
    velocity = (history[-1] - history[-6]) / (5 * STEP)
    return {
        "minADE": error[best].mean(),
        "minFDE": error[best, -1],
        "miss": error[best, -1] > MISS,
        "inside 95 %": (u * u + w * w - 2 * correlation * u * w) / (1 - correlation**2) < CHI2_95,
        "FDE likeliest": error[probability.argmax(), -1],
        "FDE constant velocity": abs(history[-1] + velocity * STEP * len(future) - future[-1]),
    }


def argoverse_scores(folder: Path, parameters: PredictorParameters, with_map: bool) -> Iterator[dict[str, float]]:
    from drive_stack.datasets.map_files import read_map
    from drive_stack.datasets.track_tables import read_track_table
    from drive_stack.offline.predict import predict_table

    for file in sorted(folder.glob("*_validation.parquet")):
        table = read_track_table(file)
        lane_map = read_map(file.with_name(file.name.split("_")[0] + ".osm"), for_tracks=True) if with_map else None
        past = table.groupby("case_id")["timestamp_ms"].rank(method="dense") <= HISTORY_STEPS
        forecasts = predict_table(table[past], lane_map, parameters).forecasts.groupby("case_id")
        for case, rows in table[table["track_to_predict"]].groupby("case_id"):
            history, future = np.split(rows[["x", "y"]].to_numpy() @ [1, 1j], [HISTORY_STEPS])
            modes = forecasts.get_group(case)
            values = modes[["probability", "x", "y", "sigma_x", "sigma_y", "correlation"]].to_numpy()
            values = values.reshape(modes["mode"].nunique(), -1, 6)[:, 1 : 1 + SCORED_STEPS]
            yield score(values[:, 0, 0], values[..., 1:3] @ [1, 1j], values[:, -1, 3:], history, future)


def ngsim_scores(archive: Path, parameters: PredictorParameters) -> Iterator[dict[str, float]]:
    """The live predictor after 2 s of each motorway scenario, with the network for every car and ours far away."""
    from drive_stack.datasets import commonroad
    from drive_stack.maps.xml_file import read_xml

    random = np.random.default_rng(0)
    with tarfile.open(archive) as files, tempfile.TemporaryDirectory() as scratch:
        files.extractall(scratch, filter="data")
        for path in sorted(Path(scratch).rglob("USA_US101*.xml")):
            scenario, _ = commonroad.open_file(read_xml(path), path)
            cars = [car for car in commonroad.agents(scenario, 0) if not car.start and len(car.boxes) >= HISTORY_STEPS]
            if not cars:
                continue
            true = np.stack([car.boxes[:HISTORY_STEPS] for car in cars], axis=1)
            noisy = true + random.normal(0, [POSITION_NOISE, POSITION_NOISE, YAW_NOISE, 0, 0], true.shape)
            lane_map = commonroad.lane_map(scenario, None)
            predictor = Predictor(replace(parameters, network_agents=len(cars)), FrameTree(), lane_map)
            for frame, boxes in enumerate(noisy):
                seen = feed(predictor, frame * STEP, [car.name for car in cars], boxes, true[0, 0, :2] + 500)
            spread = np.concatenate([seen.sigma, seen.correlation[..., None]], axis=-1)[:, :, SCORED_STEPS]
            paths, histories = seen.position[:, :, 1 : 1 + SCORED_STEPS] @ [1, 1j], noisy[..., :2] @ [1, 1j]
            for row, car in enumerate(cars):
                if len(future := car.boxes[HISTORY_STEPS:, :2][:SCORED_STEPS] @ [1, 1j]) == SCORED_STEPS:
                    yield score(seen.probability[row], paths[row], spread[row], histories[:, row], future)


def main(device: Device = "cpu", weights: str = "") -> None:
    torch.set_num_threads(1)
    parameters = PredictorParameters(device=device, weights=weights)
    cases = (4, 8), (4, 32), (60, 32), (4, 500)
    print(pd.DataFrame(frame_time(parameters, *case) for case in cases).round(1).to_string(index=False))
    if data := os.environ.get("DRIVE_STACK_DATA"):
        argoverse = Path(data, "traffic", "argoverse1")
        scores = {
            "Argoverse 1": argoverse_scores(argoverse, parameters, with_map=True),
            "Argoverse 1, no map": argoverse_scores(argoverse, parameters, with_map=False),
            "NGSIM US-101": ngsim_scores(Path(data, "scenarios", "commonroad.tar.xz"), parameters),
        }
        tables = {name: pd.DataFrame(rows) for name, rows in scores.items()}
        means = {name: {"tracks": len(table), **table.mean()} for name, table in tables.items()}
        print(pd.DataFrame(means).round(2).to_string())


if __name__ == "__main__":
    typer.run(main)
