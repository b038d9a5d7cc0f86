"""Reads known features from a file of any length, a block of rows at a time."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from keras_geo._data import as_names, locate, preview
from keras_geo.files._columns import compact, feature_values, find_id
from keras_geo.files._matching import check_shape, match_features
from keras_geo.files._sheets import Request, head_first
from keras_geo.files._sources import open_source


def stream_data(
    path: str | os.PathLike[str],
    feature_names: Sequence[str],
    *,
    id: str | None = None,
    transpose: bool = False,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    shape: tuple[int, ...] | None = None,
) -> Iterator[pd.DataFrame]:
    """Yields data frames with exactly these features, found by name among any other columns.

    Positions such as wavelengths match within rounding, and are interpolated from another axis.
    Up to 5% of the features may be absent, and are then NaN. Warnings say so, and name any rows
    that are left out or have no values.

    Each frame's index holds the rows' ids, and has no name if the file has none. A workbook
    and a transposed table are read whole. An array of several axes must have samples of `shape`,
    if that is given. The other arguments are as for `read_data`.
    """
    wanted = list(as_names(feature_names))
    request = Request(Path(path), [id] if id else [], wanted, id, decimal, header, sheet, transpose)
    source = open_source(request)
    check_shape(source, shape, path)
    match, place, empty_rows, count = None, None, [], 0
    for block in head_first(source.sheets):
        if match is None:
            match = match_features(wanted, block, source, path)
            _warn(match.notes)
            place = 0 if block.flipped else -1 if id is None else locate([id], block.names)[0]
            place = find_id(block, set(match.places.tolist())) if place < 0 else place
            unseen = ~match.absent
        # Without ids, an empty row must keep its place, or the later ones would be misaligned.
        block = block if place is None else block.take(~block.is_blank())
        values = match.features(feature_values(block, match.places, path))
        missing = np.isnan(values)
        unseen &= missing.all(axis=0)
        empty_rows += block.lines[missing.all(axis=1)].tolist()
        index: pd.Index = pd.RangeIndex(count, count := count + len(values))
        if place is not None:
            name = (id if block.flipped else block.names[place]) or "id"
            index = pd.Index(block.text(place, literal=True), name=name)
        if len(values):
            yield pd.DataFrame(compact(values), index, wanted)
    _warn(source.notes)
    if empty_rows:
        listed = ", ".join(map(str, empty_rows[:10])) + ", ..." * (len(empty_rows) > 10)
        _warn([f"In {path}, these rows have no values: {listed}."])
    elif count and unseen.any():
        listed = preview(np.array(wanted)[unseen].tolist())
        _warn([f"In {path}, these features have no values: {listed}."])


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=1)
