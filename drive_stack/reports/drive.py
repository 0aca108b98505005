"""The files of a simulated drive: the true motion, and a page with the verdict, an animation and charts."""

from pathlib import Path

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from drive_stack.reports.animation import animation
from drive_stack.reports.page import render, write_page
from drive_stack.simulation.drive import Drive

FACTS = {  # of the summary: the label and the format of each
    "time_s": ("time", "{:.1f} s"),
    "distance_m": ("distance", "{:.0f} m"),
    "least_gap_m": ("least gap", "{:.2f} m"),
    "max_braking_mps2": ("max braking", "{:.1f} m/s²"),
    "max_lateral_mps2": ("max cornering", "{:.1f} m/s²"),
    "position_error_rms_m": ("position error", "{:.2f} m RMS"),
    "outage_error_max_m": ("worst, no GNSS", "{:.2f} m"),
}
LATENCY_COLUMNS = ("median, ms", "99 %, ms", "greatest, ms")
CHARTS = ("speed, m/s", "acceleration, m/s²", "road wheel angle, rad", "position error, m")
BRIEF = 0.5  # s; a shorter stop is not listed
CHART_SPACING = 5  # rows
BLUE, ORANGE, GREY, AMBER = "#2563eb", "#ea7317", "#94a3b8", "#f5b52e"


def write_drive(drive: Drive, folder: Path, report: bool = True) -> None:
    """Write ego.csv and report.html."""
    folder.mkdir(parents=True, exist_ok=True)
    drive.ego.round(5).to_csv(folder / "ego.csv", index=False)
    if not report:
        return
    sections = {"The drive": animation(drive)}
    if stops := _stops(drive):
        sections["What the planner stopped or slowed for"] = render("table.html", rows=stops)
    latencies = [
        {"": name.replace("_", " "), "count": len(drive.latencies[name])}
        | {label: f"{figure:.2f}" for label, figure in zip(LATENCY_COLUMNS, figures, strict=True)}
        for name, figures in drive.latency_figures().items()
    ]
    if latencies:
        sections["Latencies"] = render("table.html", rows=latencies)
    title = f"{drive.scenario.name}: {drive.verdict.name}"
    write_page(folder / "report.html", title, _facts(drive), {**sections, "Motion and localisation": _charts(drive)})


def _facts(drive: Drive) -> dict[str, object]:
    summary = drive.summary()
    return {
        "verdict": f"failed: {drive.verdict.failure}" if drive.verdict.failure else "passed",
        **{label: form.format(summary[name]) for name, (label, form) in FACTS.items() if summary[name] is not None},
        **({"red lights run": len(drive.red_lights)} if drive.red_lights else {}),
        "comfortable": "yes" if summary["comfortable"] else "no",
        "seed": drive.seed,
    }


def _stops(drive: Drive) -> list[dict[str, object]]:
    ends = [*(time for time, _ in drive.stops[1:]), drive.ego.time.iloc[-1]]
    return [
        {
            "reason": reason,
            "from, s": f"{start:.1f}",
            "to, s": f"{end:.1f}",
            "least speed, m/s": f"{drive.ego.speed[drive.ego.time.between(start, end)].min():.1f}",
        }
        for (start, reason), end in zip(drive.stops, ends, strict=False)
        if reason and end - start >= BRIEF
    ]


def _charts(drive: Drive) -> go.Figure:
    figure = make_subplots(rows=len(CHARTS), shared_xaxes=True, vertical_spacing=0.04)
    for row, table, column, name, colour in (
        (1, drive.commands, "speed", "commanded", GREY),
        (1, drive.ego, "speed", "true", BLUE),
        (2, drive.ego, "lateral_acceleration", "across", ORANGE),
        (2, drive.ego, "acceleration", "along", BLUE),
        (3, drive.commands, "steering", "commanded", GREY),
        (3, drive.ego, "steering", "true", BLUE),
        (4, drive.estimates, "sigma", "stated sigma", GREY),
        (4, drive.estimates, "error", "true", BLUE),
    ):
        shown = table[::CHART_SPACING].astype("float32")
        line = {"color": colour, "width": 1.6}
        figure.add_scatter(
            x=shown.time, y=shown[column], name=name, mode="lines", line=line, legend=f"legend{row + 1}", row=row, col=1
        )
    for row, label in enumerate(CHARTS, 1):
        figure.update_yaxes(title_text=label, row=row)
        figure.layout[f"legend{row + 1}"] = {"y": figure.get_subplot(row, 1).yaxis.domain[1], "yanchor": "top"}
    for start, end in drive.outages:
        figure.add_vrect(
            start, end, row=len(CHARTS), fillcolor=AMBER, opacity=0.2, line_width=0, annotation_text="no GNSS"
        )
    figure.update_xaxes(range=(0, drive.ego.time.iloc[-1]))
    figure.update_xaxes(title_text="time, s", row=len(CHARTS))
    return figure.update_layout(height=780, hovermode="x unified")
