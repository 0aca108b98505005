"""The page of a smoothed drive: the raw, filtered and smoothed tracks, every state in its band, and the comfort."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from drive_stack.offline.smooth import Smoothing
from drive_stack.offline.smoothed_bag import fixed_frame
from drive_stack.reports.curves import BLUE, GREEN, ORANGE, Panel, panels, thinned
from drive_stack.reports.page import render, write_page

RED = "#d0342c"
UNITS = {
    **{"x": "m", "y": "m", "z": "m", "yaw": "rad", "odometry": "m", "speed": "m/s"},
    **{"acceleration": "m/s²", "jerk": "m/s³", "lateral_acceleration": "m/s²", "road_wheel_angle": "rad"},
    **{"steering": "rad", "steering_rate": "rad/s", "steering_acceleration": "rad/s²"},
}
COMFORT = {"acceleration": "m/s²", "braking": "m/s²", "lateral_acceleration": "m/s²", "jerk": "m/s³"}
COMFORT |= {"lateral_jerk": "m/s³", "steering_rate": "rad/s"}


def write_report(result: Smoothing, summary: dict[str, Any], path: Path, title: str) -> None:
    sections = {
        "Track": _track(result),
        "Comfort, while moving": render("table.html", rows=_comfort_rows(summary)),
        "States, within two standard deviations": _bands(result.states),
    }
    write_page(
        path, title, {name: value for name, value in summary.items() if "." not in name and value != ""}, sections
    )


def _unwrapped(angles: pd.Series) -> pd.Series:
    known = angles.dropna()
    return pd.Series(np.unwrap(known), known.index)


def _track(result: Smoothing) -> go.Figure:
    figure, fixes, frame = go.Figure(), result.fixes, fixed_frame(result)
    for name, rows, colour in (("fixes", fixes[fixes.used], ORANGE), ("dropped fixes", fixes[~fixes.used], RED)):
        if len(rows := thinned(rows)):
            figure.add_scatter(x=rows.x, y=rows.y, mode="markers", name=name, marker={"size": 4, "color": colour})
    for name, rows, colour, width in (("filtered", result.filtered, GREEN, 1), ("smoothed", result.states, BLUE, 2)):
        rows = thinned(rows)
        figure.add_scatter(x=rows.x, y=rows.y, mode="lines", name=name, line={"color": colour, "width": width})
    figure.update_yaxes(title=f"y in {frame} (m)", scaleanchor="x")
    return figure.update_layout(height=560, xaxis_title=f"x in {frame} (m)")


def _bands(states: pd.DataFrame) -> go.Figure:
    time, states = states.stamp - states.stamp.iloc[0], states.assign(yaw=_unwrapped(states.yaw))
    shown = [
        Panel(f"{name.replace('_', ' ')} ({unit})", time, states[name], states[f"sigma_{name}"])
        for name, unit in UNITS.items()
        if states[name].notna().any()
    ]
    doubt = np.maximum(states.sigma_x, states.sigma_y)
    return panels([*shown, Panel("standard deviation of the position (m)", time, doubt)])


def _comfort_rows(summary: dict[str, Any]) -> list[dict[str, object]]:
    return [
        {
            "": name.replace("_", " "),
            "root mean square": summary.get(f"comfort.rms_{name}", ""),
            "peak": peak,
            "unit": unit,
        }
        for name, unit in COMFORT.items()
        if np.isfinite(peak := summary[f"comfort.peak_{name}"])
    ]
