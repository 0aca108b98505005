"""What `localize` writes: the states as a table, and a page with the track, the speed and the uncertainty."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from drive_stack.configuration import Parameters
from drive_stack.offline.localize import Localization, localize
from drive_stack.reports.page import render, write_page

MOST_POINTS = 5000  # of each curve, so that hours of driving make a small page
SENSOR_COLUMNS = ("rate", "fused", "refused", "reasons", "mount")
TIME = "time since the first state (s)"


def localize_into(bag: Path, folder: Path, parameters: Parameters, report: bool) -> dict[str, Any]:
    """Localise a bag, write the results into a folder, and return the summary."""
    result = localize(bag, parameters)
    result.states.to_csv(folder / "states.csv", index=False)
    if report:
        write_report(result, folder / "report.html", bag.name)
    return result.summary()


def write_report(result: Localization, path: Path, title: str) -> None:
    states = _thinned(result.states)
    time, placed = states.stamp - states.stamp.iloc[0], bool(states.x.notna().any())
    sections = {"Track": _track(states, _thinned(result.fixes), placed), "Speed": _speed(time, states)}
    if placed:
        sections["Standard deviations"] = _sigmas(time, states)
    sections["Sensors"] = render("table.html", rows=_sensor_rows(result.details))
    facts = {name: value for name, value in result.summary().items() if "." not in name and value != ""}
    write_page(path, title, facts, sections)


def _thinned(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:: len(table) // MOST_POINTS + 1]


def _track(states: pd.DataFrame, fixes: pd.DataFrame, placed: bool) -> go.Figure:
    figure, frame = go.Figure(), "map" if placed else "odom"
    x, y = (states.x, states.y) if placed else (states.odom_x, states.odom_y)
    if placed:
        figure.add_scatter(x=fixes.x, y=fixes.y, mode="markers", name="fixes", marker={"size": 4, "color": "#e8a33d"})
    figure.add_scatter(x=x, y=y, mode="lines", name="base_link", line={"color": "#1f5fbf"})
    figure.add_scatter(x=x[:1], y=y[:1], mode="markers", name="start", marker={"size": 11, "color": "#2a9d57"})
    figure.update_yaxes(title=f"y in {frame} (m)", scaleanchor="x")
    return figure.update_layout(height=560, xaxis_title=f"x in {frame} (m)")


def _speed(time: pd.Series, states: pd.DataFrame) -> go.Figure:
    figure = go.Figure(go.Scatter(x=time, y=states.speed, mode="lines"))
    return figure.update_layout(height=260, xaxis_title=TIME, yaxis_title="m/s")


def _sigmas(time: pd.Series, states: pd.DataFrame) -> go.Figure:
    figure = make_subplots(rows=2, shared_xaxes=True)
    for row, name, values in (
        (1, "x", states.sigma_x),
        (1, "y", states.sigma_y),
        (2, "yaw", np.degrees(states.sigma_yaw)),
    ):
        figure.add_scatter(x=time, y=values, mode="lines", name=name, row=row, col=1)
    figure.update_yaxes(title="m", rangemode="tozero", row=1).update_yaxes(title="degrees", rangemode="tozero", row=2)
    return figure.update_xaxes(title=TIME, row=2).update_layout(height=420)


def _sensor_rows(details: dict[str, object]) -> list[dict[str, object]]:
    sensors = [name.removesuffix(".fused") for name in details if name.endswith(".fused")]
    return [
        {"sensor": sensor, **{column: details.get(f"{sensor}.{column}", "") for column in SENSOR_COLUMNS}}
        for sensor in sensors
    ]
