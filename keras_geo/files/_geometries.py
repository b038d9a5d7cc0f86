"""Reads a geometry from a file of coordinates, edges or gene sets."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from keras_geo._data import key, locate, preview
from keras_geo.files._columns import feature_values, lone_words, set_aside, table_rows
from keras_geo.files._numbers import parse
from keras_geo.files._sheets import Sheet, join
from keras_geo.files._sources import open_source
from keras_geo.geometry import Geometry, Graph, Groups, Line, Points, Sphere

_LATITUDE, _LONGITUDE = ("lat", "latitude"), ("lon", "lng", "long", "longitude")


def read_geometry(path: str | os.PathLike[str], feature_names: Sequence[str]) -> Geometry:
    """Returns the geometry that a file gives these features, matched by name.

    A `.gmt` file holds gene sets. Any other is a table, as for `read_data`, with these columns:

    - a feature and its coordinates: a line for one, a sphere for `lat` and `lon`, else points;
    - two features, and perhaps a strength: the edges of a graph;
    - a feature and a set that it is in, in either order.
    """
    names = list(feature_names)
    if Path(path).suffix.lower() == ".gmt":
        return Groups(path, feature_names=names)
    sheet = join(open_source(path).sheets)
    sheet = sheet.take(table_rows(sheet) | (locate(sheet.text(0), names) >= 0) & ~lone_words(sheet))
    # An index that was saved with the table has no name, and holds no features.
    columns = [c for c, name in enumerate(sheet.names) if name or sheet.is_word(c).any()]
    found = {column: locate(sheet.text(column), names) for column in columns[:2]}
    known = [c for c, places in found.items() if (places >= 0).any()]
    if not known or len(columns) < 2:
        raise ValueError(
            f"The first columns of {path} name none of the features ({preview(names, 3)}). Each "
            "row needs a feature, then its coordinates, a neighbour, or a set that it is in."
        )
    if known[0] == columns[0] and _holds_coordinates(sheet, columns, len(known)):
        return _coordinates(sheet, columns, names, path)
    # An edge list often has no header.
    headless = bool(np.all(locate([sheet.names[column] for column in known], names) >= 0))
    first, second = ([sheet.names[c]] * headless + sheet.text(c) for c in found)
    if len(known) == 1:
        members, sets = (first, second) if known[0] == columns[0] else (second, first)
        pairs = pd.DataFrame({"member": _respelled(members, names), "set": sets})
        return Groups(pairs[pairs["set"] != ""], feature_names=names)
    ends = [_respelled(first, names), _respelled(second, names)]
    if len(columns) > 2 and not sheet.is_word(columns[2]).all():
        own = feature_values(sheet, np.array(columns[2:3]), path)[:, 0].tolist()
        ends.append([parse(sheet.names[columns[2]], ".")] * headless + own)
    return Graph.from_edges(zip(*ends, strict=True), feature_names=names)


def _holds_coordinates(sheet: Sheet, columns: list[int], known: int) -> bool:
    """Whether the columns after the first are coordinates, and not numbered features or sets."""
    if len(set(sheet.text(columns[0]))) < len(sheet.lines) or sheet.is_word(columns[1]).any():
        return False
    if len(columns) > 3 or key(sheet.names[columns[1]]) in ("x", "y", *_LATITUDE, *_LONGITUDE):
        return True
    values = sheet.values[:, columns[1]]
    is_sets = len(columns) == 2 and np.all(values % 1 == 0) and len(set(values)) <= len(values) / 2
    return known == 1 and not is_sets


def _respelled(mentions: list[str], names: list[str]) -> list:
    places = locate(mentions, names)
    return [names[p] if p >= 0 else mention for mention, p in zip(mentions, places, strict=True)]


def _coordinates(sheet: Sheet, columns: list[int], names: list[str], path: object) -> Geometry:
    rows = locate(names, sheet.text(columns[0]))
    if (rows < 0).any():
        missing = [name for name, row in zip(names, rows, strict=True) if row < 0]
        raise ValueError(
            f"{path} gives no coordinates for {preview(missing)}. Add a row for each, under a "
            "header, or `drop` those features."
        )
    sheet = sheet.take(rows)
    aside = set_aside(sheet, columns[1:])
    places = np.array(
        [c for c in columns[1:] if aside.get(c) not in ("text", "an id")] or columns[1:2]
    )
    feature_values(sheet, places, path)
    coords = pd.DataFrame(sheet.values[:, places], names, [key(sheet.names[c]) for c in places])
    lat, lon = (coords.columns.intersection(own) for own in (_LATITUDE, _LONGITUDE))
    if len(lat) and len(lon):
        return Sphere(lat=coords[lat[0]], lon=coords[lon[0]])
    return Line.from_positions(coords.iloc[:, 0]) if len(places) == 1 else Points(coords)
