"""Decides which of a sheet's columns are ids, and which are features."""

import re
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_geo._checks import MAX_VALUE
from keras_geo._data import key, preview
from keras_geo.files._names import is_id
from keras_geo.files._sheets import Sheet

_UNNAMED = re.compile(r"|unnamed: \d+|\.\.\.1")
_SUMMARY = re.compile(r"((grand )?totals?|sum|average|avg|mean|median|sd|std|stdev|min|max):?")


def table_rows(sheet: Sheet) -> NDArray[np.bool_]:
    """Marks the rows that are data, and not notes or the totals at a spreadsheet's foot."""
    return ~note_rows(sheet) & ~foot_rows(sheet)


def note_rows(sheet: Sheet) -> NDArray[np.bool_]:
    """Marks the rows that hold only a phrase. One word may be the id of a row with no values."""
    return lone_words(sheet) & np.array([" " in key(w or "") for w in sheet.words[:, 0]], bool)


def foot_rows(sheet: Sheet) -> NDArray[np.bool_]:
    """Marks the run of lone words and totals that ends the sheet."""
    alone, first = lone_words(sheet), [key(word or "") for word in sheet.words[:, 0]]
    foot = np.zeros(len(first), bool)
    for row in reversed(range(len(first))):
        is_total = _SUMMARY.fullmatch(first[row]) and first.count(first[row]) == 1
        if not (alone[row] or is_total):
            break
        foot[row] = True
    return foot


def warn_left_out(path: object, rows: list[str]) -> None:
    if rows:
        warnings.warn(f"Left out of {path} as notes or totals: {preview(rows)}.", stacklevel=1)


def lone_words(sheet: Sheet) -> Any:
    alone = np.isnan(sheet.values).all(axis=1) & sheet.words[:, 0].astype(bool)
    alone[alone] = ~sheet.words[alone, 1:].astype(bool).any(axis=1)
    return alone


def counts_rows(sheet: Sheet, place: int) -> bool:
    return bool(sheet.values[0, place] in (0, 1) and np.all(np.diff(sheet.values[:, place]) == 1))


def find_id(sheet: Sheet, taken: set[int]) -> int | None:
    """Returns the column that names the rows best: text before numbers, and distinct if any is."""
    is_text = sheet.is_word().mean(axis=0) > 0.5
    places = [place for place in range(len(sheet.names)) if place not in taken]
    called = [p for p in places if _is_id(sheet, p)]
    unnamed = [p for p in places[:1] if is_unnamed(sheet.names[p]) and all(sheet.text(p))]
    distinct = [p for p in places if is_text[p] and not _repeats(sheet, p)]
    return min(
        called + unnamed + distinct,
        key=lambda p: (not is_text[p], _repeats(sheet, p)),
        default=None,
    )


def is_unnamed(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(key(name)))


def _is_id(sheet: Sheet, place: int) -> bool:
    """A measurement that happens to be called "Index" has fractions."""
    return is_id(sheet.names[place]) and not np.any(sheet.values[:, place] % 1 > 0)


def _repeats(sheet: Sheet, place: int) -> bool:
    return len(set(sheet.text(place))) < len(sheet.lines)


def set_aside(sheet: Sheet, places: list[int]) -> dict[int, str]:
    """Returns why some of these columns are no features. A few words among numbers are not why."""
    words, numbers = sheet.is_word().sum(axis=0), (~np.isnan(sheet.values)).sum(axis=0)
    reasons = {}
    for place in places:
        if words[place] > numbers[place]:
            reasons[place] = "text"
        elif is_unnamed(sheet.names[place]):
            reasons[place] = "no name" if numbers[place] else "empty"
        elif _is_id(sheet, place):
            reasons[place] = "an id"
        elif len(sheet.lines) > 5 and counts_rows(sheet, place):
            reasons[place] = "row numbers"
    return reasons


def feature_values(sheet: Sheet, places: NDArray[np.intp], path: object) -> NDArray:
    values = sheet.values[:, places]
    wrong = sheet.is_word(places) | (np.abs(values) > MAX_VALUE)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        more = f" So do {wrong.sum() - 1:,} more cells." if wrong.sum() > 1 else ""
        raise ValueError(
            f"In {path}, {sheet.cell(row, places[column])}, which is not a usable number.{more} "
            "Correct it, empty it if the value is unknown, or `drop` that feature."
        )
    # A column such as a timestamp would lose its variation, before a fit could say so.
    spread = np.fmax.reduce(values, 0, initial=-np.inf) - np.fmin.reduce(values, 0, initial=np.inf)
    is_fine = (spread > 0) & (spread < 1e-4 * np.fmax.reduce(np.abs(values), 0, initial=0))
    return values if is_fine.any() else values.astype(np.float32)
