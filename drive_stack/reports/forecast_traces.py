"""The pieces of a picture of forecasts from above."""

import html
from collections.abc import Iterable

import numpy as np
import plotly.graph_objects as go

from drive_stack.core.arrays import Array

RADIUS_95 = 2.448  # standard deviations that hold 95 % of a Gaussian in the plane
ROAD, PAST, TARGET, FUTURE, SPREAD, TRUTH = "#d5dae1", "#8793a3", "#1c2430", "#d9480f", "#1971c2", "#2f9e44"


def ellipse(x: float, y: float, sigma_x: float, sigma_y: float, correlation: float) -> Array:
    angle = np.linspace(0, 2 * np.pi, 40)
    unit = np.stack([np.cos(angle), np.cos(angle - np.arccos(correlation))], axis=-1)
    return RADIUS_95 * unit * [sigma_x, sigma_y] + [x, y]


def lines(polylines: Iterable[Array], name: str, colour: str, width: float = 1) -> go.Scatter:
    """Many polylines as one trace, broken by NaN."""
    gap = np.full((1, 2), np.nan)
    x, y = np.concatenate([part for line in polylines for part in (line, gap)] or [gap]).T
    style = {"color": colour, "width": width}
    return go.Scatter(x=x, y=y, mode="lines", line=style, name=name, legendgroup=name, hoverinfo="skip")


def mode_line(path: Array, probability: float, name: str, legend: bool) -> go.Scatter:
    trace = lines([path], "modes, bolder if likelier", FUTURE, width=1 + 5 * probability)
    label = html.escape(f"{name}: {probability:.0%}")
    trace.update(opacity=0.3 + 0.7 * probability**0.5, hovertext=label, hoverinfo="text", showlegend=legend)
    return trace.update(mode="lines+markers", marker_size=[0] * (len(path) - 1) + [8])


def framed(figure: go.Figure, low: Array, high: Array) -> go.Figure:
    figure.update_xaxes(range=[low[0], high[0]], title="x (m)", showgrid=False, zeroline=False)
    figure.update_yaxes(range=[low[1], high[1]], title="y (m)", showgrid=False, zeroline=False, scaleanchor="x")
    return figure.update_layout(height=520, legend={"orientation": "h", "y": 1.08})
