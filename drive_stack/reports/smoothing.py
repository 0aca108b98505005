"""What `smooth` writes: the states as a table and as a bag, and a page with the tracks, the states and the comfort."""

from pathlib import Path
from typing import Any

from drive_stack.configuration import Parameters
from drive_stack.offline.smooth import Smoothing, smooth
from drive_stack.offline.smoothed_bag import write_bag
from drive_stack.reports.tables import write_csv


def smooth_into(bag: Path, folder: Path, parameters: Parameters, method: str, report: bool) -> dict[str, Any]:
    """Smooth a bag, write the results into a folder, and return the summary."""
    return write_smoothing(smooth(bag, parameters, method), folder, bag.name, report)


def write_smoothing(result: Smoothing, folder: Path, title: str, report: bool = True) -> dict[str, Any]:
    """Write states.csv, smoothed.mcap and report.html into a folder, and return the summary."""
    write_csv(result.states, folder / "states.csv")
    write_bag(result, folder / "smoothed.mcap")
    summary = result.summary()
    if report:
        from drive_stack.reports.smoothing_page import write_report  # plotly takes longer to load than a drive

        write_report(result, summary, folder / "report.html", title)
    return summary
