"""The files of `drive-stack predict`: the forecasts, and a report that draws a few cases from above."""

import html
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from drive_stack.core.arrays import Array
from drive_stack.maps.lane_map import LaneMap
from drive_stack.offline.predict import Prediction, predict_file
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.reports.page import write_page

CASES_DRAWN, TRACKS_DRAWN = 6, 30
MARGIN = 25.0  # m around the forecasts
ELLIPSE_TIMES = (1.0, 3.0, 6.0)  # s
RADIUS_95 = 2.448  # standard deviations that hold 95 % of a Gaussian in the plane
ROAD, PAST, TARGET, FUTURE = "#d5dae1", "#8793a3", "#1c2430", "#d9480f"


def write_forecasts(
    table: Path, folder: Path, *, map_file: Path | None, parameters: PredictorParameters, report: bool
) -> dict[str, Any]:
    prediction = predict_file(table, map_file, parameters)
    prediction.forecasts.to_parquet(folder / "forecasts.parquet", index=False)
    summary = prediction.summary()
    if report:
        cases = prediction.forecasts["case_id"].unique()
        drawn = cases[:: max(1, len(cases) // CASES_DRAWN)][:CASES_DRAWN]
        figures = {f"Case {case}": _case_figure(prediction, case) for case in drawn}
        write_page(folder / "report.html", f"Forecasts for {table.name}", summary, figures)
    return summary


def _case_figure(prediction: Prediction, case: object) -> go.Figure:
    history, forecasts = (rows[rows["case_id"] == case] for rows in (prediction.history, prediction.forecasts))
    forecasts = forecasts[forecasts["track_id"].isin(forecasts["track_id"].unique()[:TRACKS_DRAWN])]
    low, high = _xy(forecasts).min(axis=0) - MARGIN, _xy(forecasts).max(axis=0) + MARGIN
    figure = go.Figure(_lines(_lanes_near(prediction.lane_map, low, high), "lanes", ROAD))
    is_target = history["track_id"].isin(forecasts["track_id"])
    for name, colour, rows in (("other tracks", PAST, history[~is_target]), ("last 2 s", TARGET, history[is_target])):
        figure.add_trace(_lines((_xy(track) for _, track in rows.groupby("track_id")), name, colour, width=2))
        now = rows.groupby("track_id").tail(1)
        labels = [html.escape(f"track {track}") for track in now["track_id"]]
        figure.add_scatter(x=now["x"], y=now["y"], mode="markers", marker_color=colour, hovertext=labels,
                           hoverinfo="text", legendgroup=name, showlegend=False)  # fmt: skip
    for index, ((track, _), mode) in enumerate(forecasts.groupby(["track_id", "mode"])):
        probability = mode["probability"].iloc[0]
        trace = _lines([_xy(mode)], "modes, bolder if likelier", FUTURE, width=1 + 5 * probability)
        label = html.escape(f"track {track}: {probability:.0%}")
        trace.update(opacity=0.3 + 0.7 * probability**0.5, hovertext=label, hoverinfo="text", showlegend=index == 0)
        trace.update(mode="lines+markers", marker_size=[0] * (len(mode) - 1) + [8])
        figure.add_trace(trace)
    likeliest = forecasts[(forecasts["mode"] == 0) & forecasts["time"].isin(ELLIPSE_TIMES)]
    figure.add_trace(_lines(map(_ellipse, likeliest.itertuples()), "likeliest mode: 95 % at 1, 3, 6 s", "#1971c2"))
    figure.update_xaxes(range=[low[0], high[0]], title="x (m)", showgrid=False, zeroline=False)
    figure.update_yaxes(range=[low[1], high[1]], title="y (m)", showgrid=False, zeroline=False, scaleanchor="x")
    return figure.update_layout(height=520, legend={"orientation": "h", "y": 1.08})


def _lanes_near(lane_map: LaneMap | None, low: Array, high: Array) -> list[Array]:
    """Far enough out to fill a wide picture."""
    middle, reach = (low + high) / 2, 1.5 * (high - low).max()
    lanes = lane_map.lanes.values() if lane_map else ()
    near = [lane for lane in lanes if np.abs(lane.centre - middle).max(axis=1).min() < reach]
    return [bound for lane in near for bound in (lane.left, lane.right)]


def _ellipse(row: Any) -> Array:
    angle = np.linspace(0, 2 * np.pi, 40)
    unit = np.stack([np.cos(angle), np.cos(angle - np.arccos(row.correlation))], axis=-1)
    return RADIUS_95 * unit * [row.sigma_x, row.sigma_y] + [row.x, row.y]


def _lines(lines: Iterable[Array], name: str, colour: str, width: float = 1) -> go.Scatter:
    """Many polylines as one trace, broken by NaN."""
    gap = np.full((1, 2), np.nan)
    x, y = np.concatenate([part for line in lines for part in (line, gap)] or [gap]).T
    style = {"color": colour, "width": width}
    return go.Scatter(x=x, y=y, mode="lines", line=style, name=name, legendgroup=name, hoverinfo="skip")


def _xy(rows: pd.DataFrame) -> Array:
    return rows[["x", "y"]].to_numpy()
