"""Reads a user's file as features, a target and groups."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._checks import check_choice
from keras_geo._data import locate, preview, sparse_frame
from keras_geo.files._columns import feature_values, set_aside, table_rows
from keras_geo.files._names import beside_positions, numbered, positions
from keras_geo.files._samples import Samples, place_of
from keras_geo.files._sheets import Source, join
from keras_geo.files._sources import open_source
from keras_geo.geometry import Geometry, Grid, Line, Points

Path = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Dataset:
    """What `read_data` returns.

    Attributes:
        X: The features: a data frame whose index holds any ids, or an array of several axes.
            A sparse matrix of over 10 million cells gives sparse columns.
        y: The target, as numbers or text, or None if none was asked for.
        groups: The group of each row, or None.
        id: The name of the ids, which is "" for an unnamed column, or None without any.
        set_aside: The columns that are no features, each with the reason.
        geometry: The one that the file implies, by wavelengths or coordinates, or None.
        notes: What was read and what was left out, as sentences for the user.
    """

    X: Any
    y: NDArray | None
    groups: NDArray | None
    id: str | None
    set_aside: dict[str, str]
    geometry: Geometry | None
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join(self.notes)


def read_data(
    path: Path,
    *,
    target: str | None = None,
    id: str | None = None,
    labels: Path | None = None,
    transpose: bool = False,
    drop: Sequence[str] = (),
    groups: str | None = None,
    task: str = "auto",
    decimal: str | None = None,
) -> Dataset:
    """Reads a table as people save it. Where it is ambiguous, the error names the cell.

    Names match in any letter case and with stray spaces. Ids, row numbers and text never become
    features, and a word in a column of numbers is an error. Rows with no target are left out.

    Args:
        path: CSV or TSV (gzipped too), an Excel workbook, Parquet, npy, npz or h5ad.
        target: The column to predict.
        id: The column that names the rows, in either file. By default it is found.
        labels: A second file with the target and any groups, joined to the first by id.
        transpose: Whether the file has a row per feature and a column per sample.
        drop: Columns that are no features. With `transpose`, they may also be samples.
        groups: The column whose equal values must stay on one side of a split. By default,
            rows are grouped by an id, or a column such as "patient", that repeats.
        task: "classification" keeps the target's text as it is, and "regression" needs numbers.
        decimal: "." or ",", for a file whose numbers do not show which is the decimal mark.
    """
    check_choice("task", task, ("auto", "classification", "regression"))
    drop = [drop] if isinstance(drop, str) else list(drop)
    kept = [name for name in (target, id, groups) if name is not None]
    source = open_source(path, [*kept, *drop], decimal, transpose=transpose, whole=True)
    whole = join(source.sheets)
    sheet = whole.take(is_data := table_rows(whole))
    if transpose and drop:
        dropped = locate(drop, sheet.text(0))
        sheet = sheet.take(~np.isin(np.arange(len(sheet.lines)), dropped))
        drop = [name for name, row in zip(drop, dropped, strict=True) if row < 0]
    if not len(sheet.lines):
        raise ValueError(f"{path} has no rows of numbers. Check its header and separators.")
    roles = {place_of("dropped column", name, sheet, path): "dropped" for name in drop}
    for role, name in (("the target", target), ("the groups", groups)):
        if name is not None and (place := locate([name], sheet.names)[0]) >= 0:
            roles[place] = role
    second = None if labels is None else join(open_source(labels, kept, decimal).sheets)
    samples = Samples(sheet, path, id, set(roles), second, labels)
    rows, y = (
        (np.ones(len(sheet.lines), bool), None) if target is None else samples.target(target, task)
    )
    members = samples.groups(groups, rows, [*drop, target] if target else drop)

    if samples.place is not None:
        roles[samples.place] = "the ids"
    roles = {**dict.fromkeys(range(source.described), "describes the rows"), **roles}
    roles.update(set_aside(sheet, [p for p in range(len(sheet.names)) if p not in roles]))
    places = np.array([place for place in range(len(sheet.names)) if place not in roles], np.intp)
    strays = beside_positions([sheet.names[place] for place in places])
    roles.update(dict.fromkeys(places[strays].tolist(), "not a position like the other headers"))
    places = places[~strays]
    if not places.size and source.rest is None:
        raise ValueError(
            f"{path} has no columns of numbers to use as features. Check its header and separators."
        )
    names = [sheet.names[place] for place in places]
    values: Any = feature_values(sheet.take(rows), places, path)
    ids = None if samples.ids is None else pd.Index(samples.ids, name=samples.name or "id")[rows]
    if source.rest is not None:
        names += source.rest.names or ()
        values = sparse.hstack(
            [sparse.csr_array(values), source.rest.rows[sheet.lines[rows] - 1]], "csr"
        )
        X: Any = sparse_frame(values, numbered(names))
        X.index = X.index if ids is None else ids
    elif source.shape:
        X = values.reshape(-1, *source.shape)
    else:
        X = pd.DataFrame(values, ids, numbered(names))
    aside = {
        sheet.names[place] or f"column {place + 1}": reason
        for place, reason in sorted(roles.items())
        if reason not in ("the target", "empty") and (place or not sheet.flipped)
    }
    notes = [*_describe_features(values, names, aside), *samples.notes]
    if not is_data.all():
        notes.append(f"Left out as notes or totals: {preview(whole.take(~is_data).text(0))}.")
    return Dataset(X, y, members, samples.name, aside, _geometry(source, names), notes)


def _geometry(source: Source, names: list[str]) -> Geometry | None:
    coords = positions(names) if source.coords is None else source.coords
    if coords is None or len(coords) != (source.shape or [len(names)])[0]:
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
