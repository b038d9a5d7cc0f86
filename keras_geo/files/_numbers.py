"""Parses text as numbers, and settles which of "." and "," is a file's decimal mark."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

# "Na" is sodium, so the letter case counts.
MISSING = ("NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "<NA>")
BOOLEANS = {"TRUE": 1, "True": 1, "true": 1, "FALSE": 0, "False": 0, "false": 0}
UNCALCULATED = "a formula that no spreadsheet has calculated"
CELL_ERROR = rf"#[A-Z/0]+[!?]|{UNCALCULATED}"

_OTHER = {".": ",", ",": "."}
_THOUSANDS = " '\u00a0\u202f"
_NUMERAL = f"^[-+\u2212]?(?:[0-9.,{_THOUSANDS}]+(?:[eE][-+]?[0-9]+)?|(?i:inf(?:inity)?))$"
_FITS = {
    mark: rf"^[-+]?(?:(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?)"
    rf"|[1-9]\d{{0,2}}(?:[{other}{_THOUSANDS}]\d{{3}})+(?:[{mark}]\d*)?)$"
    for mark, other in _OTHER.items()
}
_SAMPLED_CELLS = 500


def flags(array: Any) -> NDArray[np.bool_]:
    return array.to_numpy(zero_copy_only=False)


class Numbers:
    """Parses one file's cells, a block at a time.

    A number such as "0,5" or "1.25" reads only one way. One such as "1,250" reads both ways, and
    is accepted only while the rest of the file agrees on one.

    Args:
        mark: The decimal mark, if the user gave one. It is never overridden.
        separator: That of the cells, which says how likely a point is to mark thousands.
    """

    def __init__(self, mark: str | None, separator: str) -> None:
        self._given, self._separator = mark, separator
        self._points_may_group = separator == ";"
        self._decimal: set[str] = {mark} if mark else set()
        self._thousands: set[str] = set()
        self._doubts: dict[str, tuple[str, str | None]] = {}

    def parse(
        self, cells: Any, likely: NDArray[np.bool_], columns: Callable, where: Callable[[int], str]
    ) -> NDArray[np.float64]:
        """Returns the number in each of an Arrow array of cells, or NaN.

        Args:
            cells: Text, with no spaces around it.
            likely: Marks cells that are probably plain numbers. It affects only the speed.
            columns: Gives the columns of cells, from their indices.
            where: Says where the cell with an index is.
        """
        values, rest = np.full(len(cells), np.nan), np.ones(len(cells), bool)
        plain = self._plain(cells.filter(pa.array(likely)))
        if plain is not None:
            values[likely], rest = plain, ~likely
        places = np.flatnonzero(rest)
        places = places[flags(pc.match_substring_regex(cells.take(places), _NUMERAL))]
        if places.size:
            own = pc.replace_substring(cells.take(places), "\u2212", "-")
            values[places] = self._any(own, columns(places), lambda i: where(places[i]))
        self._check_doubts()
        return values

    def _plain(self, cells: Any) -> NDArray[np.float64] | None:
        """The fast path, for cells with the file's one decimal mark and no thousands marks."""
        if not len(cells):
            return None
        text = cells.buffers()[2].to_pybytes()
        marks = {mark for mark in _OTHER if mark.encode() in text}
        if marks and not self._decimal:
            self._observe(cells[:_SAMPLED_CELLS])
        if marks and (len(marks) > 1 or marks != self._decimal):
            return None
        if "," in marks:
            buffers = [*cells.buffers()[:2], pa.py_buffer(text.replace(b",", b"."))]
            cells = pa.Array.from_buffers(cells.type, len(cells), buffers)
        try:
            return cells.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            return None

    def _observe(self, cells: Any) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
        """Records what the cells show. Returns which are numbers under, and contain, each mark."""
        fits = {mark: flags(pc.match_substring_regex(cells, _FITS[mark])) for mark in _OTHER}
        has = {mark: flags(pc.match_substring(cells, mark)) for mark in _OTHER}
        for mark, other in () if self._given else _OTHER.items():
            if (only := fits[mark] & ~fits[other]).any():
                self._decimal.add(mark)
            if (only & has[other]).any():
                self._thousands.add(other)
        return fits, has

    def _any(self, cells: Any, columns: NDArray, where: Callable[[int], str]) -> NDArray:
        fits, has = self._observe(cells)
        if self._given:
            fits[_OTHER[self._given]] = np.zeros(len(cells), bool)
        both = fits["."] & fits[","]
        # Counts such as 204 and 1.891 in one column, where no other number has a mark.
        if self._separator != ",":
            whole = both & ~has["."] & ~has[","]
            self._points_may_group |= bool(np.isin(columns[both & has["."]], columns[whole]).any())
        for mark in _OTHER:
            if (doubtful := both & has[mark]).any():
                reading = self._reading(mark)
                self._doubts.setdefault(mark, (where(doubtful.argmax()), reading))
                fits[_OTHER[reading or mark]] = fits[_OTHER[reading or mark]] & ~doubtful
        values = np.full(len(cells), np.nan)
        for mark, other in _OTHER.items():
            own = cells.filter(pa.array(fits[mark]))
            own = pc.replace_substring_regex(own, rf"^\+|[{other}{_THOUSANDS}]", "")
            values[fits[mark]] = pc.replace_substring(own, ",", ".").cast(pa.float64())
        return values

    def _reading(self, mark: str) -> str | None:
        """Returns the decimal mark for a number that has `mark` before three digits, if known."""
        if self._decimal == {mark} or (self._decimal == {_OTHER[mark]} and mark in self._thousands):
            return next(iter(self._decimal))
        return "." if mark == "." and not (self._decimal or self._points_may_group) else None

    def _check_doubts(self) -> None:
        for mark, (cell, reading) in self._doubts.items():
            if reading is None or reading != self._reading(mark):
                raise ValueError(
                    f"{cell}, whose mark may be for decimals or for thousands. Say which of '.' "
                    "and ',' is the decimal mark in the whole file, with the `decimal` option."
                )
