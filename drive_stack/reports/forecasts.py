"""The files of `drive-stack predict`: the forecasts, and a report that draws a few cases from above."""

import html
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from drive_stack.core.arrays import Array
from drive_stack.datasets.track_sources import Setting
from drive_stack.maps.lane_map import LaneMap
from drive_stack.offline.predict import Prediction, predict_file
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.reports.forecast_traces import PAST, ROAD, SPREAD, TARGET, ellipse, framed, lines, mode_line
from drive_stack.reports.page import write_page

CASES_DRAWN, TRACKS_DRAWN = 6, 30
MARGIN = 25.0  # m around the forecasts
ELLIPSE_TIMES = (1.0, 3.0, 6.0)  # s
REPEATED = ["case_id", "track_id", "mode", "probability", "time"]  # to try a dictionary on the rest only costs time


def write_forecasts(
    table: Path, folder: Path, *, setting: Setting, parameters: PredictorParameters, report: bool
) -> dict[str, Any]:
    prediction = predict_file(table, setting.map_file, parameters, setting)
    write_table(prediction.forecasts, folder)
    summary = prediction.summary()
    if report:
        cases = prediction.forecasts["case_id"].unique()
        drawn = cases[:: max(1, len(cases) // CASES_DRAWN)][:CASES_DRAWN]
        figures = {f"Case {case}": _case_figure(prediction, case) for case in drawn}
        write_page(folder / "report.html", f"Forecasts for {table.name}", summary, figures)
    return summary


def write_table(forecasts: pd.DataFrame, folder: Path) -> None:
    forecasts.to_parquet(folder / "forecasts.parquet", index=False, use_dictionary=REPEATED)


def _case_figure(prediction: Prediction, case: object) -> go.Figure:
    history, forecasts = (rows[rows["case_id"] == case] for rows in (prediction.history, prediction.forecasts))
    forecasts = forecasts[forecasts["track_id"].isin(forecasts["track_id"].unique()[:TRACKS_DRAWN])]
    low, high = _xy(forecasts).min(axis=0) - MARGIN, _xy(forecasts).max(axis=0) + MARGIN
    figure = go.Figure(lines(_lanes_near(prediction.lane_map, low, high), "lanes", ROAD))
    is_target = history["track_id"].isin(forecasts["track_id"])
    for name, colour, rows in (("other tracks", PAST, history[~is_target]), ("last 2 s", TARGET, history[is_target])):
        figure.add_trace(lines((_xy(track) for _, track in rows.groupby("track_id")), name, colour, width=2))
        now = rows.groupby("track_id").tail(1)
        labels = [html.escape(f"track {track}") for track in now["track_id"]]
        figure.add_scatter(x=now["x"], y=now["y"], mode="markers", marker_color=colour, hovertext=labels,
                           hoverinfo="text", legendgroup=name, showlegend=False)  # fmt: skip
    for index, ((track, _), mode) in enumerate(forecasts.groupby(["track_id", "mode"])):
        figure.add_trace(mode_line(_xy(mode), mode["probability"].iloc[0], f"track {track}", legend=index == 0))
    likeliest = forecasts[(forecasts["mode"] == 0) & forecasts["time"].isin(ELLIPSE_TIMES)]
    ellipses = (ellipse(*row) for row in likeliest[["x", "y", "sigma_x", "sigma_y", "correlation"]].to_numpy())
    figure.add_trace(lines(ellipses, "likeliest mode: 95 % at 1, 3, 6 s", SPREAD))
    return framed(figure, low, high)


def _lanes_near(lane_map: LaneMap | None, low: Array, high: Array) -> list[Array]:
    """Far enough out to fill a wide picture."""
    middle, reach = (low + high) / 2, 1.5 * (high - low).max()
    lanes = lane_map.lanes.values() if lane_map else ()
    near = [lane for lane in lanes if np.abs(lane.centre - middle).max(axis=1).min() < reach]
    return [bound for lane in near for bound in (lane.left, lane.right)]


def _xy(rows: pd.DataFrame) -> Array:
    return rows[["x", "y"]].to_numpy()
