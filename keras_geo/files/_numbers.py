"""Tells the numbers in a table's cells from its words."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

# "Na" is sodium, so the letter case counts.
MISSING = frozenset(
    {"", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "<NA>"}
)

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_PLAIN = {mark: re.compile(rf"[-+]?(?:\d+[{mark}]?\d*|[{mark}]\d+){_EXPONENT}") for mark in ".,"}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{other} '\u00a0\u202f]\d{{3}})+(?:[{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


def parse(text: str, mark: str) -> float | None:
    """Returns the number that `text` is under a decimal mark, or None."""
    text = text.strip().replace("\u2212", "-")
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^-+\d{mark}]", "", text)
    elif not (_PLAIN[mark].fullmatch(text) or _INFINITE.fullmatch(text)):
        return None
    return float(text.replace(mark, "."))


def find_mark(cells: NDArray[np.object_], *, dot_is_usual: bool) -> str | tuple[int, int] | None:
    """Returns the decimal mark that most cells need, or None if none has a mark.

    If every cell with a mark reads both ways, as "1,234" does, returns the place of one.
    """
    votes, doubt = {".": 0, ",": 0}, None
    for place, cell in enumerate(cells.flat):
        if isinstance(cell, str) and ("," in cell or "." in cell):
            marks = [mark for mark in votes if parse(cell, mark) is not None]
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks and ("," in cell or not dot_is_usual):
                doubt = doubt or divmod(place, cells.shape[1])
            if max(votes.values()) >= 200:
                break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else doubt


def read_numbers(cells: NDArray[np.object_], mark: str) -> tuple[NDArray, NDArray[np.object_]]:
    """Returns each cell's number or NaN, and its word or None. A missing value has neither."""
    values, words = np.full(cells.shape, np.nan), np.full(cells.shape, None)
    for column in range(cells.shape[1]):
        own = cells[:, column].tolist()
        try:
            values[:, column] = _all_plain(own, mark)
        except (TypeError, ValueError):
            found = _each(own, mark)
            # A column that was pasted in as text may have the other mark throughout.
            if None in found and None not in (other := _each(own, ".,".replace(mark, ""))):
                found = other
            values[:, column] = np.array(found := _doubted(own, found, mark), float)
            for row in (row for row, number in enumerate(found) if number is None):
                words[row, column] = as_text(own[row])
    return values, words


def as_text(cell: Any) -> str:
    """Returns a cell as it would be shown, so that a spreadsheet's 7.0 is "7"."""
    whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return str(int(cell) if whole else cell).strip(" \t\r\n\u00a0\ufeff\u200b")


def _each(cells: list[Any], mark: str) -> list[float | None]:
    """Returns each cell's number, NaN if it is missing, and None if it is a word."""
    texts = (cell if type(cell) in (int, float) else as_text(cell) for cell in cells)
    return [
        text if not isinstance(text, str) else np.nan if text in MISSING else parse(text, mark)
        for text in texts
    ]


def _doubted(cells: list[Any], numbers: list[float | None], mark: str) -> list[float | None]:
    """Makes a word of "1.250" among small numbers like "1,25": its mark may be a slip."""
    plain = [
        n for c, n in zip(cells, numbers, strict=True) if n and _PLAIN[mark].fullmatch(as_text(c))
    ]
    if not any(number % 1 for number in plain) or max(map(abs, plain)) >= 30:
        return numbers
    other = ".,".replace(mark, "")
    return [
        None if n and abs(n) >= 1000 and parse(as_text(c), other) not in (None, n) else n
        for c, n in zip(cells, numbers, strict=True)
    ]


def _all_plain(cells: list[Any], mark: str) -> list[float]:
    """The quick way, for a column in which `float` reads every cell rightly."""
    joined = "\0".join(cells)
    if "_" in joined or (mark == "," and "." in joined):
        raise ValueError
    return list(map(float, joined.replace(",", ".").split("\0") if mark == "," else cells))
