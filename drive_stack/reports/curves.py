"""Values over time with their bands, small enough for a page however long the drive."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

BLUE, ORANGE, GREEN, GREY, BAND = "#1f5fbf", "#e8a33d", "#2a9d57", "#aaaaaa", "rgba(31, 95, 191, 0.15)"
MOST_POINTS = 3000  # of each curve
COLUMNS, ROW_HEIGHT = 2, 190  # px
BAND_SHOWN = 0.9  # the share of a band that the axis holds; at the start it is often far wider than later


class Panel(NamedTuple):
    title: str
    time: pd.Series  # s
    values: pd.Series
    sigma: pd.Series | None = None
    about_zero: bool = False  # the band is where the values should lie, not how well they are known


def thinned(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:: len(table) // MOST_POINTS + 1]


def panels(shown: Sequence[Panel], shaded: Sequence[Sequence[float]] = ()) -> go.Figure:
    """Side by side on one axis of time, with a band of two standard deviations, and some spans of time shaded."""
    rows = math.ceil(len(shown) / COLUMNS)
    titles = [panel.title for panel in shown]
    figure = make_subplots(rows, COLUMNS, "all", subplot_titles=titles, vertical_spacing=0.25 / rows)
    for index, panel in enumerate(shown):
        _draw(figure, panel, {"row": index // COLUMNS + 1, "col": index % COLUMNS + 1})
    last = max(panel.time.max() for panel in shown)
    for start, end in shaded:
        figure.add_vrect(min(start, last), min(end, last), fillcolor=GREY, opacity=0.2, line_width=0)
    figure.update_annotations(font_size=13).update_xaxes(title="time since the start (s)", row=rows)
    return figure.update_layout(height=ROW_HEIGHT * rows + 80, showlegend=False)


def _draw(figure: go.Figure, panel: Panel, cell: dict[str, int]) -> None:
    table = thinned(pd.DataFrame({"time": panel.time, "value": panel.values, "sigma": panel.sigma}, dtype=np.float32))
    if panel.sigma is not None:
        middle = 0.0 if panel.about_zero else table.value
        low, high = (middle + side * table.sigma.fillna(0) for side in (-2, 2))  # a fill cannot have holes
        edge = {"mode": "lines", "line_width": 0, "hoverinfo": "skip"}
        figure.add_scatter(x=table.time, y=low, **edge, **cell)
        figure.add_scatter(x=table.time, y=high, fill="tonexty", fillcolor=BAND, **edge, **cell)
        bottom, top = (
            min(low.quantile(1 - BAND_SHOWN), table.value.min()),
            max(high.quantile(BAND_SHOWN), table.value.max()),
        )
        figure.update_yaxes(range=(bottom - (top - bottom) / 20, top + (top - bottom) / 20), **cell)
    figure.add_scatter(x=table.time, y=table.value, mode="lines", name="", line={"color": BLUE, "width": 1}, **cell)
