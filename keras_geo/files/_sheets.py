"""Blocks of rows under one header, which every kind of file is read as."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keras_geo._data import Table
from keras_geo.files._numbers import as_text, read_numbers

BLOCK_CELLS = 1_000_000


class Sheet(NamedTuple):
    """Rows of a table.

    Attributes:
        names: The header.
        values: Each cell's number, or NaN.
        words: Each cell's text, or None. Beside a number it is kept only where it may be needed.
        lines: Each row's number in the file.
        flipped: Whether the file has these rows as its columns.
    """

    names: list[str]
    values: NDArray[np.float64]
    words: NDArray[np.object_]
    lines: NDArray[np.intp]
    flipped: bool = False

    def text(self, column: int) -> list[str]:
        """Returns a column as text, with "" where it is missing."""
        pairs = zip(self.words[:, column], self.values[:, column].tolist(), strict=True)
        return [word or ("" if value != value else as_text(value)) for word, value in pairs]

    def is_word(self, columns: Any = slice(None)) -> NDArray[np.bool_]:
        return np.isnan(self.values[:, columns]) & self.words[:, columns].astype(bool)

    def take(self, rows: NDArray) -> Sheet:
        if rows.dtype == bool and rows.all():
            return self
        return self._replace(
            values=self.values[rows], words=self.words[rows], lines=self.lines[rows]
        )

    def cell(self, row: Any, column: int) -> str:
        """Says where a cell is in the file, and what it holds."""
        own, other = ("column", "row") if self.flipped else ("row", "column")
        place = f"{own} {self.lines[row]}, {other} {self.names[column]!r},"
        return f"{place} holds {self.text(column)[row]!r}"


class Source(NamedTuple):
    """An open file.

    Attributes:
        sheets: Its rows, in blocks.
        described: How many of the first columns describe the rows, and are never features.
        shape: The shape of a sample, if it has several axes.
        coords: The coordinates of the features along a sample's first axis, if it has any.
        rest: Further features, as a sparse matrix, which the sheets leave out.
    """

    sheets: Iterator[Sheet]
    described: int = 0
    shape: tuple[int, ...] | None = None
    coords: NDArray | None = None
    rest: Table | None = None


def join(sheets: Iterable[Sheet]) -> Sheet:
    parts = list(sheets)
    if not parts:
        raise ValueError("The file has no rows. Pass a table with a header and rows under it.")
    if len(parts) == 1:
        return parts[0]
    values, lines = (np.concatenate([part[field] for part in parts]) for field in (1, 3))
    if any(part.words.strides[0] for part in parts):
        return Sheet(parts[0].names, values, np.concatenate([part.words for part in parts]), lines)
    return numeric_sheet(parts[0].names, values, 0)


def numeric_sheet(names: list[str], values: NDArray, start: int) -> Sheet:
    words = np.broadcast_to(np.array(None), values.shape)
    return Sheet(names, values, words, np.arange(len(values)) + start + 1)


def frame_sheet(frame: pd.DataFrame, start: int, kept: Sequence[str], mark: str) -> Sheet:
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
