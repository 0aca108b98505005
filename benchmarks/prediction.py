"""The predictor's time: for one frame, for the network alone, and for an agent of a file.

It needs only torch, numba, numpy, scipy and safetensors: `PYTHONPATH=. python benchmarks/prediction.py --device cuda`.
With $DRIVE_STACK_DATA and the tools installed, it also times the map of Miami and the commands' own work.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from drive_stack.core.arrays import Array
from drive_stack.core.frames import FrameTree
from drive_stack.core.planar import Pose
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import AgentClass, Tracks
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.prediction.features import Inputs
from drive_stack.prediction.forecaster import network_of
from drive_stack.prediction.histories import HISTORY_STEPS, STEP
from drive_stack.prediction.network import MultiPath
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.predictor import Predictor
from drive_stack.prediction.replay import record_graph
from drive_stack.prediction.sizes import PAPER
from drive_stack.prediction.weights import save_network
from drive_stack.training.growth import grown

Clock = Callable[[], float]


def street_grid(blocks: int) -> LaneMap:
    """Two-way streets every 60 m, with a lane for each block and direction."""
    corners = 60.0 * (np.indices((blocks, blocks)).reshape(2, -1).T - blocks // 2) @ [1, 1j]
    lines = [corner + way * (np.array([0, 60]) - 2j) for corner in corners for way in (1, 1j, -1, -1j)]
    centres = [np.stack([line.real, line.imag], axis=-1) for line in lines]
    return LaneMap({number: Lane(number, centre, centre, centre) for number, centre in enumerate(centres)})


def frame(stamp: float, names: list[str], boxes: Array, ego: Array) -> tuple[EgoState, Tracks]:
    """Cars (N, 5: x, y, yaw, length, width), seen by a vehicle that stands at `ego`."""
    x, y, yaw, length, width = boxes.T
    position, size = np.column_stack([x, y, 0 * x]), np.column_stack([length, width])
    orientation = np.column_stack([0 * x, 0 * x, np.sin(yaw / 2), np.cos(yaw / 2)])
    state = EgoState(Motion(stamp, (*ego, 0), (0, 0, 0, 1), (0, 0, 0), (0, 0, 0)), Pose())
    return state, Tracks(stamp, "map", names, position, orientation, size, np.full(len(x), AgentClass.VEHICLE))


def frame_times(predictor: Predictor, lane_map: LaneMap, crowds: Sequence[int], clock: Clock) -> Array:
    """From tracks in to forecasts out, in ms, with this many tracks in each frame and odometry at 50 Hz."""
    ego = list(lane_map.lanes.values())[len(lane_map.lanes) // 2].centre[0]
    boxes = np.random.default_rng(0).uniform([-90, -90, 0, 4, 1.7], [60, 90, 0, 5, 2], (max(crowds), 5))
    boxes[:, :2] += ego
    times = []
    for number, count in enumerate(crowds):
        boxes[:, 0] += 2 * STEP
        state, tracks = frame(number * STEP, [str(name) for name in range(count)], boxes[:count], ego)
        for age in np.arange(0.08, -0.01, -0.02):
            predictor.observe(state._replace(local=state.local._replace(stamp=tracks.stamp - age)))
        start = clock()
        predictor.predict(tracks)
        times.append(1e3 * (clock() - start))
    return np.array(times[HISTORY_STEPS:])


def network_times(parameters: PredictorParameters, clock: Clock) -> Array:
    """The network alone at the paper's scale for 64 targets, in ms; on a GPU as a recorded graph."""
    network, sizes = MultiPath(PAPER).to(parameters.device).eval(), PAPER
    shapes = (2,), (6,), (20, 16), (20,), (19, 5), (5, 20), (sizes.neighbours, 5, 20), (sizes.neighbours,)
    noise = [
        torch.rand(64, *shape, device=parameters.device) for shape in (*shapes, (sizes.segments, 15), (sizes.segments,))
    ]
    inputs = Inputs(
        *(
            values > 0.1 if name.endswith(("seen", "valid")) else values
            for name, values in zip(Inputs._fields, noise, strict=True)
        )
    )
    on_gpu, times = parameters.device == "cuda", []
    with torch.no_grad():
        step = record_graph(lambda: network(inputs)) if on_gpu else lambda: network(inputs)
        for _ in range(200 if on_gpu else 4):
            start = clock()
            step()
            if on_gpu:
                torch.cuda.synchronize()
            times.append(1e3 * (clock() - start))
    return np.array(times[1:])


def host_times(parameters: PredictorParameters, lane_map: LaneMap, clock: Clock) -> Array:
    """What the processor does for 64 tracks when a GPU does the rest: tracking, resampling, packing and unpacking."""
    predictor = Predictor(replace(parameters, device="cpu", network_agents=64), FrameTree(), lane_map)
    predictor.forecaster.record(lambda _: lambda: None)
    return frame_times(predictor, lane_map, [64] * 300, clock)


