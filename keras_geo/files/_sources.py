"""Opens a file of any supported kind."""

from __future__ import annotations

import math
import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._checks import check_choice
from keras_geo.files._columns import table_rows
from keras_geo.files._names import is_id, locate
from keras_geo.files._numbers import as_text, read_numbers
from keras_geo.files._sheets import (
    BLOCK_CELLS,
    Sheet,
    excel_sheets,
    join,
    numeric_sheet,
    text_sheets,
)


class Source(NamedTuple):
    """An open file.

    Attributes:
        sheets: Its rows, in blocks.
        described: How many of the first columns describe the rows, and are never features.
        shape: The shape of a sample, if it has several axes.
        coords: The coordinates of the features along a sample's first axis, if it has any.
    """

    sheets: Iterator[Sheet]
    described: int = 0
    shape: tuple[int, ...] | None = None
    coords: NDArray | None = None


def open_source(
    path: str | os.PathLike[str],
    kept: Sequence[str] = (),
    decimal: str | None = None,
    *,
    transpose: bool = False,
) -> Source:
    """Opens a file by its ending. The `kept` columns keep their text, even if it is numbers."""
    check_choice("decimal", decimal, (None, ".", ","))
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Check the name and the folder.")
    ending = path.suffix.lower()
    if ending in (".npy", ".npz"):
        source = _numpy(path)
    elif ending == ".h5ad":
        source = _h5ad(path)
    elif ending in (".parquet", ".pq"):
        source = Source(_parquet(path, kept, decimal or "."))
    else:
        is_book = ending in (".xlsx", ".xlsm", ".xls", ".ods")
        source = Source((excel_sheets if is_book else text_sheets)(path, kept, decimal))
    return Source(iter([_flip(join(source.sheets), kept, path)])) if transpose else source


def _flip(sheet: Sheet, kept: Sequence[str], path: Path) -> Sheet:
    """Makes the header the first column, and the column of the features' names the header."""
    if sheet.names[:2] == ["x0", "x1"]:
        return numeric_sheet([f"x{i}" for i in range(len(sheet.lines))], sheet.values.T, 0)
    sheet = sheet.take(table_rows(sheet))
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


def _frame(frame: pd.DataFrame, start: int, kept: Sequence[str], mark: str) -> Sheet:
    names = [as_text(name) for name in frame.columns]
    numeric = np.array([kind.kind in "biuf" for kind in frame.dtypes])
    values, words = np.full(frame.shape, np.nan), np.full(frame.shape, None)
    values[:, numeric] = frame.iloc[:, numeric].to_numpy(float, na_value=np.nan)
    spelled = ~numeric | np.isin(names, kept) | (np.arange(len(names)) == 0)
    own = frame.iloc[:, spelled].astype(object)
    cells = np.frompyfunc(as_text, 1, 1)(own.where(own.notna(), "").to_numpy())
    values[:, ~numeric], words[:, ~numeric] = read_numbers(cells[:, ~numeric[spelled]], mark)
    words[:, spelled] = np.where(np.isnan(values[:, spelled]), words[:, spelled], cells)
    return Sheet(names, values, words, np.arange(len(frame)) + start + 1)


def _parquet(path: Path, kept: Sequence[str], mark: str) -> Iterator[Sheet]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        start, size = 0, max(256, BLOCK_CELLS // len(file.schema_arrow))
        for batch in file.iter_batches(size):
            frame = batch.to_pandas()
            if not isinstance(frame.index, pd.RangeIndex):
                frame = frame.reset_index(names=[name or "" for name in frame.index.names])
            yield _frame(frame, start, kept, mark)
            start += len(frame)


def _numpy(path: Path) -> Source:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        arrays = {"X": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path} cannot be read ({error}). Save it again, with arrays of numbers or text."
        ) from None
    if "indptr" in arrays:
        arrays = {"X": sparse.csr_array(sparse.load_npz(path))}
    X = arrays.pop("X" if "X" in arrays else max(arrays, key=lambda name: arrays[name].size))
    if X.ndim < 2 or X.dtype.kind not in "biuf" or not X.shape[0]:
        raise ValueError(
            f"{path} holds an array of shape {X.shape} and dtype {X.dtype}. "
            "Save one row of numbers per sample."
        )
    names, coords = arrays.pop("feature_names", None), arrays.pop("coords", None)
    classes = arrays.pop("class_names", None)
    if classes is not None and "y" in arrays and np.isin(arrays["y"], range(len(classes))).all():
        arrays["y"] = classes[arrays["y"].astype(int)]
    if names is None or X.ndim > 2:
        names = [f"x{place}" for place in range(math.prod(X.shape[1:]))]
    about = {name: array for name, array in arrays.items() if array.shape == X.shape[:1]}
    sheets = _matrix(X.reshape(X.shape[0], -1), names, pd.DataFrame(about))
    return Source(sheets, len(about), X.shape[1:] if X.ndim > 2 else None, coords)


def _h5ad(path: Path) -> Source:
    try:
        import anndata
    except ImportError:
        raise ImportError(
            'An h5ad file needs anndata. Install the `h5ad` extra: `pip install ".[h5ad]"`.'
        ) from None
    try:
        data = anndata.read_h5ad(path, backed="r")
        X = data.X
    except (KeyError, OSError) as error:
        raise ValueError(
            f"{path} has no readable matrix X ({error}). Save it again with one."
        ) from None
    about = data.obs.reset_index(names=data.obs.index.name or "", allow_duplicates=True)
    return Source(_matrix(X, data.var_names, about), about.shape[1])


def _matrix(X: Any, names: Any, about: pd.DataFrame) -> Iterator[Sheet]:
    """Yields the rows of a matrix, after the columns that describe them."""
    names, size = [as_text(name) for name in names], max(1, BLOCK_CELLS // X.shape[1])
    if len(names) != X.shape[1]:
        raise ValueError(
            f"There are {len(names)} feature names for {X.shape[1]} columns. Give one each."
        )
    for start in range(0, X.shape[0], size):
        rows = X[start : start + size]
        sheet = numeric_sheet(
            names, np.asarray(rows.toarray() if sparse.issparse(rows) else rows, float), start
        )
        if about.shape[1]:
            left = _frame(about.iloc[start : start + size], start, list(about.columns), ".")
            values, words = (
                np.hstack([left.values, sheet.values]),
                np.hstack([left.words, sheet.words]),
            )
            sheet = Sheet(left.names + names, values, words, sheet.lines)
        yield sheet
