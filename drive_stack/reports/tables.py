"""Tables of numbers as CSV files."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """With every digit, and NaN as an empty cell. pyarrow is ten times as fast at this as pandas."""
    with path.open("wb") as file:
        file.write(",".join(table.columns).encode() + b"\n")
        csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), file, csv.WriteOptions(include_header=False))