def file_times(data: Path, parameters: PredictorParameters, scratch: Path, clock: Clock) -> None:
    """Each command on all tracks of Miami's validation scenes, without its start-up and its map."""
    from drive_stack.datasets.map_files import read_map
    from drive_stack.datasets.track_sources import cases_of
    from drive_stack.datasets.track_tables import read_track_table
    from drive_stack.offline.predict import predict_table
    from drive_stack.prediction.segments import segments_of
    from drive_stack.reports.forecasts import write_table
    from drive_stack.training.districts import District
    from drive_stack.training.evaluate import evaluate_network, recorded_examples
    from drive_stack.training.recorded import RecordedTraffic

    folder, network = data / "traffic" / "argoverse1", network_of(parameters)
    lane_map = read_map(folder / "miami.osm")
    show(
        "32 tracks on the map of Miami",
        frame_times(Predictor(parameters, FrameTree(), lane_map), lane_map, [32] * 80, clock),
    )
    road, in_network = segments_of(lane_map), [0.0]
    torch.nn.modules.module.register_module_forward_pre_hook(lambda module, _: stopwatch(module, -1))
    torch.nn.modules.module.register_module_forward_hook(lambda module, *_: stopwatch(module, 1))

    def stopwatch(module: torch.nn.Module, sign: int) -> None:
        if isinstance(module, MultiPath):
            in_network[0] += sign * clock()

    def predict() -> int:
        table = read_track_table(folder / "miami_validation.parquet").assign(track_to_predict=True)
        prediction = predict_table(table, lane_map, parameters)
        write_table(prediction.forecasts, scratch)
        return int(prediction.summary()["tracks_forecast"])

    def district() -> District:
        return District(cases_of(read_track_table(folder / "miami_validation.parquet"))[0], road)

    def evaluate() -> int:
        return int(
            evaluate_network(network, recorded_examples([(district(), {})], network, 3, True)).summary()["examples"]
        )

    def train() -> int:
        traffic = RecordedTraffic(district(), next(network.parameters()).device)
        return sum(len(traffic.draw(256, network.sizes).valid) for _ in range(30))

    for job in (predict, evaluate, train):
        in_network[0], start = 0.0, clock()
        agents = job()
        inside, whole = 1e3 * in_network[0] / agents, 1e3 * (clock() - start) / agents
        print(f"{job.__name__}, {agents} agents: {whole - inside:.2f} ms each, and {inside:.2f} in the network")


def show(case: str, times: Array) -> None:
    median, worst = np.percentile(times, [50, 99])
    print(f"{case:<58} median {median:7.2f} ms   99 % {worst:7.2f} ms", flush=True)


def main(parameters: PredictorParameters, scratch: Path) -> None:
    """Process time on the CPU, which other work on the machine does not add to; wall time on a GPU."""
    torch.set_num_threads(1)
    clock, frames = (time.perf_counter, 500) if parameters.device == "cuda" else (time.process_time, 80)
    network, town, city = network_of(parameters), street_grid(4), street_grid(60)
    save_network(grown(network, replace(network.sizes, heads=5)), scratch / "heads.safetensors")
    ensemble = replace(parameters, weights=str(scratch / "heads.safetensors"))
    changing = np.random.default_rng(0).integers(1, 65, frames // 10).repeat(10).tolist()
    cases = {
        "8 tracks": (parameters, town, [8] * frames),
        "32 tracks": (parameters, town, [32] * frames),
        "32 tracks, 14,400 lanes instead of 64": (parameters, city, [32] * frames),
        "500 tracks, 32 of them through the network": (parameters, town, [500] * frames),
        "32 tracks, 5 heads and EM": (ensemble, town, [32] * frames),
        "64 tracks, 5 heads and EM": (replace(ensemble, network_agents=64), town, [64] * frames),
        "1 to 64 tracks, 5 heads and EM": (replace(ensemble, network_agents=64), town, changing),
    }
    for case, (options, lane_map, crowds) in cases.items():
        show(case, frame_times(Predictor(options, FrameTree(), lane_map), lane_map, crowds, clock))
    show("64 tracks, the processor's part of a GPU's frame", host_times(parameters, town, clock))
    show("64 targets, the network alone at the paper's scale", network_times(parameters, clock))
    if data := os.environ.get("DRIVE_STACK_DATA"):
        file_times(Path(data), replace(parameters, device="cpu"), scratch, time.process_time)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--weights", default="")
    with tempfile.TemporaryDirectory() as folder:
        main(PredictorParameters(**vars(parser.parse_args())), Path(folder))
