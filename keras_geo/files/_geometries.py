"""Reads a geometry from a file of coordinates, edges or gene sets."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from keras_geo._data import as_names, key, locate, preview
from keras_geo.files._columns import feature_values, set_aside
from keras_geo.files._graphs import adjacency_graph, edge_graph, sif_graph
from keras_geo.files._sheets import Request, Sheet, whole_sheet
from keras_geo.files._sources import ending_of, open_source
from keras_geo.geometry import Geometry, Groups, Line, Points, Sphere

_LATITUDE, _LONGITUDE = ("lat", "latitude"), ("lon", "lng", "long", "longitude")
_AXES = ("x", "y", *_LATITUDE, *_LONGITUDE)
_ENDS = (("source", "target"), ("from", "to"))


def read_geometry(
    path: str | os.PathLike[str], feature_names: Sequence[str], *, decimal: str | None = None
) -> Geometry:
    """Returns the geometry that a file gives these features, matched by name.

    A `.gmt` file holds gene sets, and a `.sif` file a graph. Any other is a table, as for
    `read_data`, with these columns:

    - a feature and its coordinates: a line for one, a sphere for `lat` and `lon`, else points;
    - two features, and perhaps a strength: the edges of a graph;
    - a feature and a column for each feature: the adjacency matrix of a graph;
    - a feature and a set that it is in, in either order.
    """
    path, names = Path(path), list(as_names(feature_names))
    if ending_of(path) == ".gmt":
        return Groups(path, feature_names=names)
    if ending_of(path) == ".sif":
        return sif_graph(path, names)
    sheet, has_header = _table(path, names, decimal)
    columns = [c for c in range(len(sheet.names)) if not sheet.is_blank([c]).all()]
    # An index that was saved with the table has no name, and holds no features.
    if len(columns) > 2 and not sheet.names[0] and not sheet.is_word(0).any():
        columns = columns if _square(sheet, columns) else columns[1:]
    if has_header and (labels := _square(sheet, columns)):
        places = np.array(columns[1:])[locate(labels, [sheet.names[c] for c in columns[1:]])]
        return adjacency_graph(feature_values(sheet, places, path), labels, names, path)
    if not has_header and _is_matrix(sheet, names):
        return adjacency_graph(sheet.values, None, names, path)
    keys = [key(name) for name in sheet.names]
    for pair in _ENDS:
        if set(pair) <= set(keys):
            return edge_graph(sheet, [keys.index(name) for name in pair], names, path)
    # A later column counts only if it is text, since a strength of 1 is not the feature "1".
    searched = [c for c in columns[:6] if c in columns[:2] or sheet.is_word(c).any()]
    known = [c for c in searched if _mentions(sheet.text(c, literal=True), names).any()]
    if not known or len(columns) < 2:
        raise ValueError(
            f"The first columns of {path} name none of the features ({preview(names, 3)}). Each "
            "row needs a feature, then its coordinates, a neighbour, or a set that it is in."
        )
    rest = [column for column in columns if column != known[0]]
    if _holds_coordinates(sheet, known, rest):
        return _coordinates(sheet, known[0], rest, names, path)
    if len(known) > 1:
        sheet = sheet._replace(names=[n if c in columns else "" for c, n in enumerate(sheet.names)])
        return edge_graph(sheet, known[:2], names, path)
    pairs = pd.DataFrame({"member": sheet.text(known[0], literal=True), "set": sheet.text(rest[0])})
    return Groups(pairs[pairs["set"] != ""], feature_names=names)


def _table(path: Path, names: list[str], decimal: str | None) -> tuple[Sheet, bool]:
    """Returns the rows, and whether they had a header. An edge list often has none."""
    source = open_source(Request(path, decimal=decimal, header=False, spell_all=True))
    sheet = whole_sheet(source, path)
    sheet = sheet.take(~sheet.is_blank())
    if not len(sheet.lines):
        raise ValueError(f"{path} has no rows of data. Pass a table with at least one.")
    if not source.numbered or len(sheet.lines) < 2 or _is_matrix(sheet, names):
        return sheet, not source.numbered
    first = sheet.take([0])
    header = [first.text(column, literal=True)[0] for column in range(len(sheet.names))]
    body = sheet.take(slice(1, None))._replace(names=header)
    is_over_numbers = (
        first.is_word()[0] & ~body.is_word().any(axis=0) & ~np.isnan(body.values).all(axis=0)
    )
    is_unknown = first.is_word().any() and not _mentions(header[:3], names).any()
    if is_over_numbers.any() or is_unknown or _square(body, list(range(len(header)))):
        return body._replace(names=[name.lstrip("# ") for name in header]), True
    return sheet, False


def _is_matrix(sheet: Sheet, names: list[str]) -> bool:
    """Whether there is a number for each pair of features, and no column that names them."""
    is_square = sheet.values.shape == (len(names),) * 2 and not sheet.is_word().any()
    return is_square and not (locate(sheet.text(0), names) >= 0).all()


def _mentions(texts: list[str], names: list[str]) -> np.ndarray:
    return locate(list(dict.fromkeys(texts)), names, rounding=True) >= 0


def _square(sheet: Sheet, columns: list[int]) -> list[str] | None:
    """Returns the labels of a table whose rows and columns have the same ones."""
    if len(columns) != len(sheet.lines) + 1 or len(columns) < 3:
        return None
    labels = sheet.text(columns[0], literal=True)
    places = locate(labels, [sheet.names[column] for column in columns[1:]])
    return labels if sorted(places) == list(range(len(labels))) else None


def _holds_coordinates(sheet: Sheet, known: list[int], rest: list[int]) -> bool:
    """Whether the other columns are coordinates, and not numbered features or sets."""
    if len(set(sheet.text(known[0]))) < len(sheet.lines):
        return False
    if any(key(sheet.names[column]) in _AXES for column in rest):
        return True
    if sheet.is_word(rest[0]).any():
        return False
    values = sheet.values[:, rest[0]]
    is_sets = len(rest) == 1 and np.all(values % 1 == 0) and len(set(values)) <= len(values) / 2
    return len(rest) > 2 or (len(known) == 1 and not is_sets)


def _coordinates(
    sheet: Sheet, column: int, rest: list[int], names: list[str], path: object
) -> Geometry:
    own = sheet.text(column, literal=True)
    rows = locate(names, own, rounding=True)
    rows = np.where(rows < 0, locate([re.sub(r"#\d+$", "", name) for name in names], own), rows)
    if (rows < 0).any():
        missing = [name for name, row in zip(names, rows, strict=True) if row < 0]
        raise ValueError(
            f"{path} gives no coordinates for {preview(missing)}. Add a row for each, or `drop` "
            "those features."
        )
    sheet = sheet.take(rows)
    aside = set_aside(sheet, rest)
    places = np.array([c for c in rest if aside.get(c) not in ("text", "an id")] or rest[:1])
    keys = [key(sheet.names[place]) for place in places]
    coords = pd.DataFrame(feature_values(sheet, places, path), names, keys)
    lat, lon = (coords.columns.intersection(own) for own in (_LATITUDE, _LONGITUDE))
    if len(lat) and len(lon):
        return Sphere(lat=coords[lat[0]], lon=coords[lon[0]])
    return Line.from_positions(coords.iloc[:, 0]) if len(places) == 1 else Points(coords)
