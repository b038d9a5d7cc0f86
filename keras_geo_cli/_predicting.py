"""The `predict` command."""

import csv
import io
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

import keras_geo as kg
from keras_geo import saving

_FORMULA = re.compile(r"[=@\t\r]|[-+](?!\d*\.?\d+(e[-+]?\d+)?$)", re.IGNORECASE)


def predict(*, folder: Path, data: Path, **given: Any) -> None:
    models = saving.read_version(folder)
    _, first, record = models[0]
    names = getattr(first, "feature_names_in_", None)
    names = [f"x{i}" for i in range(first.n_features_in_)] if names is None else list(names)
    options: dict[str, Any] = {
        name: record.get(name) if value is None else value for name, value in given.items()
    }
    blocks = kg.stream_data(data, names, shape=first.model_.input_shape[1:], **options)
    stdout = io.TextIOWrapper(sys.stdout.buffer, "utf-8", newline="", write_through=True)
    writer, started, id = csv.writer(stdout, lineterminator="\n"), False, given["id"]
    try:
        with tqdm(unit=" rows", disable=None, leave=False) as bar:
            for X in blocks:
                if id and str(X.index.name).casefold() != id.strip().casefold():
                    raise ValueError(
                        f"The id {id!r} is not a column of {data}. Check its spelling."
                    )
                columns = [
                    column
                    for _, estimator, own in models
                    for column in _columns(estimator, X, f"_{own['target']}" * (len(models) > 1))
                ]
                if name := X.index.name:
                    is_taken = name in dict(columns)
                    columns.insert(0, (f"{name}_id" if is_taken else str(name), X.index))
                header, values = zip(*columns, strict=True)
                rows = [*[header] * (not started), *zip(*values, strict=True)]
                writer.writerows(map(_cell, row) for row in rows)
                started = True
                bar.update(len(X))
    finally:
        stdout.detach()
    if not started:
        raise ValueError(f"{data} has no rows of numbers. Pass a file like the one that fit read.")


def _columns(estimator: Any, X: pd.DataFrame, suffix: str) -> list[tuple[str, Any]]:
    """Returns the name and the values of each column for one target."""
    if not hasattr(estimator, "classes_"):
        return [(f"prediction{suffix}", estimator.predict(X).astype(np.float32))]
    classes, probabilities = estimator.classes_, estimator.predict_proba(X)
    best = np.argmax(probabilities * estimator.decision_weights_, axis=1)
    return [
        (f"prediction{suffix}", classes[best]),
        *(
            (f"probability{suffix}_{name}", [f"{value:.6f}" for value in column])
            for name, column in zip(classes, probabilities.T, strict=True)
        ),
    ]


def _cell(value: Any) -> str:
    """Marks text that a spreadsheet would take for a formula."""
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) else text
