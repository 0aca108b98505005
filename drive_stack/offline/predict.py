"""Forecasts from the last frame of each case of a track table."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.planar import Pose
from drive_stack.core.traffic import AgentClass
from drive_stack.datasets.map_files import read_map
from drive_stack.datasets.track_tables import read_track_table
from drive_stack.maps.lane_map import LaneMap
from drive_stack.prediction.forecaster import Forecaster, Futures
from drive_stack.prediction.histories import FUTURE_TIMES, MEMORY, STEP, Observations, resample
from drive_stack.prediction.parameters import PredictorParameters

MAP_PROBES = 2000  # positions that are tried against the map


class Prediction(NamedTuple):
    history: pd.DataFrame  # the rows that were used, with `time` in s after their case's last frame
    forecasts: pd.DataFrame  # a row for each case, track, mode and time
    lane_map: LaneMap | None

    def summary(self) -> dict[str, Any]:
        classes = self.history.groupby(["case_id", "track_id"])["agent_type"].max()
        return {
            "cases": self.forecasts["case_id"].nunique(),
            "tracks_forecast": len(self.forecasts[["case_id", "track_id"]].drop_duplicates()),
            "tracks_seen": len(classes),
            "of_unknown_class": int((classes == AgentClass.UNKNOWN).sum()),
            "modes": self.forecasts["mode"].nunique(),
            "horizon_s": self.forecasts["time"].max(),
            "map_lanes": len(self.lane_map.lanes) if self.lane_map else 0,
        }


def predict_file(path: Path, map_file: Path | None, parameters: PredictorParameters) -> Prediction:
    table = read_track_table(path)
    return predict_table(table, read_map(map_file, for_tracks=True) if map_file else None, parameters)


def predict_table(table: pd.DataFrame, lane_map: LaneMap | None, parameters: PredictorParameters) -> Prediction:
    """Forecast the tracks to predict, of a table from `read_track_table`, that are still there in the last frame."""
    forecaster = Forecaster(parameters, lane_map)
    probes = table.iloc[:: 1 + len(table) // MAP_PROBES]
    if lane_map and not forecaster.on_map(_points(probes)).any():
        raise InputError("no track comes near a lane of the map: give the map that is in the tracks' coordinates")
    history = _recent(table)
    labels, futures = [], []
    for case, rows in history.groupby("case_id"):
        names, observations, marked = _observations(rows)
        present = np.isfinite(observations.position[:, observations.times >= -parameters.coast]).any(axis=1)
        if len(targets := np.flatnonzero(marked & present)):
            everyone = forecaster.forecast(resample(observations), targets, None, Pose())
            futures.append([values[targets] for values in everyone])
            labels += [(case, name) for name in names[targets]]
    if not labels:
        raise InputError("no track with track_to_predict set is in its case's last frame: mark one, or drop the column")
    joined = Futures(*(np.concatenate(column) for column in zip(*futures, strict=True)))
    return Prediction(history, _as_table(pd.DataFrame(labels, columns=["case_id", "track_id"]), joined), lane_map)


def _recent(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that a history can hold. A track with only one gets an earlier one from its velocity, if it has one."""
    time = (table["timestamp_ms"] - table.groupby("case_id")["timestamp_ms"].transform("max")) / 1000
    marked = table.groupby(["case_id", "track_id"])["track_to_predict"].transform("any")
    recent = table.assign(time=time, track_to_predict=marked)[time >= -MEMORY]
    lone = recent[~recent.duplicated(["case_id", "track_id"], keep=False)].dropna(subset=["vx", "vy"])
    earlier = lone.assign(time=lone["time"] - STEP, x=lone["x"] - STEP * lone["vx"], y=lone["y"] - STEP * lone["vy"])
    return pd.concat([earlier, recent], ignore_index=True)


def _observations(rows: pd.DataFrame) -> tuple[Array, Observations, Array]:
    """One case's track ids, their observations, and which are to be predicted. Size and class are the last known."""
    names, first, track = np.unique(rows["track_id"].to_numpy(), return_index=True, return_inverse=True)
    times, frame = np.unique(rows["time"].to_numpy(), return_inverse=True)
    position, yaw = (np.full((len(names), len(times)), np.nan, kind) for kind in (complex, float))
    position[track, frame], yaw[track, frame] = _points(rows), rows["psi_rad"].to_numpy()
    body = np.zeros((3, len(names)))
    for column, name in zip(body, ("length", "width", "agent_type"), strict=True):
        values = rows[name].to_numpy()
        column[track[values > 0]] = values[values > 0]
    observations = Observations(times, position, yaw, body[:2].T, body[2].astype(int))
    return names, observations, rows["track_to_predict"].to_numpy()[first]


def _points(rows: pd.DataFrame) -> Array:
    return rows["x"].to_numpy() + 1j * rows["y"].to_numpy()


def _as_table(labels: pd.DataFrame, futures: Futures) -> pd.DataFrame:
    track, mode, step = np.indices(futures.correlation.shape).reshape(3, -1)
    (x, y), (sigma_x, sigma_y) = futures.position.reshape(-1, 2).T, futures.sigma.reshape(-1, 2).T
    rows = labels.iloc[track].reset_index(drop=True)
    rows = rows.assign(mode=mode, probability=futures.probability[track, mode], time=FUTURE_TIMES[step].round(3))
    return rows.assign(x=x, y=y, sigma_x=sigma_x, sigma_y=sigma_y, correlation=futures.correlation.ravel())
