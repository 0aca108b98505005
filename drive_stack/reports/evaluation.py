"""The files of `drive-stack evaluate`: each example's scores, and a report with the best and the worst scenes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from drive_stack.core.arrays import Array
from drive_stack.core.traffic import AgentClass
from drive_stack.datasets.track_sources import Setting
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.reports.forecast_traces import PAST, ROAD, SPREAD, TARGET, TRUTH, ellipse, framed, lines, mode_line
from drive_stack.reports.page import render, write_page
from drive_stack.training.sketches import Sketch
from drive_stack.training.sources import evaluate_source

MARGIN = 12.0  # m around a target's paths
HEADINGS = {
    "min_ade": "minADE (m)",
    "min_fde": "minFDE (m)",
    "miss_rate": "miss rate",
    "brier_min_fde": "brier-minFDE",
    "final_nll": "final NLL",
    "inside_95": "inside 95 %",
    "constant_velocity_fde": "FDE at constant velocity (m)",
}


def write_evaluation(
    source: Path,
    folder: Path,
    *,
    parameters: PredictorParameters,
    setting: Setting,
    horizon: float | None,
    all_tracks: bool,
    report: bool,
) -> dict[str, Any]:
    warnings: set[str] = set()
    evaluation = evaluate_source(source, parameters, setting, horizon, all_tracks, warnings.add)
    table = pd.DataFrame(evaluation.labels | evaluation.scores)
    table["agent_class"] = table["agent_class"].map({kind.value: kind.name.lower() for kind in AgentClass})
    ids = [name for name in ("case_id", "track_id") if name in table and table[name].dtype == object]
    table.astype(dict.fromkeys(ids, str)).to_parquet(folder / "scores.parquet", index=False)
    summary = evaluation.summary() | ({"warning": "; ".join(sorted(warnings))} if warnings else {})
    if report:
        by_class = [
            {
                "class": kind,
                "examples": len(rows),
                **{text: float(rows[name].mean()) for name, text in HEADINGS.items()},
            }
            for kind, rows in table.groupby("agent_class")
        ]
        sections: dict[str, Any] = {"By class": render("table.html", rows=by_class)}
        for rank, sketches in (("Best", evaluation.best), ("Worst", evaluation.worst)):
            for place, (example, sketch) in enumerate(sketches.items(), start=1):
                sections[f"{rank} {place}: {_caption(table.iloc[example])}"] = _scene_figure(sketch)
        write_page(folder / "report.html", f"Forecasts scored on {source.resolve().name}", summary, sections)
    return summary


def _caption(row: pd.Series) -> str:
    where = f", track {row['track_id']} of case {row['case_id']}" if "case_id" in row else ""
    return f"{row['min_fde']:.2f} m off{where}"


def _scene_figure(sketch: Sketch) -> go.Figure:
    """What the network was given, in the target's own frame."""
    best = np.abs(sketch.modes[:, -1] - sketch.future[-1]).argmin()
    end = sketch.modes[best, -1]
    figure = go.Figure([lines(_xy(sketch.road), "lane centres and crosswalks", ROAD, width=2)])
    figure.add_trace(lines(map(_xy, sketch.neighbours), "neighbours", PAST).update(mode="lines+markers", marker_size=4))
    for number, (path, probability) in enumerate(zip(sketch.modes, sketch.probability.tolist(), strict=True)):
        figure.add_trace(mode_line(_xy(path), probability, f"mode {number}", legend=number == 0))
    figure.add_trace(lines([ellipse(end.real, end.imag, *sketch.spread[best])], "best mode: 95 %", SPREAD))
    for name, colour, path in (("last 2 s", TARGET, sketch.history), ("true future", TRUTH, sketch.future)):
        figure.add_trace(lines([_xy(path)], name, colour, width=2).update(mode="lines+markers", marker_size=4))
    points = _xy(np.concatenate([sketch.history, sketch.future, sketch.modes.ravel()]))
    return framed(figure, points.min(axis=0) - MARGIN, points.max(axis=0) + MARGIN).update_layout(height=420)


def _xy(points: Array) -> Array:
    return np.stack([points.real, points.imag], axis=-1)
