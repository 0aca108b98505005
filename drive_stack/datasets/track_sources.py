"""Recorded traffic from any source, as track tables with their maps: a table, Argoverse 2 scenes, or a bag."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.excerpt import Excerpt
from drive_stack.core.frames import FrameNames
from drive_stack.core.geodesy import MapPlane
from drive_stack.datasets import argoverse2
from drive_stack.datasets.map_files import read_map
from drive_stack.datasets.tables import PIECE_ROWS
from drive_stack.datasets.track_tables import EGO_ID, continues_track, read_track_table, read_track_table_in_pieces
from drive_stack.maps.lane_map import LaneMap
from drive_stack.prediction.cases import Cases
from drive_stack.prediction.histories import Observations
from drive_stack.prediction.segments import Segments

MAP_PROBES, MAP_REACH = 2000, 32.0  # positions that are tried against a map; m from its lanes
BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".zstd")
PARQUET_SUFFIXES = (".parquet", ".pq")  # a large table is often a folder of that name


class Piece(NamedTuple):
    table: pd.DataFrame  # as `read_track_table` gives it
    lane_map: LaneMap | None
    warning: str = ""  # what a damaged bag has lost


@dataclass(frozen=True)
class Setting:
    """What a source does not say about itself."""

    map_file: Path | None = None  # without it, a table's map is the .osm beside it whose name starts the table's
    plane: MapPlane | None = None  # where the vehicle's map frame lay, for a bag whose map does not say
    frames: FrameNames = field(default_factory=FrameNames)
    excerpt: Excerpt = field(default_factory=Excerpt)  # of a bag


def read_pieces(source: Path, setting: Setting, rows: int = PIECE_ROWS) -> Iterator[Piece]:
    """All of a source, with about `rows` rows in memory at a time."""
    if scenes := argoverse2.scene_files(source):
        return (Piece(*argoverse2.read_scene(file, with_future=True)) for file in scenes)
    if _is_bag(source):
        return _bag_pieces(source, setting, rows)
    lane_map = _table_map(source, setting)
    return (Piece(table, lane_map) for table in read_track_table_in_pieces(source, rows))


def read_past(source: Path, setting: Setting) -> Piece:
    """A source up to the present of each case: the observed part of an Argoverse 2 scene, else all of it."""
    if scenes := argoverse2.scene_files(source):
        if len(scenes) > 1:
            raise InputError(f"this folder holds {len(scenes)} Argoverse 2 scenes: give each, as {source}/*/")
        return Piece(*argoverse2.read_scene(scenes[0], with_future=False))
    if _is_bag(source):
        [whole] = _bag_pieces(source, setting, None)
        return whole
    return Piece(read_track_table(source), _table_map(source, setting))


def cases_of(table: pd.DataFrame) -> tuple[Cases, pd.DataFrame]:
    """A track table as arrays, and the `case_id` and `track_id` of each track."""
    starts = ~continues_track(table).to_numpy()
    first = np.flatnonzero(starts)
    labels = table[["case_id", "track_id"]].iloc[first].reset_index(drop=True)

    def last_known(name: str) -> Array:
        values = np.nan_to_num(table[name].to_numpy()).clip(0)
        return values[np.maximum.accumulate(np.where((values > 0) | starts, np.arange(len(values)), 0))]

    observations = Observations(
        np.append(first, len(table)),
        table["timestamp_ms"].to_numpy() / 1000,
        table["x"].to_numpy() + 1j * table["y"].to_numpy(),
        table["psi_rad"].to_numpy().astype(np.float32),
        np.column_stack([last_known("length"), last_known("width")]).astype(np.float32),
        last_known("agent_type").astype(np.int8),
    )
    marked = np.logical_or.reduceat(table["track_to_predict"].to_numpy(), first)
    is_ego = np.array(labels["track_id"].astype(str) == EGO_ID, bool)
    return Cases(observations, pd.factorize(labels["case_id"])[0], marked, is_ego), labels


def require_on_map(table: pd.DataFrame, road: Segments) -> None:
    """Stop if a map has nothing to do with the tracks, which would quietly be forecast without one."""
    probes = table.iloc[:: 1 + len(table) // MAP_PROBES][["x", "y"]].to_numpy() @ [1, 1j]
    if len(road.start) and not len(road.around(probes, MAP_REACH).start):
        raise InputError("no track comes near a lane of the map: give the map that is in the tracks' coordinates")


def _is_bag(source: Path) -> bool:
    suffix = source.suffix.lower()
    return suffix in BAG_SUFFIXES or (source.is_dir() and suffix not in PARQUET_SUFFIXES)


def _bag_pieces(source: Path, setting: Setting, rows: int | None) -> Iterator[Piece]:
    from drive_stack.datasets.bag_tracks import open_bag, read_bag_tracks  # here, since only bags need rosbags

    lane_map = read_map(setting.map_file, setting.plane) if setting.map_file else None
    with open_bag(source, setting.excerpt) as bag:
        for table in read_bag_tracks(bag, setting.frames, on_map=lane_map is not None, rows=rows):
            yield Piece(table, lane_map, bag.warning)


def _table_map(table: Path, setting: Setting) -> LaneMap | None:
    beside = [file for file in table.parent.glob("*.osm") if table.name.startswith(file.stem)]
    file = setting.map_file or max(beside, key=lambda file: len(file.name), default=None)
    return read_map(file, for_tracks=True) if file else None
