"""Reads known features from a file of any length, a block of rows at a time."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from keras_geo._data import locate, preview
from keras_geo.files._columns import feature_values, find_id, foot_rows, note_rows, warn_left_out
from keras_geo.files._names import numbered
from keras_geo.files._sheets import Sheet, join
from keras_geo.files._sources import open_source


def stream_data(
    path: str | os.PathLike[str],
    feature_names: Sequence[str],
    *,
    id: str | None = None,
    transpose: bool = False,
    decimal: str | None = None,
    shape: tuple[int, ...] | None = None,
) -> Iterator[pd.DataFrame]:
    """Yields data frames with exactly these features, found by name among any other columns.

    Each frame's index holds the rows' ids, and has no name if the file has none. A workbook
    and a transposed file are read whole. An array of several axes must have samples of `shape`,
    if that is given. The other arguments are as for `read_data`.
    """
    source = open_source(path, [id] if id else [], decimal, transpose=transpose)
    if source.shape and shape and source.shape != tuple(shape):
        raise ValueError(
            f"{path} has samples of shape {source.shape}, and the model takes {shape}. "
            "Save them with the axes in that order."
        )
    places = own = None
    for sheet in _data_blocks(source.sheets, path):
        if places is None:
            places = _match(list(feature_names), sheet, source.described, path)
            own = 0 if sheet.flipped else -1 if id is None else locate([id], sheet.names)[0]
            own = find_id(sheet, set(places.tolist())) if own < 0 else own
        name = None if own is None else (id if sheet.flipped else sheet.names[own]) or "id"
        index = None if own is None else pd.Index(sheet.text(own), name=name)
        yield pd.DataFrame(feature_values(sheet, places, path), index, list(feature_names))


def _data_blocks(sheets: Iterator[Sheet], path: object) -> Iterator[Sheet]:
    """Leaves out what `read_data` would. Buffers possible footer rows."""
    waiting: list[Sheet] = []
    left_out = []
    for block in sheets:
        block = join([*waiting, block])
        foot, notes = foot_rows(block), note_rows(block)
        waiting = [block.take(foot)] if foot.any() else []
        left_out += block.take(notes & ~foot).text(0)
        if (data := ~notes & ~foot).any():
            yield block.take(data)
    warn_left_out(path, left_out + [text for foot in waiting for text in foot.text(0)])


def _match(wanted: list[str], sheet: Sheet, described: int, path: object) -> np.ndarray:
    names = numbered([""] * described + sheet.names[described:])
    places = locate(wanted, names)
    given = names[described:]
    if (
        given[-1] == f"x{len(given) - 1}"
        and wanted == given[: len(wanted)]
        and len(given) > len(wanted) + 1
    ):
        raise ValueError(
            f"{path} has {len(given):,} numbered columns, and the model {len(wanted):,} features. "
            "Pass the columns that the model was fitted to."
        )
    if (places < 0).any():
        missing = [name for name, place in zip(wanted, places, strict=True) if place < 0]
        flipped = (locate(wanted[:20], sheet.text(0)) >= 0).any()
        advice = "Switch the `transpose` option." if flipped else "Add them, empty where unknown."
        raise ValueError(
            f"{path} lacks {len(missing):,} of the model's {len(wanted):,} features: "
            f"{preview(missing)}. {advice}"
        )
    repeats = [
        own
        for own, name in zip(sheet.names[described:], names[described:], strict=True)
        if own != name
    ]
    repeats = [
        name for name, place in zip(repeats, locate(repeats, wanted), strict=True) if place >= 0
    ]
    if repeats and (np.any(np.diff(places) < 0) or locate([f"{repeats[0]}#2"], wanted)[0] < 0):
        raise ValueError(
            f"{path} has several features called {repeats[0]!r}, which only their order can tell "
            "apart. Keep the features exactly as they were in the training file."
        )
    return places
