"""Joins a second file's rows to the data by id, and reads a target from either."""

import re
from collections import Counter
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import key, locate, preview
from keras_geo.files._names import counts_up, is_unnamed
from keras_geo.files._numbers import BOOLEANS, CELL_ERROR
from keras_geo.files._sheets import Sheet

# The marks of a missing value that are also words, such as a genotype or North America.
_MAY_BE_CLASSES = ("NA", "na", "NULL", "null")


def join_labels(
    ids: list[str], labels: Sheet, column: int, path: object
) -> tuple[Sheet, list[str]]:
    """Returns the row of `labels` for each id, or an empty one, and the ids that are left over."""
    own = labels.text(column, literal=True)
    rows: dict[str, int] = {}
    for row, name in enumerate(own):
        first = rows.setdefault(name, row)
        if name and first != row:
            pair = labels.take([first, row])
            if any(len(set(pair.text(c))) > 1 for c in range(len(labels.names))):
                raise ValueError(
                    f"In {path}, rows {labels.lines[first]} and {labels.lines[row]} both have the "
                    f"id {name!r}, and differ. Keep one of them."
                )
    places = locate(ids, own)
    places = np.where(places < 0, locate(list(map(_stem, ids)), own), places)
    places[np.array(ids) == ""] = -1
    joined = labels.take(places)
    joined.values[places < 0], joined.codes[places < 0] = np.nan, 0
    used = {own[place] for place in places if place >= 0}
    return joined, [name for name in rows if name and name not in used]


def _stem(name: str) -> str:
    """featureCounts calls a sample by the path of its alignments."""
    return PurePosixPath(name).stem if name.endswith((".bam", ".sam")) else name


def find_id_column(ids: list[str], header: list[str], labels: Sheet, path: object) -> int:
    """Returns the column of `labels` that holds the most ids."""
    columns = [set(map(key, labels.text(c))) - {""} for c in range(len(labels.names))]
    keys = {key(spelling) for name in ids for spelling in (name, _stem(name))}
    counts = [
        0 if is_unnamed(name) and counts_up(labels.values[:, c]) else len(keys & columns[c])
        for c, name in enumerate(labels.names)
    ]
    if max(counts) < len(ids) / 2:
        names = set(map(key, header))
        if max(len(names & column) for column in columns) > max(*counts, 1):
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


def read_target(
    sheet: Sheet, column: int, task: str, path: object, notes: list[str]
) -> tuple[NDArray[np.bool_], NDArray]:
    """Returns which rows have a target, and theirs, as numbers or text."""
    texts = np.array(sheet.text(column, literal=True), object)
    is_marked, is_word = sheet.codes[:, column] < 0, sheet.is_word(column)
    rows = (texts != "") & ~is_marked
    is_boolean = np.isin(texts, list(BOOLEANS))
    is_text = (is_word | is_boolean).sum() >= max(rows.sum() / 2, 1)
    unsure = is_marked & np.isin(texts, _MAY_BE_CLASSES) & (is_word.any() and is_text)
    errors = [text for text in set(texts[is_word]) if re.fullmatch(CELL_ERROR, text)]
    if errors:
        raise ValueError(
            f"In {path}, {sheet.cell(np.isin(texts, errors).argmax(), column)}, which is a "
            "spreadsheet's error. Correct it, or empty it if the target is unknown."
        )
    if task == "classification":
        return rows | unsure, texts[rows | unsure].astype(str)
    if task == "auto" and is_text:
        if unsure.any():
            notes.append(
                f"In {sheet.names[column]!r}, {texts[unsure][0]!r} marks {unsure.sum():,} missing "
                "values. If it is a class, set `task` to classification."
            )
        return rows, _classes(sheet.take(rows), column, path, notes)
    values = sheet.values[:, column]
    if (wrong := is_word | np.isinf(values)).any():
        raise ValueError(
            f"In {path}, {sheet.cell(wrong.argmax(), column)}, where the target should be a "
            "number. Correct it or empty it; or if the values are classes, set `task` to "
            "classification."
        )
    values = values[rows]
    is_whole = np.all((values % 1 == 0) & (np.abs(values) < 2**53))
    return rows, values.astype(np.int64) if is_whole else values


def _classes(sheet: Sheet, column: int, path: object, notes: list[str]) -> NDArray:
    """A spelling that occurs once cannot be a class, so it is a slip. AA and Aa may be classes."""
    texts, name = sheet.text(column), sheet.names[column]
    counts = Counter(texts)
    usual: dict[str, str] = {}
    for text, count in counts.most_common():
        leader = usual.setdefault(key(text), text)
        if text != leader and count > 1:
            raise ValueError(
                f"In {path}, {sheet.cell(texts.index(text), column)}, and others hold {leader!r}. "
                "Spell them alike; or if they are two classes, set `task` to classification."
            )
        if text != leader:
            notes.append(f"In {name!r}, one {text!r} is read as {leader!r}.")
    if len(usual) > max(len(texts) / 2, 10):
        raise ValueError(
            f"In {path}, the target {name!r} is text that seldom repeats: {preview(texts, 3)}. "
            "For a quantity, remove any units from its cells."
        )
    spellings = {text: usual[key(text)] for text in counts}
    return np.array([spellings[text] for text in texts])
