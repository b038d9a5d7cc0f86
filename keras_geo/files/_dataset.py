"""Reads a user's file as features, a target and groups."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keras_geo._checks import check_choice
from keras_geo.files._columns import feature_values, find_id, set_aside, table_rows
from keras_geo.files._labels import find_id_column, join_labels, read_target
from keras_geo.files._names import locate, not_found, numbered, positions, preview
from keras_geo.files._sheets import Sheet, join
from keras_geo.files._sources import Source, open_source
from keras_geo.geometry import Geometry, Grid, Line, Points

Path = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Dataset:
    """What `read_data` returns.

    Attributes:
        X: The features: a data frame whose index holds any ids, or an array of several axes.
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
            rows are grouped by id if ids repeat.
        task: "classification" keeps the target's text as it is, and "regression" needs numbers.
        decimal: "." or ",", for a file whose numbers do not show which is the decimal mark.
    """
    check_choice("task", task, ("auto", "classification", "regression"))
    drop = [drop] if isinstance(drop, str) else list(drop)
    kept = [name for name in (target, id, groups) if name is not None]
    source = open_source(path, kept, decimal, transpose=transpose)
    sheet = join(source.sheets)
    sheet = sheet.take(table_rows(sheet))
    if transpose and drop:
        samples = locate(drop, sheet.text(0))
        sheet = sheet.take(~np.isin(np.arange(len(sheet.lines)), samples))
        drop = [name for name, row in zip(drop, samples, strict=True) if row < 0]
    second = None if labels is None else join(open_source(labels, kept, decimal).sheets)

    roles = {_place("dropped column", name, sheet, path): "dropped" for name in drop}
    for role, name in (("the target", target), ("the groups", groups)):
        if name is not None and (place := locate([name], sheet.names)[0]) >= 0:
            roles[place] = role
    own = _id_place(sheet, second, id, set(roles), path)
    ids, id_name = (None, None) if own is None else (sheet.text(own), sheet.names[own])
    if second is not None:
        if ids is None:
            raise ValueError(
                f"{path} has no column of ids. Labels are joined by id, never by position: add "
                "one, and name it with the `id` option."
            )
        column = -1 if id is None else locate([id], second.names)[0]
        guessed = find_id_column(ids, sheet.names, second, labels) if column < 0 else column
        id_name = second.names[guessed] if transpose else id_name
        second = join_labels(ids, second, guessed, labels)

    def find(option: str, name: str) -> tuple[Sheet, int, Any]:
        if second is not None and (
            locate([name], sheet.names)[0] < 0 or locate([name], second.names)[0] >= 0
        ):
            return second, _place(option, name, second, labels), labels
        return sheet, _place(option, name, sheet, path), path

    rows, y, notes = np.ones(len(sheet.lines), bool), None, []
    if target is not None:
        table, column, where = find("target", target)
        rows = np.array(table.text(column)) != ""
        if not rows.any():
            raise ValueError(
                f"No row has a value for {target!r} in {where}. Check the target and the ids."
            )
        y = read_target(table.take(rows), column, task, where)
        notes.append(f"Target {table.names[column]!r}: {_describe(y)}.")
        if not rows.all():
            left = np.array(ids or [f"row {line}" for line in sheet.lines])[~rows].tolist()
            notes.append(f"Left out for having no target: {preview(left)}.")
    members = None
    if groups is not None:
        table, column, where = find("groups", groups)
        members = np.array(table.text(column))[rows]
        if (blank := members == "").any():
            raise ValueError(
                f"In {where}, {table.take(rows).cell(blank.argmax(), column)}. Give it a group."
            )
    elif ids is not None and all(ids) and 1 < len(set(np.array(ids)[rows])) < rows.sum():
        members = np.array(ids)[rows]
    if members is not None:
        notes.append(
            f"Rows with the same {groups or 'id'} stay together: {len(set(members)):,} groups."
        )

    if own is not None:
        roles[own] = "the ids"
    roles = {**dict.fromkeys(range(source.described), "describes the rows"), **roles}
    roles.update(set_aside(sheet, [p for p in range(len(sheet.names)) if p not in roles]))
    places = np.array([place for place in range(len(sheet.names)) if place not in roles], np.intp)
    if not places.size:
        raise ValueError(
            f"{path} has no columns of numbers to use as features. Check its header and separators."
        )
    names = [sheet.names[place] for place in places]
    values = feature_values(sheet if rows.all() else sheet.take(rows), places, path)
    index = None if ids is None else pd.Index(np.array(ids, object)[rows], name=id_name or "id")
    X = (
        values.reshape(-1, *source.shape)
        if source.shape
        else pd.DataFrame(values, index, numbered(names))
    )
    aside = {
        sheet.names[place] or f"column {place + 1}": reason
        for place, reason in sorted(roles.items())
        if reason not in ("the target", "empty") and (place or not sheet.flipped)
    }
    notes = [*_describe_features(values, names, aside), *notes]
    return Dataset(X, y, members, id_name, aside, _geometry(source, names), notes)


def _place(option: str, name: str, sheet: Sheet, path: object) -> int:
    place = int(locate([name], sheet.names)[0])
    if place < 0:
        raise not_found(option, name, sheet.names, path)
    if sheet.names.count(sheet.names[place]) > 1:
        raise ValueError(f"{path} has several columns called {name!r}. Give each its own name.")
    return place


def _id_place(
    sheet: Sheet, second: Sheet | None, id: str | None, taken: set[int], path: object
) -> int | None:
    in_second = second is not None and id is not None and locate([id], second.names)[0] >= 0
    if sheet.flipped:
        return 0
    if id is None or (in_second and locate([id], sheet.names)[0] < 0):
        return find_id(sheet, taken)
    return _place("id", id, sheet, path)


def _geometry(source: Source, names: list[str]) -> Geometry | None:
    coords = positions(names) if source.coords is None else source.coords
    if coords is None or len(coords) != (source.shape or [len(names)])[0]:
        return None
    first = Line.from_positions(coords) if coords.ndim == 1 else Points(coords)
    return first * Grid(*source.shape[1:]) if source.shape else first


def _describe(y: NDArray) -> str:
    classes, counts = np.unique(y, return_counts=True)
    if y.dtype.kind != "U" and len(classes) > 10:
        return f"numbers from {y.min():g} to {y.max():g}"
    listed = ", ".join(
        f"{name} ({count})" for name, count in zip(classes[:10], counts, strict=False)
    )
    return listed + f" and {len(classes) - 10} more" * (len(classes) > 10)


def _describe_features(values: NDArray, names: list[str], aside: dict[str, str]) -> list[str]:
    notes = [f"Read {len(values):,} rows and {len(names):,} features: {preview(names, 3)}."]
    for reason in dict.fromkeys(aside.values()):
        notes.append(
            f"Set aside ({reason}): {preview([n for n in aside if aside[n] == reason], 20)}."
        )
    counts = {
        "Features that never vary, and so are ignored": np.sum(
            ~(np.fmax.reduce(values) > np.fmin.reduce(values))
        ),
        "Missing values, filled in with their feature's mean": np.isnan(values).sum(),
        "Repeats of a name, numbered as in 'name#2'": len(names) - len(set(names)),
    }
    return notes + [f"{what}: {count:,}." for what, count in counts.items() if count]
