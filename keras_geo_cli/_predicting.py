"""The `predict` command."""

import csv
import io
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
from tqdm import tqdm

import keras_geo as kg
from keras_geo import saving
from keras_geo.estimators import assess

_FORMULA = re.compile(r"[=@\t\r]|[-+](?!\d*\.?\d+(e[-+]?\d+)?$)", re.IGNORECASE)
_COVERAGE, _UNFAMILIARITY = 0.9, "unfamiliarity"


class _Column(NamedTuple):
    """Its name is its kind, then the target if there are several, then the ending."""

    kind: str
    values: Any
    ending: str = ""


def predict(*, folder: Path, data: Path, coverage: float | None, **given: Any) -> None:
    models = saving.read_version(folder)
    _, first, record = models[0]
    names = getattr(first, "feature_names_in_", None)
    names = [f"x{i}" for i in range(first.n_features_in_)] if names is None else list(names)
    options: dict[str, Any] = {
        name: record.get(name) if value is None else value for name, value in given.items()
    }
    blocks = kg.stream_data(data, names, shape=first.model_.input_shape[1:], **options)
    stdout = io.TextIOWrapper(sys.stdout.buffer, "utf-8", newline="", write_through=True)
    writer, id = csv.writer(stdout, lineterminator="\n"), given["id"]
    count = unfamiliar = 0
    try:
        with tqdm(unit=" rows", disable=None, leave=False) as bar:
            for X in blocks:
                if id and str(X.index.name).casefold() != id.strip().casefold():
                    raise ValueError(
                        f"The id {id!r} is not a column of {data}. Check its spelling."
                    )
                columns, flagged = _answer(models, X, coverage)
                if name := X.index.name:
                    is_taken = name in dict(columns)
                    columns.insert(0, (f"{name}_id" if is_taken else str(name), X.index))
                header, values = zip(*columns, strict=True)
                rows = [*[header] * (not count), *zip(*values, strict=True)]
                writer.writerows(map(_cell, row) for row in rows)
                count, unfamiliar = count + len(X), unfamiliar + flagged
                bar.update(len(X))
    finally:
        stdout.detach()
    if not count:
        raise ValueError(f"{data} has no rows of numbers. Pass a file like the one that fit read.")
    if unfamiliar:
        click.echo(
            f"Warning: Rows unlike the training rows: {unfamiliar:,} of {count:,}. They have an "
            "unfamiliarity above 1, and their predictions may be far off: check their units, order "
            "and missing values. About 1% of ordinary rows are flagged too.",
            err=True,
        )


def _columns(estimator: Any, X: pd.DataFrame, coverage: float | None) -> list[_Column]:
    """Returns one target's columns. Unless asked, it leaves out what the estimator cannot tell."""
    outputs, unfamiliarity = assess(estimator, X)
    conformal = estimator.conformal_ if coverage is None else estimator._conformal
    coverage = coverage or _COVERAGE
    if hasattr(estimator, "classes_"):
        classes = estimator.classes_
        best = np.argmax(outputs * estimator.decision_weights_, axis=1)
        columns = [_Column("prediction", classes[best])]
        for name, values in zip(classes, outputs.T, strict=True):
            columns.append(_Column("probability", [f"{v:.6f}" for v in values], f"_{name}"))
        if conformal:
            sets = conformal.sets(outputs, coverage)
            columns.append(_Column("set", ["; ".join(map(str, classes[row])) for row in sets]))
    else:
        columns = [_Column("prediction", outputs.ravel())]
        if conformal:
            lower, upper = conformal.intervals(outputs.ravel(), coverage).T
            columns += [_Column("lower", lower), _Column("upper", upper)]
    if unfamiliarity is not None:
        # Rounding up keeps a row above 1 exactly if it is unfamiliar.
        columns.append(_Column(_UNFAMILIARITY, np.ceil(unfamiliarity * 100) / 100))
    return columns


def _answer(models: list[Any], X: pd.DataFrame, coverage: float | None) -> tuple[list[Any], int]:
    """Returns the name and the values of each column, and the number of unfamiliar rows."""
    is_empty, is_unfamiliar = X.isna().to_numpy().all(axis=1), np.zeros(len(X), bool)
    first, last = list[Any](), list[Any]()
    for _, estimator, record in models:
        target = f"_{record['target']}" * (len(models) > 1)
        for kind, values, ending in _columns(estimator, X, coverage):
            if kind == _UNFAMILIARITY:
                is_unfamiliar |= values > 1
            cells = ["" if empty else value for empty, value in zip(is_empty, values, strict=True)]
            part = first if kind in ("prediction", "probability") else last
            part.append((f"{kind}{target}{ending}", cells))
    return first + last, int(np.sum(is_unfamiliar & ~is_empty))


def _cell(value: Any) -> str:
    """Marks text that a spreadsheet would take for a formula."""
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) else text
