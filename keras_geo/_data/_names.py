"""The one rule by which names match: exactly, or else up to case, spaces and number format."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NUMBER = re.compile(r"-?\d+([.,]\d+)?e[-+]\d+|-?\d+[.,]\d+(e\d+)?")
# Only forms that cannot be decimals: "1 100", "1 100,5", "1,100.5" and "1.100,5".
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:(?:[ ']\d{3})+|,\d{3}(?=\.)|\.\d{3}(?=,)))([.,]\d+)?")
_POSITION = re.compile(r"-?\d{1,15}(\.\d+)?")
# From this many positions on, errors of both signs show that an axis was rounded and not shifted.
_AXIS = 8


def as_names(names: Iterable[Any]) -> tuple[str, ...]:
    if isinstance(names, str):
        raise TypeError(f"Expected a list of names, but received the text {names!r}. Pass a list.")
    return tuple(map(str, names))


def column_names(X: Any) -> tuple[str, ...] | None:
    """Returns a data frame's column names, unless it has none or they are just 0, 1, 2..."""
    names = list(getattr(X, "columns", ()))
    return None if names == list(range(len(names))) else as_names(names)


def key(name: str) -> str:
    """Returns the form in which two spellings of a name are equal. "868,0" is "868"."""
    if name.isascii() and name.isidentifier():
        return name.lower()
    text = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    if not text[-1:].isdigit() or text[0].isalpha():
        return text
    if grouped := _GROUPED.fullmatch(text):
        text = re.sub(r"\D", "", grouped[1]) + (grouped[2] or "")
    return f"{float(text.replace(',', '.')):.15g}" if _NUMBER.fullmatch(text) else text


def locate(
    wanted: Sequence[str], names: Sequence[str], *, rounding: bool = False
) -> NDArray[np.intp]:
    """Returns the index of each wanted name, or -1. Another spelling counts if only it fits.

    With `rounding`, so does the same position to another number of decimals.
    """
    exact = dict(zip(reversed(names), range(len(names) - 1, -1, -1), strict=True))
    found = np.array([exact.get(name, -1) for name in wanted], np.intp)
    if (found < 0).any():
        loose: dict[str, int] = {}
        for name in exact.keys() - set(wanted):
            spelling = key(name)
            loose[spelling] = -1 if spelling in loose else exact[name]
        for number in np.flatnonzero(found < 0).tolist():
            found[number] = loose.get(key(wanted[number]), -1)
    if rounding and (found < 0).any():
        for number, place in _rounded(wanted, names):
            found[number] = place if found[number] < 0 else found[number]
    return found


def _rounded(wanted: Sequence[str], names: Sequence[str]) -> Iterable[tuple[int, int]]:
    """Pairs numeric names that are each other's nearest, where one is the other rounded."""
    (own, a, a_error), (other, b, b_error) = _numbers(wanted), _numbers(names)
    if not (a.size and b.size):
        return ()
    nearest, back = _nearest(a, b), _nearest(b, a)
    shift = b[nearest] - a
    fits = back[nearest] == np.arange(len(a))
    fits &= np.abs(shift) <= np.maximum(a_error, b_error[nearest]) * (1 + 1e-6)
    steps = np.diff(a, prepend=a[0] - abs(a[0]), append=a[-1] + abs(a[-1]))
    if not (len(a) >= _AXIS and fits.all() and shift.min() < 0 < shift.max()):
        fits &= np.abs(shift) <= np.minimum(steps[:-1], steps[1:]) / 100
    return zip(own[fits].tolist(), other[nearest[fits]].tolist(), strict=True)


def _numbers(names: Sequence[str]) -> tuple[NDArray, NDArray, NDArray]:
    """Returns the numeric names in rising order: their indices, values and rounding errors."""
    matches = (_POSITION.fullmatch(key(name)) for name in names)
    rows = [(i, float(m[0]), 5 * 0.1 ** len(m[1] or ".")) for i, m in enumerate(matches) if m]
    indices, values, errors = np.reshape(sorted(rows, key=lambda row: row[1]), (-1, 3)).T
    return indices.astype(np.intp), values, errors


def _nearest(values: NDArray, axis: NDArray) -> NDArray[np.intp]:
    return np.searchsorted((axis[:-1] + axis[1:]) / 2, values)


def match_columns(
    wanted: Sequence[str], names: Sequence[str], *, what: str, remedy: str
) -> NDArray[np.intp]:
    """Returns the column of X that has each wanted name. Errors call the wanted names `what`."""
    if tuple(wanted) == tuple(names):
        return np.arange(len(names))
    columns = locate(wanted, names, rounding=True)
    if missing := [name for name, column in zip(wanted, columns, strict=True) if column < 0]:
        raise ValueError(
            f"X lacks {len(missing):,} of {what}: {preview(missing)}. Its own columns are "
            f"{preview(names, 3)}. {remedy}"
        )
    counts, uses = Counter(names), np.bincount(columns)
    if repeats := [names[c] for c in columns.tolist() if counts[names[c]] + uses[c] > 2]:
        raise ValueError(
            f"The name {repeats[0]!r} stands for several columns, so they cannot be matched by "
            f"name. Pass exactly {what}, in their order, or give each its own name."
        )
    return columns


def preview(names: Sequence[str], count: int = 6) -> str:
    more = f" and {len(names) - count:,} more" if len(names) > count else ""
    return ", ".join(repr(str(name)) for name in names[:count]) + more
