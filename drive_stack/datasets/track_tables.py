"""Track tables, in CSV or Parquet, with the columns of the INTERACTION and TAF-BW data sets."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from drive_stack.core.errors import InputError
from drive_stack.core.traffic import AgentClass
from drive_stack.datasets.tables import (
    BLANKS,
    numbers,
    read_cells,
    read_cells_in_pieces,
    refuse,
    require_columns,
    texts,
)

REQUIRED = ("track_id", "timestamp_ms", "x", "y")
OPTIONAL_NUMBERS = ("vx", "vy", "psi_rad", "length", "width")
KEY = ["case_id", "track_id", "timestamp_ms"]
FLAGS = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}
FRAME_INTERVAL = (2, 2000)  # ms; anything else is a time in another unit
LARGEST = 1e8  # above any map coordinate
EGO_ID = "AV"  # of the vehicle that recorded the tracks


def read_track_table(path: Path) -> pd.DataFrame:
    """The rows that have a position, sorted by case, track and time, with every optional column filled in.

    Unknown numbers are NaN, `agent_type` is an AgentClass, and without a `track_to_predict` column all tracks are.
    """
    return track_table(read_cells(path))


def read_track_table_in_pieces(path: Path, rows: int) -> Iterator[pd.DataFrame]:
    """As `read_track_table`, in pieces of whole cases, for a table that does not fit in memory."""
    pieces = read_cells_in_pieces(path, rows)
    held, done = next(pieces), set[object]()
    for piece in pieces:
        if len(held) >= rows // 2 and "case_id" in held:
            require_columns(held, REQUIRED)
            whole = ~held["case_id"].isin(piece["case_id"].unique())
            if whole.any():
                done.update(held["case_id"][whole].unique())
                yield track_table(held[whole])
                held = held[~whole]
        if done:
            refuse(piece, "case_id", piece["case_id"].isin(done), "comes again after many others: sort by case_id")
        held = pd.concat([held, piece])
    yield track_table(held)


def track_table(cells: pd.DataFrame) -> pd.DataFrame:
    """What `read_track_table` gives, from cells whose index names their places."""
    require_columns(cells, REQUIRED)
    table = pd.DataFrame({name: numbers(cells, name) for name in ("timestamp_ms", "x", "y", *OPTIONAL_NUMBERS)})
    table["case_id"] = _names(cells, "case_id") if "case_id" in cells else 0
    table["track_id"] = _names(cells, "track_id")
    table["agent_type"] = _meanings(cells, "agent_type", AgentClass.named, AgentClass.UNKNOWN).astype(int)
    table["track_to_predict"] = _flags(cells, "track_to_predict")
    refuse(cells, "timestamp_ms", table["timestamp_ms"].isna(), "is not a time in milliseconds")
    for name in ("x", "y", *OPTIONAL_NUMBERS):
        refuse(cells, name, table[name].abs() > LARGEST, "is too large to be in metres and seconds")
    table = table.dropna(subset=["x", "y"]).sort_values(KEY)
    if table.empty:
        raise InputError("the table has no row with a position")
    if (continues_track(table) & (table["timestamp_ms"].diff() == 0)).any():
        table = table.drop_duplicates()
        fault = "has two different rows at one time: give each case a case_id"
        refuse(cells, "track_id", table.duplicated(KEY).sort_index(), fault)
    _check_times(table, cells)
    return table.reset_index(drop=True)


def continues_track(table: pd.DataFrame) -> pd.Series:
    """Whether each row of a sorted table is of the same track as the row before."""
    same = np.ones(len(table) - 1, bool)
    for name in KEY[:2]:
        same &= np.asarray(table[name].array[1:] == table[name].array[:-1], bool)
    return pd.Series(np.append(False, same), table.index)


def _check_times(table: pd.DataFrame, cells: pd.DataFrame) -> None:
    """A lone late row, such as a row of totals, would become its case's present."""
    (shortest, longest), time, case = FRAME_INTERVAL, table["timestamp_ms"], table["case_id"]
    intervals = time.diff()[continues_track(table)]
    if len(intervals) and not shortest <= intervals.median() <= longest:
        raise InputError(f"timestamp_ms rises by {intervals.median():g} a frame: it must be in milliseconds")
    late = time.groupby(case).transform("max") - time <= longest
    late_rows = late.groupby(case)
    lone = late & (late_rows.transform("sum") == 1) & ~late_rows.transform("all")
    refuse(cells, "timestamp_ms", lone, "stands alone, long after the rest of its case: correct or remove the row")


def _names(cells: pd.DataFrame, name: str) -> pd.Series:
    """Ids as they are written: whole numbers if all of them are, else text, so that 007 stays apart from 7."""
    if pd.api.types.is_numeric_dtype(cells[name]) and cells[name].notna().all():
        return cells[name]
    text = texts(cells, name)
    refuse(cells, name, text == "", "is empty: every row needs one")
    whole = text.str.removesuffix(".0")
    return whole.astype("int64") if whole.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all() else text


def _flags(cells: pd.DataFrame, name: str) -> pd.Series:
    flags = _meanings(cells, name, lambda text: FLAGS.get(text, 0 if text in BLANKS else np.nan), True)
    refuse(cells, name, flags.isna(), "is neither true nor false")
    return flags.astype(bool)


def _meanings(cells: pd.DataFrame, name: str, meaning: Callable[[str], float], absent: float) -> pd.Series:
    """For a column of a few words, each of which is read only once."""
    if name not in cells:
        return pd.Series(float(absent), cells.index)
    codes, words = pd.factorize(cells[name], use_na_sentinel=False)
    meanings = [meaning(word.lower()) for word in texts(pd.DataFrame({name: words}), name)]
    return pd.Series(np.array(meanings, float)[codes], cells.index)
