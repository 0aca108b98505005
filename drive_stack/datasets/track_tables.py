"""Track tables, in CSV or Parquet, with the columns of the INTERACTION and TAF-BW data sets."""

from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import ArrowException

from drive_stack.core.errors import InputError
from drive_stack.core.traffic import AgentClass

REQUIRED = ("track_id", "timestamp_ms", "x", "y")
OPTIONAL_NUMBERS = ("vx", "vy", "psi_rad", "length", "width")
KEY = ["case_id", "track_id", "timestamp_ms"]
FLAGS = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}
BLANKS = ("", "nan", "na", "n/a", "null", "none")
FRAME_INTERVAL = (2, 2000)  # ms; anything else is a time in another unit
LARGEST = 1e8  # above any map coordinate


def read_track_table(path: Path) -> pd.DataFrame:
    """The rows that have a position, sorted by case, track and time, with every optional column filled in.

    Unknown numbers are NaN, `agent_type` is an AgentClass, and without a `track_to_predict` column all tracks are.
    """
    cells = _cells(path)
    table = pd.DataFrame({name: _numbers(cells, name) for name in ("timestamp_ms", "x", "y", *OPTIONAL_NUMBERS)})
    table["case_id"] = _names(cells, "case_id") if "case_id" in cells else 0
    table["track_id"] = _names(cells, "track_id")
    table["agent_type"] = _text(cells, "agent_type").map(AgentClass.named).astype(int)
    table["track_to_predict"] = _flags(cells, "track_to_predict") if "track_to_predict" in cells else True
    _refuse(cells, "timestamp_ms", table["timestamp_ms"].isna(), "is not a time in milliseconds")
    for name in ("x", "y", *OPTIONAL_NUMBERS):
        _refuse(cells, name, table[name].abs() > LARGEST, "is too large to be in metres and seconds")
    table = table.dropna(subset=["x", "y"]).drop_duplicates()
    if table.empty:
        raise InputError("the table has no row with a position")
    _refuse(cells, "track_id", table.duplicated(KEY), "has two different rows at one time: give each case a case_id")
    table = table.sort_values("timestamp_ms")
    _check_times(table, cells)
    return table.sort_values(KEY, ignore_index=True)


def _check_times(table: pd.DataFrame, cells: pd.DataFrame) -> None:
    """For a table in order of time. A lone late row, such as a row of totals, would become its case's present."""
    shortest, longest = FRAME_INTERVAL
    intervals = table.groupby(KEY[:2])["timestamp_ms"].diff().dropna()
    if len(intervals) and not shortest <= intervals.median() <= longest:
        raise InputError(f"timestamp_ms rises by {intervals.median():g} a frame: it must be in milliseconds")
    lone = (table.groupby("case_id")["timestamp_ms"].diff() > longest) & ~table.duplicated("case_id", keep="last")
    _refuse(cells, "timestamp_ms", lone, "stands alone, long after the rest of its case: correct or remove the row")


def _cells(path: Path) -> pd.DataFrame:
    """The table as written, with each row's place in the file as its index."""
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            cells = pd.read_parquet(path)
            cells = cells.reset_index(drop=cells.index.names == [None])
            cells.index = pd.RangeIndex(1, len(cells) + 1, name="row")
        else:
            cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False, skip_blank_lines=False)
            cells.index = pd.RangeIndex(1, len(cells) + 1, name="line")
            cells = cells.set_axis(cells.iloc[0], axis="columns").iloc[1:]
            cells = cells[cells.apply(lambda column: column.fillna("").str.strip() != "").any(axis="columns")]
    except (ValueError, ArrowException) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"not Parquet, nor CSV in UTF-8 with commas and its header on line 1 ({cause})") from error
    cells.columns = cells.columns.astype(str).str.strip().str.lower()
    if missing := [name for name in REQUIRED if name not in cells]:
        found = ", ".join(map(repr, cells.columns))
        raise InputError(f"no column {', '.join(missing)}: the header (line 1, with commas between) has {found:.200}")
    if repeated := [name for name in cells.columns[cells.columns.duplicated()] if name]:
        raise InputError(f"the column {repeated[0]} appears twice: remove one")
    return cells


def _text(cells: pd.DataFrame, name: str) -> pd.Series:
    return cells[name].astype("string").fillna("").str.strip() if name in cells else pd.Series("", cells.index)


def _numbers(cells: pd.DataFrame, name: str) -> pd.Series:
    if name not in cells:
        return pd.Series(np.nan, cells.index)
    if pd.api.types.is_numeric_dtype(cells[name]):
        numbers = cells[name].astype(float)
    else:
        text = _text(cells, name)
        numbers = pd.to_numeric(text, errors="coerce").astype(float)
        _refuse(cells, name, numbers.isna() & ~text.str.lower().isin(BLANKS), "is not a plain number like -1234.5")
    return numbers.where(np.isfinite(numbers))


def _names(cells: pd.DataFrame, name: str) -> pd.Series:
    """Ids as they are written: whole numbers if all of them are, else text, so that 007 stays apart from 7."""
    if pd.api.types.is_numeric_dtype(cells[name]) and cells[name].notna().all():
        return cells[name]
    text = _text(cells, name)
    _refuse(cells, name, text == "", "is empty: every row needs one")
    whole = text.str.removesuffix(".0")
    return whole.astype("int64") if whole.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all() else text


def _flags(cells: pd.DataFrame, name: str) -> pd.Series:
    flags = _text(cells, name).str.lower().map(FLAGS | dict.fromkeys(BLANKS, False))
    _refuse(cells, name, flags.isna(), "is neither true nor false")
    return flags.astype(bool)


def _refuse(cells: pd.DataFrame, name: str, wrong: pd.Series, fault: str) -> None:
    if wrong.any():
        place = wrong.idxmax()
        raise InputError(f"{cells.index.name} {place}: {name} {str(cells[name].loc[place])!r:.60} {fault}")
