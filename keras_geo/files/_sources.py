"""Opens a file of any supported kind."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from keras_geo._checks import check_choice
from keras_geo._data import locate
from keras_geo.files._columns import table_rows, warn_left_out
from keras_geo.files._matrices import h5ad_matrix, numpy_matrix
from keras_geo.files._names import is_id
from keras_geo.files._sheets import (
    BLOCK_CELLS,
    Sheet,
    Source,
    frame_sheet,
    join,
    numeric_sheet,
)
from keras_geo.files._text import excel_sheets, text_sheets


def open_source(
    path: str | os.PathLike[str],
    kept: Sequence[str] = (),
    decimal: str | None = None,
    *,
    transpose: bool = False,
    whole: bool = False,
) -> Source:
    """Opens a file by its ending. The `kept` columns keep their text, even if it is numbers.

    Where the file is to be read `whole`, a large sparse matrix goes to the source's `rest`.
    """
    check_choice("decimal", decimal, (None, ".", ","))
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Check the name and the folder.")
    ending = path.suffix.lower()
    if ending in (".npy", ".npz", ".h5ad"):
        matrix = h5ad_matrix(path) if ending == ".h5ad" else numpy_matrix(path)
        source = matrix.source(kept, split=whole and not transpose)
    elif ending in (".parquet", ".pq"):
        source = Source(_parquet(path, kept, decimal or "."), _index_levels(path))
    else:
        is_book = ending in (".xlsx", ".xlsm", ".xls", ".ods")
        source = Source((excel_sheets if is_book else text_sheets)(path, kept, decimal))
    return Source(iter([_flip(join(source.sheets), kept, path)])) if transpose else source


def _flip(sheet: Sheet, kept: Sequence[str], path: Path) -> Sheet:
    """Makes the header the first column, and the column of the features' names the header."""
    if sheet.names[:2] == ["x0", "x1"]:
        return numeric_sheet([f"x{i}" for i in range(len(sheet.lines))], sheet.values.T, 0)
    warn_left_out(path, sheet.take(~(is_data := table_rows(sheet))).text(0))
    sheet = sheet.take(is_data)
    is_text = sheet.is_word().mean(axis=0) > 0.5
    asked = [place for place in locate(kept, sheet.names) if place >= 0]
    first = next(iter([*asked, *np.flatnonzero(is_text)]), 0)
    names = sheet.text(first)
    if not is_text[first] and len(set(names)) < len(names):
        raise ValueError(
            f"{path} has no column of the features' names: {sheet.names[first]!r} holds numbers "
            "that repeat. Add one, or leave out the `transpose` option."
        )
    is_sample = ~is_text & [bool(name) and not is_id(name) for name in sheet.names]
    samples = np.flatnonzero(is_sample & (np.arange(len(is_text)) != first))
    ids = np.array(sheet.names, object)[samples]
    return Sheet(
        ["", *names],
        np.column_stack([np.full(len(ids), np.nan), sheet.values[:, samples].T]),
        np.column_stack([ids, sheet.words[:, samples].T]),
        samples + 1,
        flipped=True,
    )


def _index_levels(path: Path) -> int:
    from pyarrow import parquet

    stored = (parquet.read_schema(path).pandas_metadata or {}).get("index_columns", ())
    return sum(isinstance(level, str) for level in stored)


def _parquet(path: Path, kept: Sequence[str], mark: str) -> Iterator[Sheet]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        start, size = 0, max(256, BLOCK_CELLS // len(file.schema_arrow))
        for batch in file.iter_batches(size):
            frame = batch.to_pandas()
            if not isinstance(frame.index, pd.RangeIndex):
                frame = frame.reset_index(names=[name or "" for name in frame.index.names])
            yield frame_sheet(frame, start, kept, mark)
            start += len(frame)
