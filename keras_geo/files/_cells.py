"""Makes sheets from cells of text, and from the typed cells of workbooks and data frames."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

from keras_geo._data import key
from keras_geo.files._names import is_id
from keras_geo.files._numbers import BOOLEANS, MISSING, Numbers, flags
from keras_geo.files._sheets import SPACES, Request, Sheet, as_text

_TYPED = (int, float, Decimal)


class SheetMaker:
    """Makes the sheets of one file, whose columns have these `names`.

    A number keeps its spelling, such as "007", where it may be an id, a class or a group.
    """

    def __init__(self, request: Request, names: list[str], separator: str = "\t") -> None:
        self.names, self._path = names, request.path
        self._numbers = Numbers(request.decimal, separator)
        self._asked = {key(name) for name in request.asked}
        self._transpose = request.transpose
        self._spelled = np.array(
            [request.spell_all or not i or self._may_label(name) for i, name in enumerate(names)]
        )

    def from_text(self, cells: Any, lines: NDArray[np.intp]) -> Sheet:
        """`cells` is an Arrow array of text, row after row, with no plain spaces around it."""
        width = len(self.names)
        offsets = np.frombuffer(cells.buffers()[1], np.int64, len(cells) + 1, 8 * cells.offset)
        filled = offsets[1:] > offsets[:-1]
        likely = filled.reshape(-1, width).copy()
        if filled.any():
            last = np.frombuffer(cells.buffers()[2], np.uint8)[offsets[1:] - 1]
            likely &= (last - ord("0") < 10).reshape(-1, width)
        # One row shows which columns hold text that ends in a digit, such as ids and dates.
        first = pc.match_substring_regex(cells[:width], r"^[-+]?\d*[.,]?\d*([eE][-+]?\d+)?$")
        is_marked = pc.is_in(cells[:width], pa.array(MISSING, cells.type))
        likely[:, ~flags(first) & ~flags(is_marked)] = False
        places = np.flatnonzero(filled)
        cells = cells if filled.all() else cells.filter(pa.array(filled))
        values = np.full(likely.shape, np.nan)
        return self._sheet(values, cells, places, likely.ravel()[filled], lines)

    def from_objects(self, cells: NDArray[np.object_], lines: NDArray[np.intp]) -> Sheet:
        """A cell that is stored as a number is never parsed as text."""
        flat = cells.ravel()
        typed = np.array([type(cell) in _TYPED for cell in flat], bool)
        values = np.full(cells.shape, np.nan)
        values.flat[typed] = flat[typed].astype(float)
        return self._typed_sheet(values, np.arange(cells.shape[1]), cells, lines)

    def from_frame(self, frame: pd.DataFrame, start: int) -> Sheet:
        numeric = np.array([kind.kind in "iuf" for kind in frame.dtypes], bool)
        values = np.full(frame.shape, np.nan)
        values[:, numeric] = frame.iloc[:, numeric].to_numpy(float, na_value=np.nan)
        # Other numbers need no text, since a float spells them exactly.
        whole = np.array([kind.kind in "iu" for kind in frame.dtypes], bool)
        columns = np.flatnonzero(~numeric | (whole & self._spelled))
        own = frame.iloc[:, columns].astype(object)
        cells = own.where(own.notna(), "").to_numpy()
        for column, part in zip(columns, cells.T, strict=True):
            typed = np.array([type(cell) in _TYPED for cell in part], bool)
            values[typed, column] = part[typed].astype(float)
        return self._typed_sheet(values, columns, cells, np.arange(len(frame)) + start + 1)

    def _typed_sheet(self, values: NDArray, columns: NDArray, cells: NDArray, lines: Any) -> Sheet:
        """`cells` are those of `columns`, and `values` holds the numbers among them."""
        rows, own = np.nonzero(np.isnan(values[:, columns]) | self._spelled[columns])
        texts = pa.array(list(map(as_text, cells[rows, own])), pa.large_string())
        places = rows * values.shape[1] + columns[own]
        return self._sheet(values, texts, places, np.zeros(len(places), bool), lines)

    def _sheet(
        self, values: NDArray, cells: Any, places: NDArray, likely: NDArray, lines: NDArray
    ) -> Sheet:
        """Parses the `cells` at the flat `places`, where `values` has no number yet."""
        flat, width = values.reshape(-1), len(self.names)
        is_text = np.isnan(flat[places])
        own, at = cells, places
        if not is_text.all():
            own, at, likely = cells.filter(pa.array(is_text)), places[is_text], likely[is_text]

        def where(index: int) -> str:
            row, column = divmod(at[index], width)
            return (
                f"In {self._path}, row {lines[row]}, column {self.names[column]!r}, "
                f"holds {own[index].as_py()!r}"
            )

        flat[at] = self._numbers.parse(own, likely, lambda indices: at[indices] % width, where)
        unread = np.isnan(values)
        self._spelled |= unread[0] & (unread.mean(axis=0) > 0.5) & (not self._transpose)
        kept = unread | self._spelled
        if self._transpose and self._asked:
            starts = np.flatnonzero(places % width == 0)
            named = [key(text) in self._asked for text in cells.take(starts).to_pylist()]
            kept[places[starts[named]] // width] = True
        chosen = np.flatnonzero(kept.reshape(-1)[places])
        found = pc.utf8_trim(cells.take(chosen), SPACES).dictionary_encode()
        texts = np.append("", found.dictionary.to_numpy(zero_copy_only=False))
        signs = np.where(_among(found.dictionary, MISSING), -1, texts[1:] != "")
        indices, codes = found.indices.to_numpy(), np.zeros(values.shape, np.int32)
        codes.flat[places[chosen]] = (indices + 1) * signs[indices]
        for index in np.flatnonzero(_among(found.dictionary, list(BOOLEANS))):
            flat[places[chosen[indices == index]]] = BOOLEANS[texts[index + 1]]
        return Sheet(self.names, values, codes, texts, lines)

    def _may_label(self, name: str) -> bool:
        return is_id(name) or (bool(self._asked) and key(name) in self._asked)


def _among(texts: Any, words: Sequence[str]) -> NDArray[np.bool_]:
    return flags(pc.is_in(texts, pa.array(words, texts.type)))
