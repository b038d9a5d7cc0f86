"""Reads the files that hold a matrix: npy, npz and h5ad."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._data import Table, locate
from keras_geo.files._numbers import as_text
from keras_geo.files._sheets import BLOCK_CELLS, Sheet, Source, frame_sheet, numeric_sheet

_DENSE_CELLS = 10_000_000


def numpy_matrix(path: Path) -> Matrix:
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
    return Matrix(X, names, pd.DataFrame(about), coords)


def h5ad_matrix(path: Path) -> Matrix:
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
    return Matrix(X, data.var_names, about, None)


class Matrix(NamedTuple):
    """An array or a sparse matrix, perhaps on disk, and the columns that describe its rows."""

    X: Any
    names: Any
    about: pd.DataFrame
    coords: NDArray | None

    def source(self, kept: Sequence[str], *, split: bool) -> Source:
        X, names, rest = self.X, [as_text(name) for name in self.names], None
        shape = X.shape[1:] if len(X.shape) > 2 else None
        X = X.reshape(len(X), -1) if shape else X
        if len(names) != X.shape[1]:
            raise ValueError(
                f"There are {len(names)} feature names for {X.shape[1]} columns. Give one each."
            )
        if split and hasattr(X, "format") and math.prod(X.shape) > _DENSE_CELLS:
            # The sheets keep the first feature, and any that may have another role.
            X, asked = sparse.csc_array(X[:], dtype=np.float32), np.zeros(len(names), bool)
            asked[np.maximum(locate([names[0], *kept], names), 0)] = True
            others = np.array(names, object)[~asked]
            rest = Table(X[:, ~asked].tocsr(), others.shape, tuple(others))
            X, names = X[:, asked].tocsr(), np.array(names, object)[asked].tolist()
        return Source(self._sheets(X, names), self.about.shape[1], shape, self.coords, rest)

    def _sheets(self, X: Any, names: list[str]) -> Iterator[Sheet]:
        size = max(1, BLOCK_CELLS // X.shape[1])
        for start in range(0, X.shape[0], size):
            rows = X[start : start + size]
            values = np.asarray(rows.toarray() if sparse.issparse(rows) else rows, float)
            sheet = numeric_sheet(names, values, start)
            if self.about.shape[1]:
                about = self.about.iloc[start : start + size]
                left = frame_sheet(about, start, list(about.columns), ".")
                words = np.hstack([left.words, sheet.words])
                sheet = Sheet(
                    left.names + names, np.hstack([left.values, values]), words, sheet.lines
                )
            yield sheet
