"""The scores of weights on the recorded traffic in $DRIVE_STACK_DATA, as `drive-stack evaluate` finds them."""

import os
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer

from drive_stack.datasets import commonroad
from drive_stack.datasets.agents import LENGTH, WIDTH, YAW, X, Y
from drive_stack.datasets.track_sources import Setting, cases_of
from drive_stack.datasets.track_tables import track_table
from drive_stack.maps.xml_file import read_xml
from drive_stack.prediction.forecaster import network_of
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.segments import segments_of
from drive_stack.training.districts import District
from drive_stack.training.evaluate import evaluate_network, recorded_examples
from drive_stack.training.sources import read_districts

POSITION_NOISE, YAW_NOISE = 0.1, 0.02  # m, rad; added to NGSIM's histories
NGSIM_FRAMES, NGSIM_HISTORY = 50, 20
COLUMNS = ["examples", "min_ade", "min_fde", "miss_rate", "brier_min_fde", "final_nll", "inside_95", "likeliest_fde"]


def ngsim(archive: Path) -> Iterator[District]:
    """The first 5 s of each motorway scenario that is as long."""
    random = np.random.default_rng(0)
    with tarfile.open(archive) as files, tempfile.TemporaryDirectory() as scratch:
        files.extractall(scratch, (file for file in files if "USA_US101" in file.name), filter="data")
        for path in sorted(Path(scratch).rglob("*.xml")):
            scenario, _ = commonroad.open_file(read_xml(path), path)
            cars = [car.boxes[:NGSIM_FRAMES] for car in commonroad.agents(scenario, 0) if not car.start]
            if max(map(len, cars), default=0) < NGSIM_FRAMES:
                continue
            boxes, frames = np.concatenate(cars), np.concatenate([np.arange(len(car)) for car in cars])
            noise = random.normal(0, [POSITION_NOISE, POSITION_NOISE, YAW_NOISE, 0, 0], boxes.shape)
            boxes += noise * (frames < NGSIM_HISTORY)[:, None]
            cells = pd.DataFrame(boxes[:, [X, Y, YAW, LENGTH, WIDTH]], columns=["x", "y", "psi_rad", "length", "width"])
            cells = cells.assign(track_id=(frames == 0).cumsum(), timestamp_ms=100 * frames, agent_type="car")
            yield District(cases_of(track_table(cells))[0], segments_of(commonroad.lane_map(scenario, None)))


def main(weights: list[Path] = typer.Argument(None, help="Files to score after the shipped one.")) -> None:  # noqa: B008
    torch.set_num_threads(1)
    data = Path(os.environ["DRIVE_STACK_DATA"])

    def read(pattern: str, map_file: Path | None = None) -> list[District]:
        sources = sorted((data / "traffic").glob(pattern))
        return [district for source in sources for district, _ in read_districts(source, Setting(map_file), print)]

    first, junction = read("argoverse1/*_validation.parquet"), data / "traffic" / "taf_bw" / "k733"
    cases = {
        "Argoverse 1, 3 s": (first, 3, False),
        "Argoverse 1, no map": ([district._replace(road=segments_of(None)) for district in first], 3, False),
        "NGSIM US-101, 3 s": (list(ngsim(data / "scenarios" / "commonroad.tar.xz")), 3, False),
        "Argoverse 2, all tracks, 6 s": (read("argoverse2"), 6, True),
        "TAF-BW, 6 s": (read("taf_bw/k733/vehicle_tracks_000.csv", junction / "map.osm"), 6, False),
    }
    for file in ("", *map(str, weights or ())):
        network, rows = network_of(PredictorParameters(weights=file)), {}
        for name, (districts, horizon, all_tracks) in cases.items():
            examples = recorded_examples(((district, {}) for district in districts), network, horizon, all_tracks)
            rows[name] = evaluate_network(network, examples).summary()
        table = pd.DataFrame(rows).T[[*COLUMNS, "constant_velocity_fde"]]
        print(file or "shipped", table.round(2).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
