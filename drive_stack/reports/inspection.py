"""What `inspect` writes and shows: the findings, the topics, and a parameter file with the repairs."""

import json
from collections.abc import Sequence
from html import escape
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from drive_stack.configuration import Parameters
from drive_stack.offline.inspect import Inspection, inspect

HEADINGS = {"read_as": "read as", "rate_hz": "Hz", "longest_gap_s": "longest (s)"}
HEADINGS |= {"clock_offset_s": "clock offset (s)", "clock_jitter_s": "jitter (s)"}
STYLES = {"fault": "bold red", "left out": "red", "warning": "yellow", "note": "dim"}
MOST_STRETCHES = 2000  # of a topic that are drawn


def repairs_name(parameter_files: Sequence[Path]) -> str:
    """A name that none of the files in use has, since those may be an earlier run's, in the same folder."""
    names = (f"wiring{'_' + str(number) if number > 1 else ''}.yaml" for number in count(1))
    return next(name for name in names if name not in {file.name for file in parameter_files})


def inspect_into(bag: Path, folder: Path, parameters: Parameters, report: bool, repairs: str) -> dict[str, Any]:
    """Inspect a bag, write the results into a folder, and return the summary. `repairs` names the parameter file."""
    result = inspect(bag, parameters)
    if result.settings:
        lines = [f"    {name}: {json.dumps(value)}\n" for name, value in result.settings.items()]
        (folder / repairs).write_text("".join(["/**:\n  ros__parameters:\n", *lines]))
    if report:
        write_report(result, folder / "report.html", bag.name)
    return {**result.summary(), "repairs": repairs if result.settings else ""}


def show(source: Path, summary: dict[str, Any]) -> None:
    """Print a summary's topics and findings."""
    if "topics" not in summary:
        return
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(
        f"{source}: {summary['messages']} messages in {summary['duration_s']:.1f} s", style="bold", soft_wrap=True
    )
    if rows := _topic_rows(summary):
        table = Table(box=None, pad_edge=False)
        for place, heading in enumerate(rows[0]):
            table.add_column(heading, justify="left" if place < 3 else "right", overflow="fold")
        for row in rows:
            table.add_row(*map(str, row.values()))
        console.width = console.width if console.is_terminal else 1000  # a pipe gets whole lines
        console.print(table)
    for each in summary["findings"]:
        label = Text(each["level"], STYLES[each["level"]])
        console.print(label + f"{each['topic'] and ' on ' + each['topic']}: {each['problem']}", soft_wrap=True)
        console.print(f"  remedy: {each['remedy']}", soft_wrap=True)
    if not summary["faults"]:
        console.print("no wiring fault found", style="green")
    elif summary["repairs"]:
        console.print(f"the settings are in {summary['repairs']}: add it with --params", soft_wrap=True)


def write_report(result: Inspection, path: Path, title: str) -> None:
    from drive_stack.reports.page import render, write_page

    summary = result.summary()
    findings = [{name: each[name] for name in ("level", "topic", "problem", "remedy")} for each in summary["findings"]]
    sections = {
        "Findings": render("table.html", rows=findings) if findings else None,
        "Topics": render("table.html", rows=_topic_rows(summary)),
        "When each topic was heard": _timeline(result) if result.stretches else None,
    }
    facts = {name: summary[name] for name in ("duration_s", "messages", "faults", "warnings")}
    write_page(path, title, facts, {heading: body for heading, body in sections.items() if body is not None})


def _topic_rows(summary: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {HEADINGS.get(name, name): "" if value is None else value for name, value in topic.items()}
        | {"type": topic["type"].replace("/msg/", "/")}
        for topic in summary["topics"]
    ]


def _timeline(result: Inspection) -> Any:
    import plotly.graph_objects as go

    figure = go.Figure()
    for row, stretches in enumerate(result.stretches.values()):
        drawn = stretches[np.argsort(stretches[:, 0] - stretches[:, 1])[:MOST_STRETCHES]]
        times = np.column_stack([drawn, np.full(len(drawn), np.nan)]).ravel()
        look = {"line": {"width": 10, "color": "#1f5fbf"}, "marker": {"symbol": "line-ns-open", "size": 14}}
        figure.add_scatter(x=times, y=np.full(len(times), row), mode="lines+markers", hoverinfo="x", **look)
    names = [escape(name, quote=False) for name in result.stretches]  # plotly reads a label as HTML
    figure.update_yaxes(tickvals=list(range(len(names))), ticktext=names, range=[len(names), -1], zeroline=False)
    return figure.update_layout(height=110 + 26 * len(names), showlegend=False, xaxis_title="time since the start (s)")
