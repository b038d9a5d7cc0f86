"""Reads a user's file as features, a target and groups."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._checks import check_choice
from keras_geo._data import as_names, locate, preview, sparse_frame
from keras_geo.files._columns import compact, feature_values, find_id, set_aside
from keras_geo.files._matching import check_shape, match_features
from keras_geo.files._names import axis_of, numbered
from keras_geo.files._samples import Samples, place_of
from keras_geo.files._sheets import Request, Sheet, Source, whole_sheet
from keras_geo.files._sources import open_source
from keras_geo.geometry import Geometry, Grid, Line, Points

PathLike = str | os.PathLike[str]

# A few rows with no target are more likely to be totals or blanks than samples.
_FEWEST_UNLABELED = 20


@dataclass(frozen=True, repr=False)
class Dataset:
    """What `read_data` returns.

    Attributes:
        X: The features: a data frame whose index holds any ids, or an array of several axes.
            A sparse matrix of over 10 million cells gives sparse columns.
        y: The target, as numbers or text, or None if none was asked for. For a list of targets,
            a data frame with a column for each, which may have gaps.
        groups: The group of each row, or None.
        id: The name of the ids, which is "" for an unnamed column, or None without any.
        set_aside: The columns that are no features, each with the reason.
        unlabeled: The features of the rows with no target, flat and in the order of `X`, for `fit`.
            It is None if they are under 20, or are not all numbers.
        geometry: The one that the file implies, by wavelengths or coordinates, or None.
        notes: What was read and what was left out, as sentences for the user.
        rows: Each row's id. Where there are none or they repeat, it has its number in the file.
    """

    X: Any
    y: Any
    groups: NDArray | None
    id: str | None
    set_aside: dict[str, str]
    geometry: Geometry | None
    notes: list[str]
    rows: pd.Index
    unlabeled: Any = None

    def __repr__(self) -> str:
        return "\n".join(self.notes)


def read_data(
    path: PathLike,
    *,
    target: str | Sequence[str] | None = None,
    id: str | None = None,
    labels: PathLike | None = None,
    transpose: bool = False,
    drop: Sequence[str] = (),
    groups: str | None = None,
    task: str = "auto",
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    feature_names: Sequence[str] | None = None,
    shape: tuple[int, ...] | None = None,
) -> Dataset:
    """Reads a table as people save it. Where it is ambiguous, the error names the cell.

    Names match in any letter case and with stray spaces. Ids, row numbers and text never become
    features, and a word in a column of numbers is an error. Rows with no target are kept apart.

    Args:
        path: A table of text (compressed too), a workbook, Parquet, npy, npz, h5ad, Matrix Market,
            a 10x folder, a GEO series matrix, featureCounts output or aeon's ts.
        target: The column to predict, or a list of several.
        id: The column that names the rows, in either file. By default it is found.
        labels: A second file with the target and any groups, joined to the first by id.
        transpose: Whether the file has a row per feature and a column per sample.
        drop: Columns that are no features. With `transpose`, they may also be samples.
        groups: The column whose equal values must stay on one side of a split. By default,
            rows are grouped by an id, or a column such as "patient", that repeats.
        task: "classification" keeps the target's text as it is, and "regression" needs numbers.
        decimal: "." or ",", for a file whose numbers do not show which is the decimal mark.
        header: Whether the first row names the columns, for a file that does not show it.
            Without a header they are called x0, x1 and so on.
        sheet: The sheet to read, for a workbook with several tables.
        feature_names: A fitted model's features, for a test file. X is then a frame of exactly
            these, found as `stream_data` finds them, and columns to `drop` may be absent.
        shape: The shape that samples of several axes must have.
    """
    check_choice("task", task, ("auto", "classification", "regression"))
    targets, drop = _listed(target), _listed(drop)
    asked = [*targets, *_listed(id), *_listed(groups)]
    wanted = [] if feature_names is None else list(as_names(feature_names))
    request = Request(Path(path), [*asked, *drop], wanted, id, decimal, header, sheet, transpose)
    if labels is not None and Path(labels) == Path(path):
        # One workbook holds both, and the sheet with the targets is not the data's.
        request = request._replace(asked=drop)
    source = open_source(request._replace(whole=not wanted))
    check_shape(source, shape, path)
    table = whole_sheet(source, path)
    match = match_features(wanted, table, source, path) if wanted else None
    if table.flipped and drop:
        dropped = locate(drop, table.text(0, literal=True))
        table = table.take(~np.isin(np.arange(len(table.lines)), dropped))
        drop = [name for name, row in zip(drop, dropped, strict=True) if row < 0]
    second, notes = None, source.notes
    if labels is not None:
        own = open_source(Request(Path(labels), asked, decimal=decimal, spell_all=True))
        second = whole_sheet(own, labels)
        notes += [f"In the labels: {note}" for note in own.notes if "`labels`" not in note]

    roles = {} if match is None else dict.fromkeys(match.places.tolist(), "a feature")
    for role, names in (("dropped", drop), ("the groups", _listed(groups)), ("target", targets)):
        roles.update(
            {int(p): role for p in (locate(names, table.names) if names else ()) if p >= 0}
        )
    place = _id_column(table, id, roles, second, path)
    if place is not None or targets:
        table = table.take(~table.is_blank())
    if not len(table.lines):
        raise ValueError(f"{path} has no rows of data. Pass a table with at least one.")
    samples = Samples(table, path, place)
    if second is not None:
        samples.join(second, labels, id)
    for name in () if wanted else drop:
        samples.find("dropped column", name)
    found = samples.targets(targets, task)
    rows = np.any([own for own, _ in found.values()] or [np.ones(len(table.lines), bool)], axis=0)
    barred = [*drop, *targets, *wanted]
    members = None if wanted and not targets else samples.groups(groups, rows, barred)
    if members is None:
        samples.check_leaks(found.values(), barred)
    ids = None if samples.ids is None else pd.Index(samples.ids, name=samples.name or "id")[rows]
    index = _name_rows(ids, table.lines[rows])
    y = _several(found, rows, ids) if found else None
    y = next(iter(found.values()))[1] if isinstance(target, str) else y
    if match is not None:
        matched = compact(match.features(feature_values(table.take(rows), match.places, path)))
        notes = [*_describe_features(matched, wanted, {})[:1], *match.notes, *samples.notes, *notes]
        frame = pd.DataFrame(matched, ids, wanted)
        return Dataset(frame, y, members, samples.name, {}, None, notes, index)

    roles = {**dict.fromkeys(range(source.described), "describes the rows"), **roles}
    roles.update({} if place is None else {place: "the ids"})
    places, coords = _features(table, roles, source)
    if not places.size and source.rest is None:
        advice = " ".join(notes) or "Check its header and separators."
        raise ValueError(f"{path} has no columns of numbers to use as features. {advice}")
    unlabeled = _unlabeled(table.take(~rows), places, source, path)
    if unlabeled is not None:
        samples.notes.append(f"Kept as unlabelled rows to learn from: {unlabeled.shape[0]:,}.")
    names = [table.names[place] for place in places]
    table = table.take(rows)
    values: Any = _values(table, places, source, path)
    if source.rest is not None:
        names += source.rest.names or ()
        X: Any = sparse_frame(values, numbered(names))
        X.index = X.index if ids is None else ids
    elif source.shape:
        X = values.reshape(-1, *source.shape)
    else:
        X = pd.DataFrame(values, ids, numbered(names))
    aside = {
        table.names[place] or f"column {place + 1}": reason
        for place, reason in sorted(roles.items())
        if reason not in ("target", "empty") and (place or not table.flipped)
    }
    notes = [*_describe_features(values, names, aside), *samples.notes, *notes]
    geometry = _geometry(source, coords, names)
    return Dataset(X, y, members, samples.name, aside, geometry, notes, index, unlabeled)


def _listed(names: str | Sequence[str] | None) -> list[str]:
    if not isinstance(names, str | Iterable | None):
        raise TypeError(
            f"A column is given as {names!r}. Pass its name: without a header, 'x0' is the first."
        )
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _name_rows(ids: pd.Index | None, lines: NDArray) -> pd.Index:
    if ids is None:
        return pd.Index(lines, name="row")
    return ids if ids.is_unique else ids + [f" (row {line})" for line in lines]


def _id_column(
    table: Sheet, id: str | None, taken: dict[int, str], labels: Sheet | None, path: object
) -> int | None:
    if table.flipped:
        return 0
    if id is None or (labels and locate([id], labels.names)[0] >= 0 > locate([id], table.names)[0]):
        return find_id(table, taken)
    return place_of("id", id, table, path)


def _features(table: Sheet, roles: dict[int, str], source: Source) -> tuple[NDArray, Any]:
    """Returns the columns that are features, and any positions that their names give.

    Adds the other columns to `roles`. Beside a spectrum, those are mostly further lab results.
    """
    if not source.shape and source.coords is None:
        roles.update(set_aside(table, [p for p in range(len(table.names)) if p not in roles]))
    places = np.array([place for place in range(len(table.names)) if place not in roles], np.intp)
    if source.numbered or source.rest is not None:
        return places, None
    positions = axis_of([table.names[place] for place in places])[0]
    others = np.isnan(positions)
    if others.sum() > len(places) / 2 or not places.size:
        return places, None
    roles.update(dict.fromkeys(places[others].tolist(), "not a position like the other headers"))
    return places[~others], positions[~others]


def _values(table: Sheet, places: NDArray, source: Source, path: object) -> Any:
    values = compact(feature_values(table, places, path))
    if source.rest is None:
        return values
    return sparse.hstack([sparse.csr_array(values), source.rest.rows[table.lines - 1]], "csr")


def _unlabeled(table: Sheet, places: NDArray, source: Source, path: object) -> Any:
    """A fault in a row that has no target is no reason to refuse the file."""
    try:
        return (
            _values(table, places, source, path) if len(table.lines) >= _FEWEST_UNLABELED else None
        )
    except ValueError:
        return None


def _several(found: dict[str, tuple[NDArray, NDArray]], rows: NDArray, ids: Any) -> pd.DataFrame:
    """Returns a column for each target, of a type that can hold its gaps."""
    columns = {
        name: pd.Series(y, np.flatnonzero(own), {"i": "Int64", "U": object}.get(y.dtype.kind))
        for name, (own, y) in found.items()
    }
    frame = pd.DataFrame(columns, np.flatnonzero(rows)).reset_index(drop=True)
    return frame if ids is None else frame.set_axis(ids)


def _geometry(source: Source, coords: NDArray | None, names: list[str]) -> Geometry | None:
    coords = coords if source.coords is None else source.coords
    if coords is None or coords.shape[:1] != (source.shape or (len(names),))[:1]:
        return None
    first = Line.from_positions(coords) if coords.ndim == 1 else Points(coords)
    return first * Grid(*source.shape[1:]) if source.shape else first


def _describe_features(values: Any, names: list[str], aside: dict[str, str]) -> list[str]:
    notes = [f"Read {values.shape[0]:,} rows and {len(names):,} features: {preview(names, 3)}."]
    for reason in dict.fromkeys(aside.values()):
        notes.append(
            f"Set aside ({reason}): {preview([n for n in aside if aside[n] == reason], 20)}."
        )
    if sparse.issparse(values):
        stored, varied = values.data, values.nanmax(axis=0) > values.nanmin(axis=0)
    else:
        stored, varied = values, np.fmax.reduce(values) > np.fmin.reduce(values)
    counts = {
        "Features that never vary, and so are ignored": len(names) - varied.sum(),
        "Missing values, filled in from their neighbours or by their feature's mean": np.isnan(
            stored
        ).sum(),
        "Repeats of a name, numbered as in 'name#2'": len(names) - len(set(names)),
    }
    return notes + [f"{what}: {count:,}." for what, count in counts.items() if count]
