"""One job over many inputs, on every core, going on past an input that fails."""

import multiprocessing
import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from rich.console import Console
from rich.progress import track

from drive_stack.core.errors import USER_ERRORS, InputError, describe
from drive_stack.core.threads import use_one_thread
from drive_stack.fleet.results import REPORT, Job, Summary, result_folder, write_result


def run_batch(
    job: Job,
    inputs: list[Path],
    output: Path,
    show: Callable[[Path, Summary], None] | None = None,
    also_read: Sequence[Path] = (),
) -> bool:
    """Write `output/<input's stem>/` for each input, and an index page for many. Says whether all succeeded.

    `show` is called in this process with each input and its summary, as they finish. `also_read` are the job's other
    input files, which no result may replace.
    """
    sources: dict[Path, Path] = {}
    for source in inputs:
        other = sources.setdefault(result_folder(source, output), source)
        if other.resolve() != source.resolve():
            raise InputError(f"{other} and {source} would share one output folder: rename one, or run them apart")
    also_read = [*also_read, *(source for source in inputs if output.resolve() in source.resolve().parents)]
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    summaries = {}
    quiet = not console.is_terminal
    for folder, summary in track(
        _run_all(job, sources, also_read), total=len(sources), console=console, transient=True, disable=quiet
    ):
        summaries[folder] = summary
        if show:
            show(sources[folder], summary)
        failure = summary.get("failure")
        line = f"{sources[folder]}: {failure}" if failure else f"{sources[folder]} -> {folder}"
        console.print(line, style="red" if failure else None)
        if summary.get("warning"):
            console.print(f"{sources[folder]}: {summary['warning']}", style="yellow")
    if len(sources) > 1:
        _write_index(output, {folder: summaries[folder] for folder in sources})
    return not any(summary.get("failure") for summary in summaries.values())


def _run_all(job: Job, sources: dict[Path, Path], also_read: Sequence[Path]) -> Iterator[tuple[Path, Summary]]:
    use_one_thread()
    workers = min(len(sources), len(os.sched_getaffinity(0)))
    if workers == 1:
        yield from ((folder, _run_one(job, source, folder, also_read)) for folder, source in sources.items())
        return
    # Spawned, because neither torch nor the progress bar's thread survives a fork.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    try:
        futures = {pool.submit(_run_one, job, source, folder, also_read): folder for folder, source in sources.items()}
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except BrokenProcessPool:
                yield futures[future], {"failure": "not finished: a worker process was killed, perhaps for memory"}
    finally:
        pool.shutdown(cancel_futures=True)


def _run_one(job: Job, source: Path, folder: Path, also_read: Sequence[Path]) -> Summary:
    try:
        return write_result(job, source, folder, also_read)
    except USER_ERRORS as error:
        return {"failure": describe(error).removeprefix(f"{source}: "), "written": False}
    except Exception as error:  # a fault of ours: show where, and let the other inputs go on
        traceback.print_exc()
        return {"failure": f"internal error: {error!r}", "written": False}


def _write_index(output: Path, summaries: dict[Path, Summary]) -> None:
    from drive_stack.reports.page import render, write_page

    rows = [
        {"input": folder.name, **{name: value for name, value in summary.items() if not isinstance(value, list)}}
        for folder, summary in summaries.items()
    ]
    links = [
        f"{folder.name}/{REPORT}" if summary.get("written", True) and (folder / REPORT).exists() else None
        for folder, summary in summaries.items()
    ]
    facts = {"inputs": len(rows), "failed": sum(bool(row.get("failure")) for row in rows)}
    output.mkdir(parents=True, exist_ok=True)
    write_page(output / "index.html", "Results", facts, {"Inputs": render("table.html", rows=rows, links=links)})
