"""The one rule by which names match: exactly, or else up to case, spaces and number format."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DECIMAL = re.compile(r"-?\d+[.,]\d+(e[-+]?\d+)?")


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
    text = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return f"{float(text.replace(',', '.')):.15g}" if _DECIMAL.fullmatch(text) else text


def locate(wanted: Sequence[str], names: Sequence[str]) -> NDArray[np.intp]:
    """Returns the index of each wanted name, or -1. Another spelling counts if only it fits."""
    exact = {name: index for index, name in reversed(list(enumerate(names)))}
    found = np.array([exact.get(name, -1) for name in wanted], np.intp)
    if (found < 0).any():
        loose: dict[str, int] = {}
        for name in exact.keys() - set(wanted):
            loose[key(name)] = -1 if key(name) in loose else exact[name]
        for number in np.flatnonzero(found < 0).tolist():
            found[number] = loose.get(key(wanted[number]), -1)
    return found


def match_columns(
    wanted: Sequence[str], names: Sequence[str], *, what: str, remedy: str
) -> NDArray[np.intp]:
    """Returns the column of X that has each wanted name. Errors call the wanted names `what`."""
    if tuple(wanted) == tuple(names):
        return np.arange(len(names))
    columns = locate(wanted, names)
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
