"""Forecasts from the last frame of each case of a track table, an Argoverse 2 scene or a bag."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.traffic import AgentClass
from drive_stack.datasets.track_sources import Setting, cases_of, read_past, require_on_map
from drive_stack.datasets.track_tables import KEY, continues_track
from drive_stack.maps.lane_map import LaneMap
from drive_stack.prediction.histories import FUTURE_TIMES, MEMORY, SAME_TIME, STEP
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.proof import proven_forecaster
from drive_stack.prediction.segments import segments_of


class Prediction(NamedTuple):
    history: pd.DataFrame  # the rows that were used, with `time` in s after their case's last frame
    forecasts: pd.DataFrame  # a row for each case, track, mode and time
    lane_map: LaneMap | None
    warning: str = ""

    def summary(self) -> dict[str, Any]:
        classes = self.history.groupby(["case_id", "track_id"])["agent_type"].max()
        return {
            "cases": self.forecasts["case_id"].iloc[:: len(FUTURE_TIMES)].nunique(),
            "tracks_forecast": int(((self.forecasts["mode"] == 0) & (self.forecasts["time"] == 0)).sum()),
            "tracks_seen": len(classes),
            "of_unknown_class": int((classes == AgentClass.UNKNOWN).sum()),
            "modes": self.forecasts["mode"].max() + 1,
            "horizon_s": self.forecasts["time"].max(),
            "map_lanes": len(self.lane_map.lanes) if self.lane_map else 0,
            **({"warning": self.warning} if self.warning else {}),
        }


def predict_file(
    path: Path, map_file: Path | None, parameters: PredictorParameters, setting: Setting | None = None
) -> Prediction:
    """Without `map_file`, the map is the setting's, or else the source's own, if any. Only a bag needs `setting`."""
    setting = setting or Setting()
    table, lane_map, warning = read_past(path, replace(setting, map_file=map_file or setting.map_file))
    return predict_table(table, lane_map, parameters)._replace(warning=warning)


def predict_table(table: pd.DataFrame, lane_map: LaneMap | None, parameters: PredictorParameters) -> Prediction:
    """Forecast the tracks to predict, of a table from `read_track_table`, that are still there in the last frame."""
    history, road = _recent(table), segments_of(lane_map)
    cases, labels = cases_of(history)
    require_on_map(table, road)
    last, present = cases.spans()[1], cases.case_spans()[1][cases.case]
    targets = np.flatnonzero(cases.marked & (present - last <= parameters.coast + SAME_TIME))
    if not len(targets):
        raise InputError("no track with track_to_predict set is in its case's last frame: mark one, or drop the column")
    futures = proven_forecaster(parameters, road).forecaster.forecast_cases(cases, targets, present[targets])
    return Prediction(history, _as_table(labels.iloc[targets], *futures), lane_map)


def _recent(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that a history can hold. A track with only one gets an earlier one from its velocity, if it has one."""
    time = (table["timestamp_ms"] - table.groupby("case_id")["timestamp_ms"].transform("max")) / 1000
    marked = table["track_to_predict"].groupby((~continues_track(table)).cumsum()).transform("any")
    recent = table.assign(time=time, track_to_predict=marked)[time >= -MEMORY]
    continues = continues_track(recent)
    lone = recent[~continues & ~continues.shift(-1, fill_value=False)].dropna(subset=["vx", "vy"])
    if lone.empty:
        return recent
    earlier = lone.assign(x=lone["x"] - STEP * lone["vx"], y=lone["y"] - STEP * lone["vy"])
    earlier = earlier.assign(time=lone["time"] - STEP, timestamp_ms=lone["timestamp_ms"] - 1000 * STEP)
    return pd.concat([earlier, recent]).sort_values(KEY, ignore_index=True)


def _as_table(
    labels: pd.DataFrame, probability: Array, position: Array, sigma: Array, correlation: Array
) -> pd.DataFrame:
    tracks, modes, steps = correlation.shape
    (x, y), (sigma_x, sigma_y) = position.reshape(-1, 2).T, sigma.reshape(-1, 2).T
    columns = {name: labels[name].array.repeat(modes * steps) for name in labels}
    columns |= {"mode": np.tile(np.arange(modes).repeat(steps), tracks), "probability": probability.repeat(steps)}
    columns |= {"time": np.tile(FUTURE_TIMES.round(3), tracks * modes), "x": x, "y": y}
    return pd.DataFrame(
        columns | {"sigma_x": sigma_x, "sigma_y": sigma_y, "correlation": correlation.ravel()}, copy=False
    )
