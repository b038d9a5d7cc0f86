"""Decides which of a sheet's columns are ids, and which are features."""

import re

import numpy as np
from numpy.typing import NDArray

from keras_geo.files._names import is_id, key
from keras_geo.files._sheets import Sheet

_UNNAMED = re.compile(r"|unnamed: \d+|\.\.\.1")
_TOTALS = frozenset({"total", "totals", "grand total", "sum"})
_LARGEST = 8e37


def table_rows(sheet: Sheet) -> NDArray[np.bool_]:
    """Marks the rows that are data: neither a note without numbers, nor a spreadsheet's total."""
    is_total = [bool(word) and key(word) in _TOTALS for word in sheet.words[:, 0]]
    filled = ~np.isnan(sheet.values)
    is_note = ~filled[:, 1:].any(axis=1) & ~sheet.words[:, 1:].astype(bool).any(axis=1)
    return ~(np.array(is_total, bool) | (is_note & ~filled[:, 0]))


def find_id(sheet: Sheet, taken: set[int]) -> int | None:
    """Returns the column that names the rows: best one called an id, and of those one of text."""
    is_text = sheet.is_word().mean(axis=0) > 0.5
    places = [place for place in range(len(sheet.names)) if place not in taken]
    called = [p for p in places if is_id(sheet.names[p])]
    unnamed = [
        p for p in places[:1] if _UNNAMED.fullmatch(key(sheet.names[p])) and all(sheet.text(p))
    ]
    distinct = [p for p in places if is_text[p] and len(set(sheet.text(p))) == len(sheet.lines)]
    ranked = sorted(called + unnamed + distinct, key=lambda place: not is_text[place])
    return next(iter(ranked), None)


def set_aside(sheet: Sheet, places: list[int]) -> dict[int, str]:
    """Returns why some of these columns are no features. A few words among numbers are not why."""
    words, numbers = sheet.is_word().sum(axis=0), (~np.isnan(sheet.values)).sum(axis=0)
    counts_rows = (np.diff(sheet.values[:200], axis=0) == 1).all(axis=0) & (len(sheet.lines) > 5)
    reasons = {}
    for place in places:
        name = key(sheet.names[place])
        if words[place] > numbers[place]:
            reasons[place] = "text"
        elif _UNNAMED.fullmatch(name):
            reasons[place] = "no name" if numbers[place] else "empty"
        elif is_id(name):
            reasons[place] = "an id"
        elif counts_rows[place] and sheet.values[0, place] in (0, 1):
            reasons[place] = "row numbers"
    return reasons


def feature_values(sheet: Sheet, places: NDArray[np.intp], path: object) -> NDArray[np.float32]:
    values = sheet.values[:, places]
    wrong = sheet.is_word(places) | (np.abs(values) > _LARGEST)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        more = f" So do {wrong.sum() - 1:,} more cells." if wrong.sum() > 1 else ""
        raise ValueError(
            f"In {path}, {sheet.cell(row, places[column])}, which is not a usable number.{more} "
            "Correct it, empty it if the value is unknown, or `drop` that feature."
        )
    return values.astype(np.float32)
