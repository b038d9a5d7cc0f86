"""Decides which of a sheet's columns are ids, and which are features."""

import re
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from keras_geo._checks import MAX_VALUE
from keras_geo.files._names import counts_up, is_id, is_unnamed
from keras_geo.files._numbers import CELL_ERROR
from keras_geo.files._sheets import HEAD_ROWS, Sheet

# A limit such as "<LOD", a spreadsheet's error, or a decimal number with a unit or in brackets.
_FAILED_NUMBER = re.compile(rf"[<>≤≥] ?\S+|{CELL_ERROR}|[-($€£]*\d+[.,]\d+\D{{0,6}}")
_FEW_WORDS = 3


def is_text(sheet: Sheet) -> NDArray[np.bool_]:
    """Marks the columns of text. One that is mostly "<LOD" or "n.d." is a measurement still."""
    words, numbers = sheet.is_word(), ~np.isnan(sheet.values)
    text = words.sum(axis=0) > numbers.sum(axis=0)
    for column in np.flatnonzero(text):
        distinct = sheet.texts[np.unique(sheet.codes[words[:, column], column][:1_000])]
        failed = np.mean([bool(_FAILED_NUMBER.fullmatch(word)) for word in distinct]) > 0.5
        has_fraction = np.any(np.floor(sheet.values[:, column]) < sheet.values[:, column])
        is_few = has_fraction or len(distinct) <= _FEW_WORDS
        repeated = is_few and len(distinct) <= words[:, column].sum() / 2
        # A column of ranges such as "<50" and ">50" has no number.
        is_range = all(word[0] in "<>≤≥" for word in distinct)
        is_value = failed or repeated if numbers[:, column].any() else failed and not is_range
        text[column] = not is_value or is_id(sheet.names[column])
    return text


def holds_ids(sheet: Sheet, place: int) -> bool:
    """A measurement that happens to be called "Index" has fractions."""
    name, values = sheet.names[place], sheet.values[:, place]
    is_sure = name.lower().endswith("id") or sheet.is_word(place).any()
    return is_id(name) and bool(is_sure or not np.any(np.floor(values) < values))


def find_id(sheet: Sheet, taken: Collection[int]) -> int | None:
    """Returns the column that names the rows best: distinct, called an id, and no mere counter."""
    sheet = sheet.take(slice(HEAD_ROWS))
    sheet = sheet.take(~sheet.is_blank())
    text = is_text(sheet)

    def repeats(place: int) -> bool:
        return len(set(sheet.text(place, literal=True))) < len(sheet.lines)

    places = [place for place in range(len(sheet.names)) if place not in taken]
    called = [p for p in places if is_id(sheet.names[p]) and holds_ids(sheet, p)]
    unnamed = [
        p for p in places[:1] if is_unnamed(sheet.names[p]) and not sheet.is_blank([p]).any()
    ]
    distinct = [p for p in places if text[p] and not repeats(p)]

    def rank(place: int) -> tuple[bool, ...]:
        is_counter = counts_up(sheet.values[:, place]) and sheet.names[place].lower() != "id"
        return repeats(place), is_counter, place not in called + unnamed, not text[place]

    return min(called + unnamed + distinct, key=rank, default=None)


def set_aside(sheet: Sheet, places: list[int]) -> dict[int, str]:
    """Returns why some of these columns are no features. A few words among numbers are not why."""
    text, values, reasons = is_text(sheet), sheet.values, {}
    counts_rows = np.isin(values[0], (0, 1)) & (values[-1] == values[0] + len(values) - 1)
    counts_rows &= len(values) > 5
    is_suspect = (text | counts_rows).tolist()
    for place in places:
        name = sheet.names[place]
        if not (is_suspect[place] or name.startswith("__") or is_id(name) or is_unnamed(name)):
            continue
        if text[place]:
            reasons[place] = "text"
        elif is_unnamed(name):
            reasons[place] = "empty" if sheet.is_blank([place]).all() else "no name"
        elif name.startswith("__"):
            reasons[place] = "a program's own count"
        elif is_id(name) and holds_ids(sheet, place):
            reasons[place] = "an id"
        elif counts_rows[place] and counts_up(values[:, place]):
            reasons[place] = "row numbers"
    return reasons


def feature_values(sheet: Sheet, places: NDArray[np.intp], path: object) -> NDArray[np.float64]:
    is_run = len(places) and np.all(np.diff(places) == 1)
    columns = slice(places[0], places[-1] + 1) if is_run else places
    values = sheet.values[:, columns]
    wrong = sheet.is_word(columns) | (values > MAX_VALUE) | (values < -MAX_VALUE)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        more = f" So do {wrong.sum() - 1:,} more cells." if wrong.sum() > 1 else ""
        raise ValueError(
            f"In {path}, {sheet.cell(row, places[column])}, which is not a usable number.{more} "
            "Correct it, empty it if the value is unknown, or `drop` that feature."
        )
    return values


def compact(values: NDArray[np.float64]) -> NDArray[np.floating]:
    """Returns float32, unless a column such as a timestamp would lose its variation unnoticed."""
    low, high = (
        np.fmin.reduce(values, 0, initial=np.inf),
        np.fmax.reduce(values, 0, initial=-np.inf),
    )
    is_fine = (high > low) & (high - low < 1e-4 * np.maximum(np.abs(low), np.abs(high)))
    return values if is_fine.any() else values.astype(np.float32)
