"""Scenes of the Argoverse 2 motion forecasting data set: a folder with a table of tracks and a local map."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.polylines import resample
from drive_stack.datasets.tables import numbers, read_cells, require_columns
from drive_stack.datasets.track_tables import track_table
from drive_stack.maps.lane_map import Lane, LaneMap

TRACKS = "scenario_*.parquet"
COLUMNS = {
    "scenario_id": "case_id",
    "track_id": "track_id",
    "object_type": "agent_type",
    "position_x": "x",
    "position_y": "y",
    "heading": "psi_rad",
    "velocity_x": "vx",
    "velocity_y": "vy",
}
FRAME = 100  # ms
FOCAL = 3  # the object_category of the one track that the benchmark scores


def scene_files(path: Path) -> list[Path]:
    """The track files of a scene, given as its file or its folder, or of a folder of scenes; else none."""
    if not path.is_dir():
        return [path] if path.match(TRACKS) and _map_file(path).exists() else []
    return sorted(path.glob(TRACKS)) or sorted(path.glob(f"*/{TRACKS}"))


def read_scene(file: Path, with_future: bool) -> tuple[pd.DataFrame, LaneMap]:
    """The tracks as a track table in which the focal one is to be predicted, and the scene's map."""
    try:
        cells = read_cells(file)
        require_columns(cells, (*COLUMNS, "timestep", "object_category", "observed"))
        cells = cells if with_future else cells[cells["observed"].astype(bool)]
        added = {
            "timestamp_ms": FRAME * numbers(cells, "timestep"),
            "track_to_predict": cells["object_category"] == FOCAL,
        }
        return track_table(cells[list(COLUMNS)].rename(columns=COLUMNS).assign(**added)), _read_map(_map_file(file))
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def _map_file(tracks: Path) -> Path:
    return tracks.with_name(f"log_map_archive_{tracks.stem.removeprefix('scenario_')}.json")


def _read_map(path: Path) -> LaneMap:
    try:
        archive = json.loads(path.read_bytes())
        lanes = [_lane(lane) for lane in archive["lane_segments"].values() if lane["lane_type"] != "BIKE"]
        crossings = archive["pedestrian_crossings"].values()
        outlines = [_points(crossing["edge1"] + crossing["edge2"][::-1]) for crossing in crossings]
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f"{path.name} is not an Argoverse 2 map ({error!r}): download the scene again") from error
    return LaneMap({lane.id: lane for lane in lanes}, outlines)


def _lane(lane: dict[str, Any]) -> Lane:
    """Its shape alone, which is all that forecasts need."""
    centre = _points(lane["centerline"])
    left, right = (resample(_points(lane[f"{side}_lane_boundary"]), len(centre)) for side in ("left", "right"))
    return Lane(lane["id"], centre, left, right)


def _points(line: list[dict[str, float]]) -> Array:
    return np.array([(point["x"], point["y"]) for point in line], float)
