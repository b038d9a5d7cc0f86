"""The `fit` and `compare` commands. Each target gets its own model, from the rows that have it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd

import keras_geo as kg
from keras_geo import saving

_LEARNED = ("auto", "mapper", "neighbors")
_HELD_OUT, _EXPLANATION = "held_out", "explanation"
# From this many rows on, `compare` by itself runs fewer folds.
_QUICK_FOLDS, _MANY_ROWS = 3, 5_000
_BALANCED = (
    "The classes are uneven, so a prediction is the class whose probability most exceeds its "
    "share of the rows. The probabilities describe the data as they are."
)


class _Job(NamedTuple):
    """One target's rows, and the options of `compare`."""

    X: Any
    y: Any
    ids: pd.Index
    groups: Any
    options: dict[str, Any]

    def compare(self, *, quick: bool = False) -> kg.Comparison:
        is_small = self.groups is not None or len(self.y) < _MANY_ROWS
        cv, y = _QUICK_FOLDS if quick and is_small else None, pd.Series(self.y, self.ids)
        return kg.compare(self.X, y, groups=self.groups, cv=cv, baselines=not quick, **self.options)


def fit(*, out: Path, quick: bool, **options: Any) -> None:
    with saving.reserved(out):
        data, settings = _read(**options)
        models = {}
        for target in data.y:
            with _job(data, target, settings) as job:
                models[target] = _fit(job, target, data, options, quick=quick)
        versions = saving.write_version(out, models)
    click.echo()
    for version in versions:
        click.echo(f"Model: {version}\nReport: {version / saving.REPORT}")
        click.echo(f"Tables: {version / _HELD_OUT} and {version / _EXPLANATION}")


def compare(**options: Any) -> None:
    data, settings = _read(**options)
    for target in data.y:
        with _job(data, target, settings) as job:
            click.echo(f"\n{job.compare()}")


def _fit(job: _Job, target: str, data: kg.Dataset, options: dict[str, Any], *, quick: bool) -> Any:
    """Prints the results, and returns what `write_version` takes for one target."""
    comparison = job.compare(quick=quick)
    estimator = comparison.estimator.set_params(verbose=True)
    estimator.fit(job.X, job.y, groups=job.groups, unlabeled=data.unlabeled)
    estimator.set_params(verbose=False)
    explanation = kg.explain(estimator, job.X, job.y, comparison=None if quick else comparison)
    results = [
        f"Task: {'classification' if hasattr(estimator, 'classes_') else 'regression'}.",
        *[_BALANCED] * (getattr(estimator, "decision", None) == "balanced"),
        f"Geometry: {estimator.geometry_}.",
        f"Most important: {', '.join(explanation.features.index[:5])}.",
        "",
        "On rows that each model did not train on:",
        *(table.to_string() + "\n" for table in comparison.score.readable().values()),
        str(comparison),
    ]
    click.echo("\n".join(results))
    title = f"Predicting {target} from {options['data'].name}"
    record = {
        "target": target,
        "id": data.id,
        **{name: options[name] for name in ("transpose", "decimal", "header", "groups", "drop")},
        "summary": [title, *data.notes, *results],
    }

    def report(path: Path) -> None:
        kg.plot.report(path, estimator, comparison, explanation, title=title, notes=data.notes)
        comparison.to_csv(path.parent / _HELD_OUT)
        explanation.to_csv(path.parent / _EXPLANATION)

    return estimator, record, report


@contextlib.contextmanager
def _job(data: kg.Dataset, target: str, settings: dict[str, Any]) -> Iterator[_Job]:
    """Where there are several targets, heads this one's results and errors with its name."""
    rows = data.y[target].notna().to_numpy()
    X, y = data.X if rows.all() else data.X[rows], np.array(data.y[target][rows].tolist())
    is_alone = data.y.shape[1] == 1
    if not is_alone:
        click.echo(f"\n== {target} ({len(y):,} rows) ==")
    try:
        groups = None if data.groups is None else data.groups[rows]
        yield _Job(X, y, data.rows[rows], groups, settings)
    except ValueError as error:
        if is_alone:
            raise
        raise ValueError(f"For the target {target!r}: {error}") from error


def _read(
    *,
    data: Path,
    geometry: str | None,
    depth: int | None,
    task: str,
    time_ordered: bool,
    seed: int,
    **reading: Any,
) -> tuple[kg.Dataset, dict[str, Any]]:
    """Returns the data, and the options of `compare`."""
    dataset = kg.read_data(data, task=task, **reading)
    chosen: Any = (geometry or "auto").strip()
    if chosen.lower() in _LEARNED:
        chosen = (dataset.geometry if chosen.lower() == "auto" else None) or chosen.lower()
    elif Path(chosen).is_file():
        if not hasattr(dataset.X, "columns"):
            raise ValueError(
                f"The features in {data} have no names to match {chosen} with. Pass a description."
            )
        chosen = kg.read_geometry(chosen, dataset.X.columns, decimal=reading["decimal"])
    elif "(" not in chosen:
        raise ValueError(
            f"The geometry {chosen!r} is no file. Pass one, or a description such as "
            f'"line(100)", or one of {", ".join(_LEARNED)}.'
        )
    click.echo(dataset)
    settings = {"geometry": chosen, "time_ordered": time_ordered, "random_state": seed}
    if depth:
        settings.update(paths="network", depth=depth)
    return dataset, {**settings, "task": task, "verbose": True, "unlabeled": dataset.unlabeled}
