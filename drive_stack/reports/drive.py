"""The files of a simulated drive."""

from pathlib import Path

from drive_stack.reports.page import write_page
from drive_stack.simulation.drive import Drive


def write_drive(drive: Drive, folder: Path, report: bool = True) -> None:
    """Write ego.csv and report.html."""
    folder.mkdir(parents=True, exist_ok=True)
    drive.ego.round(5).to_csv(folder / "ego.csv", index=False)
    if report:
        write_page(folder / "report.html", drive.scenario.name, drive.summary(), {})
