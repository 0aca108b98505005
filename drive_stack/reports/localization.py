"""What `localize` writes: the states as a table, and a page with the track, errors, innovations and biases."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from markupsafe import Markup

from drive_stack.configuration import Parameters
from drive_stack.offline.accuracy import Reference, Span
from drive_stack.offline.localize import Localization, localize
from drive_stack.reports.curves import BLUE, GREEN, GREY, ORANGE, Panel, panels, thinned
from drive_stack.reports.page import render, write_page
from drive_stack.reports.tables import write_csv

SENSOR_COLUMNS = ("rate", "fused", "refused", "reasons", "mount", "sign")
DEGREES = float(np.degrees(1.0))
# column: its label, the factor to the label's unit, and the sensor without which it means nothing
INNOVATIONS = {
    "fix_along_innovation": ("fix, along (m)", 1.0, "gnss"),
    "fix_across_innovation": ("fix, across (m)", 1.0, "gnss"),
    "wheel_speed_innovation": ("wheel speed (m/s)", 1.0, "wheel"),
    "steering_innovation": ("turn rate by steering (°/s)", DEGREES, "steering"),
    "yaw_rate_innovation": ("yaw rate (°/s)", DEGREES, "imu"),
    "acceleration_innovation": ("acceleration (m/s²)", 1.0, "imu"),
}
LEARNT = {
    "gyro_bias": ("gyro bias, z (°/s)", DEGREES, "imu"),
    "lag_behind_gnss": ("lag behind the fixes (s)", 1.0, "gnss"),
    "accelerometer_bias_x": ("accelerometer bias, x (m/s²)", 1.0, "imu"),
    "accelerometer_bias_y": ("accelerometer bias, y (m/s²)", 1.0, "imu"),
    "travel_yaw": ("travel left of the IMU's x axis (°)", DEGREES, "imu"),
    "travel_climb": ("travel above the IMU's x axis (°)", DEGREES, "imu"),
    "wheel_scale": ("wheel scale", 1.0, "wheel"),
    "steering_offset": ("steering offset (°)", DEGREES, "steering"),
    "gnss_error_x": ("slow error of the fixes, x (m)", 1.0, "gnss"),
    "gnss_error_y": ("slow error of the fixes, y (m)", 1.0, "gnss"),
}


def localize_into(
    bag: Path, folder: Path, parameters: Parameters, reference: Reference | None, gaps: Sequence[Span], report: bool
) -> dict[str, Any]:
    """Localise a bag, write the results into a folder, and return the summary."""
    result = localize(bag, parameters, reference, gaps)
    write_csv(result.states, folder / "states.csv")
    if report:
        write_report(result, folder / "report.html", bag.name)
    return result.summary()


def write_report(result: Localization, path: Path, title: str) -> None:
    states, placed = result.states, bool(result.states.x.notna().any())
    gaps = [] if result.gaps is None else result.gaps[["start_s", "end_s"]].to_numpy().tolist()
    drawn = {
        "Errors, and the stated two standard deviations": [] if result.errors is None else _errors(result),
        "Speed and standard deviations": _motion(states, states.stamp - result.start),
        "Innovations, and the expected two standard deviations": _internals(result, INNOVATIONS, about_zero=True),
        "Biases and calibration, with two standard deviations": _internals(result, LEARNT, about_zero=False),
    }
    sections: dict[str, go.Figure | Markup] = {"Track": _track(result, placed)}
    if result.gaps is not None:
        sections["Drift without fixes"] = render("table.html", rows=result.gaps.to_dict("records"))
    sections |= {heading: panels(each, gaps) for heading, each in drawn.items() if each}
    sections["Sensors"] = render("table.html", rows=_sensor_rows(result.details))
    facts = {name: value for name, value in result.summary().items() if name not in result.details and value != ""}
    write_page(path, title, facts, sections)


def _track(result: Localization, placed: bool) -> go.Figure:
    figure, frame, states = go.Figure(), "map" if placed else "odom", thinned(result.states)
    x, y = (states.x, states.y) if placed else (states.odom_x, states.odom_y)
    for dropped, fixes in thinned(result.fixes).groupby("dropped") if placed else ():
        name, colour = ("withheld fixes", GREY) if dropped else ("fixes", ORANGE)
        figure.add_scatter(x=fixes.x, y=fixes.y, mode="markers", name=name, marker={"size": 4, "color": colour})
    if result.errors is not None:
        truth = thinned(result.errors)
        figure.add_scatter(x=truth.x, y=truth.y, mode="lines", name="reference", line={"color": GREEN, "width": 1})
    figure.add_scatter(x=x, y=y, mode="lines", name="base_link", line={"color": BLUE})
    figure.add_scatter(x=x[:1], y=y[:1], mode="markers", name="start", marker={"size": 11, "color": GREEN})
    figure.update_yaxes(title=f"y in {frame} (m)", scaleanchor="x")
    return figure.update_layout(height=560, xaxis_title=f"x in {frame} (m)")


def _errors(result: Localization) -> list[Panel]:
    errors: Any = result.errors
    time = errors.stamp - result.start
    found = [
        Panel("x (m)", time, errors.east, errors.sigma_x, about_zero=True),
        Panel("y (m)", time, errors.north, errors.sigma_y, about_zero=True),
        Panel("along the vehicle (m)", time, errors.along),
        Panel("across the vehicle (m)", time, errors.across),
        Panel("heading (°)", time, errors.yaw * DEGREES, errors.sigma_yaw * DEGREES, about_zero=True),
        Panel("speed (m/s)", time, errors.speed, errors.sigma_speed, about_zero=True),
    ]
    return [panel for panel in found if panel.values.notna().any()]


def _motion(states: pd.DataFrame, time: pd.Series) -> list[Panel]:
    found = [
        Panel("speed (m/s)", time, states.speed),
        Panel("yaw rate (°/s)", time, states.yaw_rate * DEGREES),
        Panel("position's standard deviation (m)", time, np.maximum(states.sigma_x, states.sigma_y)),
        Panel("heading's standard deviation (°)", time, states.sigma_yaw * DEGREES),
    ]
    return [panel for panel in found if panel.values.notna().any()]


def _internals(result: Localization, columns: Mapping[str, tuple[str, float, str]], about_zero: bool) -> list[Panel]:
    table = result.internals
    return [
        Panel(label, table.stamp - result.start, table[name] * factor, table[f"sigma_{name}"] * factor, about_zero)
        for name, (label, factor, sensor) in columns.items()
        if result.details.get(f"{sensor}.fused") and table[name].notna().any()
    ]


def _sensor_rows(details: dict[str, object]) -> list[dict[str, object]]:
    sensors = [name.removesuffix(".fused") for name in details if name.endswith(".fused")]
    columns = [column for column in SENSOR_COLUMNS if any(f"{sensor}.{column}" in details for sensor in sensors)]
    return [
        {"sensor": sensor, **{column: details.get(f"{sensor}.{column}", "") for column in columns}}
        for sensor in sensors
    ]
