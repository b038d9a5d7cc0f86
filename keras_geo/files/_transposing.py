"""Turns a table with a row per feature into one with a row per sample."""

import re

import numpy as np

from keras_geo._data import key, locate, preview
from keras_geo.files._columns import is_text
from keras_geo.files._names import is_id, is_regular, is_unnamed
from keras_geo.files._rows import data_rows
from keras_geo.files._sheets import Request, Sheet, Source, default_names, whole_sheet

_FEATURES = re.compile(r"genes?|probes?|features?|entrez.*|wave.*|nm|m/?z|ppm|time|freq.*")
_ANNOTATION = re.compile(r"(gene[ _.]?)?(chr|chromosome|start|end|strand|length|width)")


def transposed(source: Source, request: Request) -> Source:
    """The header becomes the ids, and the column that names the features becomes the header."""
    sheet = whole_sheet(source, request.path)
    sheet = sheet.take(~sheet.is_blank())
    # A row of classes does not make text of the samples' columns.
    text = is_text(sheet.take(~sheet.is_word().all(axis=1)))
    first = _names_column(sheet, text, source, request)
    names = default_names(len(sheet.lines)) if first is None else sheet.text(first, literal=True)
    is_other = [
        is_unnamed(n) or is_id(n) or bool(_ANNOTATION.fullmatch(key(n))) for n in sheet.names
    ]
    is_sample = ~text & ~np.array(is_other) & (np.arange(len(text)) != first)
    is_sample[: source.described] = False
    others = [c for c in np.flatnonzero(~is_sample) if c != first and not sheet.is_blank([c]).all()]
    if others:
        skipped = [sheet.names[column] or f"column {column + 1}" for column in others]
        source.notes.append(f"Set aside (describes the features): {preview(skipped, 20)}.")
    samples = np.flatnonzero(is_sample)
    ids = np.arange(len(samples), dtype=np.int32) + len(sheet.texts)
    flipped = Sheet(
        ["", *names],
        np.column_stack([np.full(len(ids), np.nan), sheet.values[:, samples].T]),
        np.column_stack([ids, sheet.codes[:, samples].T]),
        np.append(sheet.texts, np.array(sheet.names, object)[samples]),
        samples + 1,
        flipped=True,
    )
    sheets = data_rows(iter([flipped] if samples.size else []), source.notes)
    return Source(sheets, source.notes, described=1, numbered=first is None)


def _names_column(sheet: Sheet, text: np.ndarray, source: Source, request: Request) -> int | None:
    """Returns the column that names the features, or None if every column is a sample."""
    if request.id is not None and (asked := int(locate([request.id], sheet.names)[0])) >= 0:
        return asked
    if text.any():
        return int(text.argmax())
    name, values = sheet.names[0], sheet.values[~sheet.is_word(0), 0]
    if is_unnamed(name) or is_id(name) or _FEATURES.fullmatch(key(name)) or source.described:
        return 0
    steps = np.diff(values)
    is_ordered = np.all(steps > 0) or np.all(steps < 0)
    patterns = [re.sub(r"\d+", "0", own) for own in sheet.names[:2]]
    if source.numbered or patterns[0] == patterns[-1]:
        # A smooth spectrum is ordered and regular too, but then so is the next column.
        is_axis = (
            is_ordered and is_regular(values) and not is_regular(sheet.values[:, 1 % len(text)])
        )
        return 0 if source.numbered and is_axis else None
    if is_ordered and is_regular(values):
        return 0
    if len(set(values)) < len(values) or np.any(values % 1 != 0) & ~is_ordered:
        return None
    raise ValueError(
        f"In {request.path}, {sheet.cell(0, 0)}, and that column could be a sample or feature "
        f"names. For names, pass {name!r} as the `id` option; for a sample, add a column of names."
    )
