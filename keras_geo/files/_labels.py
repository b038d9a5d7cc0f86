"""Reads a target, from the data's own file or from a second one that is joined by id."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import key, locate, preview
from keras_geo.files._columns import counts_rows, is_unnamed
from keras_geo.files._sheets import Sheet


def join_labels(ids: list[str], labels: Sheet, column: int, path: object) -> Sheet:
    """Returns the row of `labels` for each id, or an empty row where there is none."""
    own = labels.text(column)
    rows: dict[str, int] = {}
    for row, name in enumerate(own):
        first = rows.setdefault(name, row)
        alike = np.array_equal(labels.values[first], labels.values[row], equal_nan=True)
        if name and not (alike and np.array_equal(labels.words[first], labels.words[row])):
            raise ValueError(
                f"In {path}, rows {labels.lines[first]} and {labels.lines[row]} both have the id "
                f"{name!r}, and differ. Keep one of them."
            )
    places = np.where(np.array(ids) == "", -1, locate(ids, own))
    joined = labels.take(places)
    joined.values[places < 0], joined.words[places < 0] = np.nan, None
    return joined


def find_id_column(ids: list[str], header: list[str], labels: Sheet, path: object) -> int:
    """Returns the column of `labels` that holds the most ids."""

    def matches(names: list[str]) -> list[int]:
        keys = set(map(key, names)) - {""}
        return [len(keys & set(map(key, labels.text(c)))) for c in range(len(labels.names))]

    counts = [
        0 if is_unnamed(name) and counts_rows(labels, column) else count
        for column, (name, count) in enumerate(zip(labels.names, matches(ids), strict=True))
    ]
    if max(matches(header)) > max(*counts, 1):
        raise ValueError(
            f"The ids in {path} are the data's column names, so its samples are columns. "
            "Use the `transpose` option, or leave it out if it is on."
        )
    if not max(counts):
        raise ValueError(
            f"No column of {path} holds the data's ids ({preview(ids, 3)}). Labels are joined by "
            "id, never by position: give both files the same ids, and name them with `id`."
        )
    best = [column for column, count in enumerate(counts) if count == max(counts)]
    for other in best[1:]:
        if not np.array_equal(locate(ids, labels.text(other)), locate(ids, labels.text(best[0]))):
            raise ValueError(
                f"In {path}, both {labels.names[best[0]]!r} and {labels.names[other]!r} could "
                "hold the data's ids. Name the right one with the `id` option."
            )
    return best[0]


def read_target(sheet: Sheet, column: int, task: str, path: object) -> NDArray:
    """Returns numbers or text. Every row has a value in `column`."""
    values, is_word = sheet.values[:, column], sheet.is_word(column)
    if task == "classification" or (task == "auto" and is_word.mean() >= 0.5):
        return _classes(sheet, column, path, trusted=task == "classification")
    if (wrong := is_word | np.isinf(values)).any():
        raise ValueError(
            f"In {path}, {sheet.cell(wrong.argmax(), column)}, where the target should be a "
            "number. Correct it or empty it; or if the values are classes, set `task` to "
            "classification."
        )
    return (
        values.astype(np.int64) if np.all((values % 1 == 0) & (np.abs(values) < 2**53)) else values
    )


def _classes(sheet: Sheet, column: int, path: object, *, trusted: bool) -> NDArray:
    """A rare spelling of a class is a slip. Two common ones may be classes, as AA and Aa are."""
    texts = sheet.text(column)
    if trusted:
        return np.array(texts)
    counts = Counter(texts)
    usual: dict[str, str] = {}
    for text, count in counts.most_common():
        leader = usual.setdefault(key(text), text)
        if text != leader and count > max(1, counts[leader] / 10):
            raise ValueError(
                f"In {path}, {sheet.cell(texts.index(text), column)}, and others hold {leader!r}. "
                "Spell them alike; or if they are two classes, set `task` to classification."
            )
    if len(usual) > max(len(texts) / 2, 10):
        raise ValueError(
            f"In {path}, the target {sheet.names[column]!r} is text that seldom repeats: "
            f"{preview(texts, 3)}. For a quantity, remove any units from its cells."
        )
    return np.array([usual[key(text)] for text in texts])
