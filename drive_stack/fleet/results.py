"""One input's folder of results, which a failed or interrupted job leaves as it was."""

import json
import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from drive_stack.core.errors import InputError

Summary = dict[str, Any]  # text under "failure" means that the job ran with a bad outcome; under "warning", a caveat
Job = Callable[[Path, Path], Summary]  # (input, an empty folder for its files)
SUMMARY, REPORT = "summary.json", "report.html"


def result_folder(source: Path, output: Path) -> Path:
    return output / (source.resolve().name if source.is_dir() else source.stem)


def write_result(job: Job, source: Path, folder: Path, also_read: Sequence[Path] = ()) -> Summary:
    """Run the job and move its files into the folder. Other files there are kept, and no input is ever replaced."""
    if source.resolve() == folder.resolve():
        raise InputError(f"the results would go into the input {source}: choose another output folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as scratch:
        summary = job(source, Path(scratch))
        plain = {name: _plain(value) for name, value in summary.items()}
        Path(scratch, SUMMARY).write_text(json.dumps(plain, indent=2) + "\n")
        files = sorted(Path(scratch).iterdir(), key=lambda file: file.name == SUMMARY)
        for read in (source, *also_read):
            if read.resolve() in [(folder / file.name).resolve() for file in files]:
                raise InputError(f"a result would replace the input {read}: choose another output folder")
        folder.mkdir(exist_ok=True)
        # The summary goes first and comes back last, so a folder that has one holds a single run's results.
        for stale in (SUMMARY, REPORT):
            (folder / stale).unlink(missing_ok=True)
        for file in files:
            file.replace(folder / file.name)
    return plain


def _plain(value: Any) -> Any:
    """JSON has no numpy scalars, NaN or infinity."""
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
