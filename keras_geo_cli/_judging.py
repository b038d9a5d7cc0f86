"""The `score` and `explain` commands, which apply a fitted folder to a new file."""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import click
import pandas as pd

import keras_geo as kg
from keras_geo import saving

_TARGET_NOTE = re.compile(r"""Target ('.*?'|".*?"): """)


class _Model(NamedTuple):
    """One target's estimator and record, the column that holds it, and where its files go."""

    estimator: Any
    record: dict[str, Any]
    target: str
    out: Any


def score(
    *, folder: Path, data: Path, target: tuple[str, ...], out: Path | None, **given: Any
) -> None:
    drop = given.pop("drop")
    for model in _models(folder, target, out):
        classes = getattr(model.estimator, "classes_", None)
        is_text = classes is not None and classes.dtype.kind not in "iuf"
        given.update(target=model.target, task="classification" if is_text else "regression")
        given.update(drop=[*drop, *model.record.get("drop", ())])
        found = _read(model, data, **given)
        if found.groups is None and (column := model.record.get("groups")):
            _warn(f"{data} has no groups in {column!r}. If rows belong together, pass --groups.")
        y = pd.Series(found.y, found.rows)
        # Among words, "NA" is a class only if the model knows it.
        is_known = ~y.isin({"NA", "na", "NULL", "null"} - set(() if classes is None else classes))
        X, y = found.X[is_known.to_numpy()], y[is_known]
        result = kg.score(
            model.estimator, X, y, groups=None if found.groups is None else found.groups[is_known]
        )
        click.echo(f"\n{result}")
        if model.out:
            result.to_csv(model.out)
            _save(kg.plot.score(result), model.out / "score.png")


def explain(
    *,
    folder: Path,
    data: Path,
    target: tuple[str, ...],
    out: Path,
    output: str | None,
    by: str | None,
    **given: Any,
) -> None:
    for model in _models(folder, target, out):
        found = _read(model, data, **given)
        X = found.X.set_axis(found.rows)
        result = kg.explain(model.estimator, X)
        result.to_csv(model.out, result.contributions(X, output, by=by or "feature"))
        click.echo(f"\n{result}")
        _save(kg.plot.importance(result, output), model.out / "importance.png")


def _models(folder: Path, targets: tuple[str, ...], out: Path | None) -> Iterator[_Model]:
    """Yields those that are asked for, and where there are several, heads each one's results."""
    if out and out.is_dir() and any(out.iterdir()):
        raise ValueError(f"{out} holds files already. Choose a new folder for --out.")
    models = {_target_of(model[2]): model for model in saving.read_version(folder)}
    if len(models) == 1 == len(targets):
        models = dict(zip(targets, models.values(), strict=True))
    if unknown := [name for name in targets if name not in models]:
        raise ValueError(
            f"{folder} has no model of {unknown[0]!r}. Pass --target with one of "
            f"{', '.join(map(repr, models))}."
        )
    for name in (chosen := dict.fromkeys(targets or models)):
        version, estimator, record = models[name]
        if len(chosen) > 1:
            click.echo(f"\n== {name} ==")
        own = out / version.parent.name if out and len(chosen) > 1 else out
        yield _Model(estimator, record, name, own)


def _target_of(record: dict[str, Any]) -> str:
    """A record of format 1 names its target only in a sentence."""
    notes = filter(None, map(_TARGET_NOTE.match, record["summary"]))
    return record["target"] or ast.literal_eval(next(notes)[1])


def _read(model: _Model, data: Path, **given: Any) -> kg.Dataset:
    """Reads the model's features, as `fit` did unless told otherwise, without empty rows."""
    estimator, count = model.estimator, model.estimator.n_features_in_
    names = getattr(estimator, "feature_names_in_", [f"x{i}" for i in range(count)])
    options = {name: model.record.get(name) for name in ("transpose", "decimal", "header")}
    options.update({name: value for name, value in given.items() if value is not None})
    options.update(feature_names=names, shape=estimator.model_.input_shape[1:])
    # A new file may lack the columns that named and grouped the training rows.
    hints = {
        k: model.record[k] for k in ("groups", "id") if model.record.get(k) and k not in options
    }
    if "target" not in options:
        hints.pop("groups", None)
    found = _with_hints(data, options, hints)
    click.echo(found)
    kept = found.X.notna().any(axis=1).to_numpy()
    if not kept.any():
        raise ValueError(f"No row of {data} has values. Pass a file like the one that fit read.")
    if not kept.all():
        _warn(f"Left out for having no values: {', '.join(map(str, found.rows[~kept][:10]))}.")
    parts = {name: getattr(found, name) for name in ("X", "y", "groups", "rows")}
    return replace(found, **{name: own[kept] for name, own in parts.items() if own is not None})


def _with_hints(data: Path, options: dict[str, Any], hints: dict[str, Any]) -> kg.Dataset:
    """Reads with as many of the hints as fit the file."""
    for size in range(len(hints), 0, -1):
        for names in combinations(hints, size):
            with contextlib.suppress(ValueError):
                return kg.read_data(data, **options, **{name: hints[name] for name in names})
    try:
        return kg.read_data(data, **options)
    except ValueError as error:
        if "labels" in options or not str(error).startswith("The target"):
            raise
        raise ValueError(
            f"{error} Name its column with --target, or its file with --labels."
        ) from error


def _save(picture: Any, path: Path) -> None:
    picture.savefig(path, dpi=200)
    click.echo(f"\nTables and picture: {path.parent}")


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
