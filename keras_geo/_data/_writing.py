"""Writes tables as CSV in which text stays text."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"[=@\t\r]|[-+](?!\d*\.?\d+(e[-+]?\d+)?$)", re.IGNORECASE)


def as_cell(value: Any) -> Any:
    """Marks text that a spreadsheet would take for a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """Writes a frame with its index, and numbers to the digits that float32 has."""
    table = table.rename(index=as_cell, columns=as_cell)
    table = table.rename_axis(list(map(as_cell, table.index.names)))
    for place, kind in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            table.isetitem(place, table.iloc[:, place].map(as_cell))
    table.to_csv(path, float_format="%.8g", lineterminator="\n")


def write_tables(folder: str | os.PathLike[str], tables: Mapping[str, pd.DataFrame | None]) -> None:
    """Writes each table as NAME.csv, unless any of those files exists."""
    files = {Path(folder, f"{name}.csv"): own for name, own in tables.items() if own is not None}
    for path in filter(Path.exists, files):
        raise FileExistsError(f"{path} exists already. Choose another folder, or remove it.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, table in files.items():
        _write_csv(table, path)
