"""Users' tables, in CSV or Parquet, read so that an error can name the line and the cell."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import ArrowException, RecordBatch, Table
from pyarrow.dataset import Dataset, dataset

from drive_stack.core.errors import InputError

BLANKS = ("", "nan", "na", "n/a", "null", "none")
PIECE_ROWS = 2_000_000  # some hundred megabytes


def read_cells(path: Path) -> pd.DataFrame:
    """The table as written, with column names in lower case, and each row's place in the file as its index."""
    return pd.concat(read_cells_in_pieces(path))


def read_cells_in_pieces(path: Path, rows: int = PIECE_ROWS) -> Iterator[pd.DataFrame]:
    """As `read_cells`, but at most `rows` at a time. There is at least one piece."""
    try:
        for cells in (_parquet if path.suffix.lower() in (".parquet", ".pq") else _csv)(path, rows):
            cells.columns = cells.columns.astype(str).str.strip().str.lower()
            yield cells
    except (ValueError, ArrowException) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"not Parquet, nor CSV in UTF-8 with commas and its header on line 1 ({cause})") from error


def _parquet(path: Path, rows: int) -> Iterator[pd.DataFrame]:
    path.stat()  # a missing file is named as any other is
    done = 0
    for piece in _arrow_pieces(dataset(path, partitioning="hive"), rows):
        cells = piece.to_pandas()
        cells = cells.reset_index(drop=cells.index.names == [None])
        yield cells.set_axis(pd.RangeIndex(done + 1, done + len(cells) + 1, name="row"))
        done += len(cells)


def _arrow_pieces(table: Dataset, rows: int) -> Iterator[Table]:
    """A file's own groups of rows may be tiny, so they are gathered."""
    held: list[RecordBatch] = []
    count = 0
    for batch in table.to_batches(batch_size=rows, batch_readahead=1, fragment_readahead=1):
        if count + len(batch) > rows:
            yield Table.from_batches(held, table.schema)
            held, count = [], 0
        held.append(batch)
        count += len(batch)
    yield Table.from_batches(held, table.schema)


def _csv(path: Path, rows: int) -> Iterator[pd.DataFrame]:
    header = None
    with pd.read_csv(
        path, header=None, dtype=str, keep_default_na=False, skip_blank_lines=False, chunksize=rows
    ) as pieces:
        for cells in pieces:
            cells.index = (cells.index + 1).rename("line")
            if header is None:
                header, cells = cells.iloc[0], cells.iloc[1:]
            cells = cells.set_axis(header, axis="columns")
            yield cells[cells.apply(lambda column: column.fillna("").str.strip() != "").any(axis="columns")]


def require_columns(cells: pd.DataFrame, names: tuple[str, ...]) -> None:
    """Stop if one of these columns is missing, or if any appears twice."""
    if missing := [name for name in names if name not in cells]:
        found = ", ".join(map(repr, cells.columns))
        raise InputError(f"no column {', '.join(missing)}: the header (line 1, with commas between) has {found:.200}")
    if repeated := [name for name in cells.columns[cells.columns.duplicated()] if name]:
        raise InputError(f"the column {repeated[0]} appears twice: remove one")


def texts(cells: pd.DataFrame, name: str) -> pd.Series:
    return cells[name].astype("string").fillna("").str.strip() if name in cells else pd.Series("", cells.index)


def numbers(cells: pd.DataFrame, name: str) -> pd.Series:
    """NaN where a cell is blank or not finite, or the column is absent."""
    if name not in cells:
        return pd.Series(np.nan, cells.index)
    if pd.api.types.is_numeric_dtype(cells[name]):
        values = cells[name].astype(float)
    else:
        text = texts(cells, name)
        values = pd.to_numeric(text, errors="coerce").astype(float)
        refuse(cells, name, values.isna() & ~text.str.lower().isin(BLANKS), "is not a plain number like -1234.5")
    return values.where(np.isfinite(values))


def refuse(cells: pd.DataFrame, name: str, wrong: pd.Series, fault: str) -> None:
    """Stop at the first row that is wrong, naming its cell in one column."""
    if wrong.any():
        place = wrong.idxmax()
        raise InputError(f"{cells.index.name} {place}: {name} {str(cells[name].loc[place])!r:.60} {fault}")
