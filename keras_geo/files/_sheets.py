"""Blocks of rows under one header, which every kind of file is read as."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import Table

SPACES = " \t\r\n\u00a0\ufeff\u200b"
BLOCK_CELLS = 500_000
_HEAD_CELLS = 10_000_000
HEAD_ROWS = 100
"""What is decided from a table's first rows is decided from this many, whatever a block holds."""


class Request(NamedTuple):
    """A file, and what the caller says of it. The options are those of `read_data`.

    Attributes:
        asked: The columns that were asked for by name. Their numbers keep their spelling.
        expected: Further names that the header may hold: a model's features.
        spell_all: Whether the numbers of every column keep their spelling.
        whole: Whether all rows are read at once, so that a large sparse matrix may stay sparse.
    """

    path: Path
    asked: Sequence[str] = ()
    expected: Sequence[str] = ()
    id: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | None = None
    transpose: bool = False
    spell_all: bool = False
    whole: bool = False


class Sheet(NamedTuple):
    """Rows of a table.

    Attributes:
        names: The header.
        values: Each cell's number, or NaN.
        codes: The index of each cell's text in `texts`, negated for a mark such as "NA". It is 0
            for an empty cell, and for a number whose spelling is not needed.
        texts: Starts with "".
        lines: Each row's number in the file.
        flipped: Whether the file has these rows as its columns.
    """

    names: list[str]
    values: NDArray[np.float64]
    codes: NDArray[np.int32]
    texts: NDArray[np.object_]
    lines: NDArray[np.intp]
    flipped: bool = False

    def text(self, column: int, *, literal: bool = False) -> list[str]:
        """Returns a column as text. A mark of a missing value is "", unless it is `literal`."""
        codes, values = self.codes[:, column], self.values[:, column]
        texts = self.texts[np.abs(codes) if literal else np.maximum(codes, 0)]
        unspelled = (codes == 0) & ~np.isnan(values)
        texts[unspelled] = list(map(as_text, values[unspelled].tolist()))
        return texts.tolist()

    def is_word(self, columns: Any = slice(None)) -> NDArray[np.bool_]:
        return (self.codes[:, columns] > 0) & np.isnan(self.values[:, columns])

    def is_blank(self, columns: Any = slice(None)) -> Any:
        """Marks the rows in which all these cells are empty."""
        return np.isnan(self.values[:, columns]).all(axis=1) & ~self.codes[:, columns].any(axis=1)

    def take(self, rows: Any) -> Sheet:
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        return self._replace(
            values=self.values[rows], codes=self.codes[rows], lines=self.lines[rows]
        )

    def cell(self, row: Any, column: int) -> str:
        """Says where a cell is in the file, and what it holds."""
        own, other = ("column", "row") if self.flipped else ("row", "column")
        text = self.take([row]).text(column, literal=True)[0]
        return f"{own} {self.lines[row]}, {other} {self.names[column]!r}, holds {text[:80]!r}"


class Source(NamedTuple):
    """An open file.

    Attributes:
        sheets: Its rows, in blocks.
        notes: What was assumed or left out. The list grows as the sheets are read.
        described: How many of the first columns describe the rows, and are never features.
        numbered: Whether the other columns have no names in the file, and are called x0, x1...
        shape: The shape of a sample, if it has several axes.
        coords: The coordinates of the features along a sample's first axis, if it has any.
        rest: Further features, as a sparse matrix, which the sheets leave out.
    """

    sheets: Iterator[Sheet]
    notes: list[str]
    described: int = 0
    numbered: bool = False
    shape: tuple[int, ...] | None = None
    coords: NDArray | None = None
    rest: Table | None = None


@contextlib.contextmanager
def damage_explained(path: Path, kind: str) -> Iterator[None]:
    """What a library raises for a damaged file depends on the byte that is wrong."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"{path} cannot be read ({error}). Save it again, as {kind}.") from error


def as_text(cell: Any) -> str:
    """Returns a cell as it would be shown, so that a spreadsheet's 7.0 is "7"."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    elif isinstance(cell, float | np.floating) and float(cell).is_integer():
        cell = int(cell)
    return str(cell).strip(SPACES)


def default_names(count: int) -> list[str]:
    return [f"x{place}" for place in range(count)]


def numeric_sheet(names: list[str], values: NDArray, start: int) -> Sheet:
    codes, texts = np.broadcast_to(np.int32(0), values.shape), np.array([""], object)
    return Sheet(names, values, codes, texts, np.arange(len(values)) + start + 1)


def join(sheets: Iterable[Sheet], *, axis: int = 0) -> Sheet:
    """Joins sheets one below the other, or along axis 1 side by side."""
    parts = list(sheets)
    if len(parts) == 1:
        return parts[0]
    first, values = parts[0], np.concatenate([part.values for part in parts], axis)
    starts = np.cumsum([0, *(len(part.texts) for part in parts)]).tolist()
    codes = np.broadcast_to(np.int32(0), values.shape)
    if starts[-1] > len(parts):
        codes = np.concatenate([part.codes for part in parts], axis)
        ends = np.cumsum([part.codes.shape[axis] for part in parts])
        for own, start in zip(np.split(codes, ends[:-1], axis), starts, strict=False):
            spelled = own != 0
            own[spelled] += np.sign(own[spelled]) * start
    return Sheet(
        [name for part in parts for name in part.names] if axis else first.names,
        values,
        codes,
        np.concatenate([part.texts for part in parts]),
        first.lines if axis else np.concatenate([part.lines for part in parts]),
        first.flipped,
    )


def whole_sheet(source: Source, path: object) -> Sheet:
    parts = list(source.sheets)
    if not parts:
        raise ValueError(f"{path} has no rows of data. Pass a table with at least one.")
    return join(parts)


def head_rows(width: int) -> int:
    """Returns `HEAD_ROWS`, or fewer for a table so wide that they would fill the memory."""
    return min(HEAD_ROWS, _HEAD_CELLS // max(width, 1))


def head_first(sheets: Iterator[Sheet]) -> Iterator[Sheet]:
    """Joins the first blocks, so that the first one holds the whole head."""
    head: list[Sheet] = []
    for sheet in sheets:
        head.append(sheet)
        if sum(len(part.lines) for part in head) >= head_rows(len(sheet.names)):
            break
    if head:
        yield join(head)
    head.clear()
    yield from sheets
