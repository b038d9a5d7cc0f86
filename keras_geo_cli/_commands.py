"""What the commands do, through keras_geo's public interface alone."""

import csv
import io
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from tqdm import tqdm

import keras_geo as kg
from keras_geo import saving

_LEARNED = ("auto", "mapper", "neighbors")
_BALANCED = (
    "The classes are uneven, so a prediction is the class whose probability most exceeds its "
    "share of the rows. The probabilities describe the data as they are."
)
_FORMULA = re.compile(r"[=@\t\r]|[-+](?!\d*\.?\d+(e[-+]?\d+)?$)", re.IGNORECASE)


class _Job(NamedTuple):
    """The data, and what the estimator and `compare` are both given."""

    data: kg.Dataset
    task: str
    options: dict[str, Any]

    def compare(self, *, baselines: bool) -> kg.Comparison:
        X, y, groups = self.data.X, self.data.y, self.data.groups
        return kg.compare(X, y, groups=groups, task=self.task, baselines=baselines, **self.options)


def fit(*, out: Path, quick: bool, **options: Any) -> None:
    with saving.reserved(out):
        job = _read(**options)
        data, comparison = job.data, job.compare(baselines=not quick)
        estimator = comparison.estimator.set_params(verbose=job.options["verbose"])
        estimator.fit(data.X, data.y, groups=data.groups).set_params(verbose=False)
        explanation = kg.explain(estimator, data.X)
        results = [
            f"Task: {'classification' if hasattr(estimator, 'classes_') else 'regression'}.",
            *[_BALANCED] * (getattr(estimator, "decision", None) == "balanced"),
            f"Geometry: {estimator.geometry_}.",
            f"Most important: {', '.join(explanation.features.index[:5])}.",
            "",
            "On rows that each model did not train on:",
            str(comparison),
        ]
        record = {
            "id": data.id,
            "transpose": options["transpose"],
            "decimal": options["decimal"],
            "summary": [f"Data: {options['data'].name}", *data.notes, *results],
        }
        title = f"Predicting {options['target']} from {options['data'].name}"

        def report(path: Path) -> None:
            kg.plot.report(path, estimator, comparison, explanation, title=title, notes=data.notes)

        version = saving.write_version(out, estimator, record, report)
    click.echo("\n".join([*results, "", f"Model: {version}", f"Report: {version / saving.REPORT}"]))


def compare(**options: Any) -> None:
    click.echo(f"\n{_read(**options).compare(baselines=True)}")


def predict(
    *, folder: Path, data: Path, id: str | None, transpose: bool | None, decimal: str | None
) -> None:
    _, estimator, record = saving.read_version(folder)
    names = getattr(estimator, "feature_names_in_", None)
    names = [f"x{i}" for i in range(estimator.n_features_in_)] if names is None else list(names)
    transpose = record["transpose"] if transpose is None else transpose
    options = {"id": id or record["id"], "decimal": decimal or record["decimal"]}
    shape = estimator.model_.input_shape[1:]
    blocks = kg.stream_data(data, names, transpose=transpose, shape=shape, **options)
    classes = getattr(estimator, "classes_", np.zeros(0))
    stdout = io.TextIOWrapper(sys.stdout.buffer, "utf-8", newline="", write_through=True)
    writer, started = csv.writer(stdout, lineterminator="\n"), False
    with tqdm(unit=" rows", disable=None, leave=False) as bar:
        for X in blocks:
            if id and str(X.index.name).casefold() != id.strip().casefold():
                raise ValueError(f"The id {id!r} is not a column of {data}. Check its spelling.")
            columns = {X.index.name: X.index} if X.index.name else {}
            if len(classes):
                probabilities = estimator.predict_proba(X)
                columns["prediction"] = classes[
                    np.argmax(probabilities * estimator.decision_weights_, axis=1)
                ]
                for name, column in zip(classes, probabilities.T, strict=True):
                    columns[f"probability_{name}"] = [f"{value:.6f}" for value in column]
            else:
                columns["prediction"] = estimator.predict(X).astype(np.float32)
            rows = zip(*columns.values(), strict=True)
            writer.writerows(map(_cell, row) for row in (rows if started else (columns, *rows)))
            started = True
            bar.update(len(X))
    stdout.detach()
    if not started:
        raise ValueError(f"{data} has no rows of numbers. Pass a file like the one that fit read.")


def show(*, what: str, picture: Path | None) -> None:
    if picture and picture.exists():
        raise ValueError(f"{picture} exists already. Choose another name for the picture.")
    if "(" in what and not Path(what).is_dir():
        geometry = kg.as_geometry(what)
        click.echo(repr(geometry))
    else:
        version, estimator, record = saving.read_version(Path(what))
        geometry, paths = estimator.geometry_, estimator.paths_
        click.echo("\n".join([*record["summary"], "", "The model blends:"]))
        for path in paths[paths["share"] > 0].itertuples():
            click.echo(f"{path.share:5.0%}  {path.path}")
        click.echo(f"\nModel: {version}\nReport: {version / saving.REPORT}")
    click.echo(f"\n{'level':>5} {'nodes':>12} {'edges':>14}")
    level = geometry
    for number in range(12):
        click.echo(f"{number:5} {level.num_nodes:12,} {level.neighbors().num_edges:14,}")
        finer, level = level, level.coarsen()[0]
        if level.num_nodes == finer.num_nodes:
            break
    if picture:
        kg.plot.geometry(geometry).savefig(picture)
        click.echo(f"\nPicture: {picture}")


def _read(
    *, data: Path, geometry: str | None, task: str, time_ordered: bool, seed: int, **reading: Any
) -> _Job:
    dataset = kg.read_data(data, task=task, **reading)
    chosen: Any = (geometry or "auto").strip()
    if chosen.lower() in _LEARNED:
        chosen = (dataset.geometry if chosen.lower() == "auto" else None) or chosen.lower()
    elif Path(chosen).is_file():
        if not hasattr(dataset.X, "columns"):
            raise ValueError(
                f"The features in {data} have no names to match {chosen} with. Pass a description."
            )
        chosen = kg.read_geometry(chosen, dataset.X.columns)
    elif "(" not in chosen:
        raise ValueError(
            f"The geometry {chosen!r} is no file. Pass one, or a description such as "
            f'"line(100)", or one of {", ".join(_LEARNED)}.'
        )
    click.echo(dataset)
    options = {"geometry": chosen, "time_ordered": time_ordered, "random_state": seed}
    return _Job(dataset, task, {**options, "verbose": True})


def _cell(value: Any) -> str:
    """Marks text that a spreadsheet would take for a formula."""
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) else text
