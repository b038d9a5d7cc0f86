"""A matrix in memory or on disk, with the columns that describe its rows, as a source of sheets."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._data import Table, locate
from keras_geo.files._cells import SheetMaker
from keras_geo.files._sheets import (
    BLOCK_CELLS,
    Request,
    Sheet,
    Source,
    as_text,
    default_names,
    join,
    numeric_sheet,
)

_DENSE_CELLS = 10_000_000


class Matrix(NamedTuple):
    """A sample per row of `X`, which is an array or a sparse matrix.

    Attributes:
        names: Of the features, or None.
        about: Columns that describe the samples, or None.
        coords: Of the features along a sample's first axis, or None.
    """

    X: Any
    names: Any = None
    about: pd.DataFrame | None = None
    coords: NDArray | None = None

    def source(self, request: Request) -> Source:
        X, rest = self.X, None
        if len(X.shape) < 2 or X.dtype.kind not in "biuf" or not math.prod(X.shape):
            raise ValueError(
                f"{request.path} holds an array of shape {X.shape} and dtype {X.dtype}. "
                "Save one row of numbers per sample."
            )
        shape = X.shape[1:] if len(X.shape) > 2 else None
        X = X.reshape(len(X), -1) if shape else X
        is_numbered = self.names is None or bool(shape)
        names = default_names(X.shape[1]) if is_numbered else list(map(as_text, self.names))
        if len(names) != X.shape[1]:
            raise ValueError(
                f"{request.path} has {len(names):,} feature names for {X.shape[1]:,} columns. "
                "Give one each."
            )
        if request.whole and hasattr(X, "format") and math.prod(X.shape) > _DENSE_CELLS:
            # The sheets keep the first feature, and any that may have another role.
            X, asked = sparse.csc_array(X[:], dtype=np.float32), np.zeros(len(names), bool)
            asked[np.maximum(locate([names[0], *request.asked], names), 0)] = True
            others = np.array(names, object)[~asked]
            rest = Table(X[:, ~asked].tocsr(), others.shape, tuple(others))
            X, names = X[:, asked].tocsr(), np.array(names, object)[asked].tolist()
        about = pd.DataFrame() if self.about is None else self.about
        sheets = _sheets(X, names, about, request)
        return Source(sheets, [], about.shape[1], is_numbered, shape, self.coords, rest)


def _sheets(X: Any, names: list[str], about: pd.DataFrame, request: Request) -> Iterator[Sheet]:
    own = request._replace(spell_all=True, transpose=False)
    maker = SheetMaker(own, list(map(as_text, about.columns)))
    size = max(1, BLOCK_CELLS // X.shape[1])
    for start in range(0, X.shape[0], size):
        rows = X[start : min(start + size, X.shape[0])]
        values = np.asarray(rows.toarray() if sparse.issparse(rows) else rows, float)
        sheet = numeric_sheet(names, values, start)
        if about.shape[1]:
            sheet = join([maker.from_frame(about.iloc[start : start + size], start), sheet], axis=1)
        yield sheet
