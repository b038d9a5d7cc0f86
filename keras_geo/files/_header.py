"""Finds the header among the first rows of a text file or a worksheet."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import key, preview
from keras_geo.files._names import LEAST_POSITIONS, axis_of, counts_up, is_id
from keras_geo.files._numbers import BOOLEANS, MISSING
from keras_geo.files._sheets import Request, default_names

Row = list[str]

_SAMPLED_ROWS, _MOST_EXTRA_ROWS = 20, 3
# The row under the types in Orange's .tab files.
_ROLES = {"", "class", "meta", "ignore", "weight", "c", "m", "i", "w"}


class Header(NamedTuple):
    """How a table starts.

    Attributes:
        names: Of the columns, from the left edge of the file.
        start: The index of the first row of data.
        margin: How many columns at the left are empty.
        numbered: Whether the file has no header.
        notes: What was assumed or left out.
    """

    names: list[str]
    start: int
    margin: int
    numbered: bool
    notes: list[str]


class _Sample:
    """A rough parse of the outer columns of some rows, under either decimal mark."""

    def __init__(self, rows: list[Row], width: int) -> None:
        columns = sorted({*range(min(width, 100)), *range(max(width - 20, 0), width)})
        cells = [[row[c].strip() if c < len(row) else "" for c in columns] for row in rows]
        shape = (len(rows), len(columns))
        numbers = [list(map(_number, row)) for row in cells]
        self.cells = np.array(cells, object).reshape(shape)
        self.values = np.array(numbers, float).reshape(shape)
        self.is_word = np.reshape([[n is None for n in row] for row in numbers], shape) > 0

    def numeric(self, start: int) -> NDArray[np.bool_]:
        """Marks the columns that hold numbers, from this row on."""
        counts = np.sum(~np.isnan(self.values[start:]), axis=0)
        return (counts > 0) & (counts >= self.is_word[start:].sum(axis=0))


def find_header(rows: list[Row], request: Request) -> Header:
    """`rows` are the first that are not blank lines, as cells of text."""
    filled = [number for number, row in enumerate(rows) if any(map(str.strip, row))]
    if not filled:
        raise ValueError(f"{request.path} has no rows. Pass a table with at least one.")
    top, is_named = _top_row(rows, filled, request)
    names = [cell.strip() for cell in rows[top]]
    below = [rows[number] for number in filled if number > top][:_SAMPLED_ROWS]
    # R leaves out the header of its row names.
    longer = [row for row in below if len(row) == len(names) + 1]
    if len(longer) > len(below) / 2 and any(row[-1].strip() for row in longer):
        names.insert(0, "")
        is_named = True
    sample = _Sample([names, *below], len(names))
    if request.header is not None:
        is_named = request.header
    elif not is_named:
        is_named = _is_header(sample, request)
    start, notes = top + 1, []
    if is_named:
        extra = 0 if request.transpose else _extra_rows(sample)
        start = filled[filled.index(top) + extra] + 1
        if extra:
            notes.append(f"Left out as rows of types or units: {_quoted(below[:extra])}.")
        starts = (next(i for i, cell in enumerate(row) if cell.strip()) for row in [names, *below])
        margin = min(starts)
    else:
        # A first row with many gaps is no title.
        while top and len(rows[top - 1]) == len(names) and _has_number(rows[top - 1]):
            top -= 1
        start, margin = top, 0
        names = default_names(len(names))
        notes.append("The file has no header, so its columns are called x0, x1 and so on.")
    if above := [rows[number] for number in filled if number < top]:
        notes.insert(0, f"Left out above the table: {_quoted(above)}.")
    return Header(names, start, margin, not is_named, notes)


def _top_row(rows: list[Row], filled: list[int], request: Request) -> tuple[int, bool]:
    """Returns the table's first row, below any title, and whether it has a name asked for."""

    def count(number: int) -> int:
        return sum(map(bool, map(str.strip, rows[number])))

    last = filled[len(filled) // 2 :][-8:]
    usual = np.quantile(list(map(count, last)), 0.75, method="higher")
    width = np.quantile([len(rows[number]) for number in last], 0.75, method="higher")

    def is_full(number: int) -> bool:
        is_comment = rows[number][0].startswith("#") and len(rows[number]) != width
        return not is_comment and (
            count(number) > usual * 0.75 or count(number) >= max(usual - 1, 2)
        )

    top = next(filter(is_full, filled), filled[0])
    following = filled[filled.index(top) :]
    # Above the first row with a number, a name that was asked for marks the header.
    wanted = {
        key(name) for name in (*request.asked, *request.expected[:5]) if _number(name) is None
    }
    for number in following if wanted and not request.transpose else ():
        # "Target: fat" may also be a detail above a narrow table, so the row must be full.
        is_whole = is_full(number) and (count(number) >= usual or not rows[number][0].strip())
        if is_whole and not wanted.isdisjoint(map(key, rows[number])):
            return number, True
        if count(number) >= usual and _has_number(rows[number]):
            break
    # A title may be nearly as wide as a narrow table. Words under it that fit better are the names.
    for number, under in pairwise(following[:-1]):
        is_off = len(rows[number]) > width or (count(number) < usual and rows[number][0].strip())
        if not is_off or count(under) < usual or _has_number(rows[under]):
            break
        top = under if _has_number(rows[filled[-1]]) else top
    return top, False


def _is_header(sample: _Sample, request: Request) -> bool:
    """Whether the first row names the columns. Wavelengths are names, and so may look like data."""
    first, numeric = sample.cells[0], sample.numeric(1)
    if len(sample.cells) == 1:
        return bool(sample.is_word[0, 1:].any() or is_id(first[0]))
    if not numeric.any() or sample.is_word[0, numeric].any():
        return True
    positions = axis_of(first.tolist())[0]
    own = np.where(np.isnan(positions), sample.values[0], positions)[numeric]
    body, own = sample.values[1:, numeric][:, ~np.isnan(own)], own[~np.isnan(own)]
    texts = [(first[c], sample.cells[1:, c]) for c in np.flatnonzero(~numeric & sample.is_word[0])]
    if any(name in column for name, column in texts):
        return False
    if not own.size or any(is_id(name) for name, _ in texts):
        return True
    low, high = np.nanmin(body), np.nanmax(body)
    reach = max(high - low, abs(high) / 2)
    resembles = np.mean((own >= low - reach) & (own <= high + reach)) >= 0.5
    is_distinct, is_whole = len(set(own)) == len(own), np.all(own == np.round(own))
    is_axis = _is_ordered(own) and (len(own) >= LEAST_POSITIONS or counts_up(own))
    if is_axis and len(own) > 2 and np.mean(list(map(_is_ordered, body))) < 0.5:
        return True
    # Names that are numbers are distinct, and are positions or whole ids.
    could_name = is_distinct and (is_whole or is_axis)
    is_unlike = not resembles or (is_whole and np.mean(body % 1 > 0) > 0.5)
    if (could_name and is_unlike) or (is_distinct and not first[0]):
        return True
    if not could_name and (resembles or not is_distinct):
        return False
    if any(re.fullmatch(r"x\d+", name) for name in (*request.asked, *request.expected[:1])):
        return False
    raise ValueError(
        f"The first row of {request.path} holds {preview(first.tolist(), 4)}, which could be names "
        "or data. Say whether the file has a header, with the `header` option."
    )


def _extra_rows(sample: _Sample) -> int:
    """Counts the rows under the header that give types, units or positions, and no values."""
    count = 0
    while count < min(_MOST_EXTRA_ROWS, len(sample.cells) - 2):
        row, numeric = count + 1, sample.numeric(count + 2)
        numeric[0] &= not is_id(sample.cells[0, 0])
        words, own = sample.cells[row, sample.is_word[row] & numeric], sample.values[row, numeric]
        below = sample.values[row + 1 :, numeric]
        if np.isnan(own).all():
            # "<LOD", an error, or a word that recurs stands for a value.
            recurs = np.sum(sample.cells[row + 1 :] == sample.cells[row], axis=0) > 2
            is_extra = words.size and not any(word[0] in "<>#" for word in words)
            is_extra = is_extra and not recurs[sample.is_word[row] & numeric].any()
            is_extra = is_extra or (count and set(sample.cells[row]) <= _ROLES)
        else:
            own = own[~np.isnan(own)]
            is_extra = len(own) >= LEAST_POSITIONS and _is_ordered(own)
            is_extra = is_extra and own.min() > 2 * np.nanmax(np.abs(below))
            is_extra = is_extra and not any(map(_is_ordered, below))
        if not is_extra:
            break
        count += 1
    return count


def _is_ordered(values: NDArray) -> bool:
    """Allows for a few steps back, where two detectors overlap."""
    steps = np.sign(np.diff(values))
    return bool(steps.size and abs(np.mean(steps)) >= 0.9)


def _has_number(row: Row) -> bool:
    numbers = map(_number, map(str.strip, row))
    return any(number is not None and number == number for number in numbers)


def _number(text: str) -> float | None:
    """Returns about the number that a cell holds, NaN if it is missing, and None for a word."""
    if not text or text in MISSING or text in BOOLEANS:
        return BOOLEANS.get(text, np.nan)
    try:
        return min(max(float(key(text).replace("\u2212", "-")), -1e100), 1e100)
    except ValueError:
        return None


def _quoted(rows: list[Row]) -> str:
    return preview([" ".join(filter(None, map(str.strip, row)))[:40] for row in rows], 3)
