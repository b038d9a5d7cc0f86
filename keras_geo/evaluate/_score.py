"""Scores a fitted model on rows whose targets are known."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keras_geo._data import (
    as_names,
    locate,
    preview,
    read_groups,
    read_quantities,
    write_tables,
)
from keras_geo.estimators import assess, warn_of
from keras_geo.evaluate._intervals import Design
from keras_geo.evaluate._metrics import class_metrics, quantity_metrics, reliability
from keras_geo.evaluate._subject import Predicted, Subject

_MOST_SHOWN_CLASSES = 20


@dataclass(frozen=True, repr=False)
class Score:
    """What `score` returns. Intervals are 95% ones, and a measure that is undefined is NaN.

    Attributes:
        table: The `value`, `low` and `high` of each measure. For a quantity these are "RMSE",
            "bias", "slope", "R2" and "RPD". For classes they are "accuracy", "balanced accuracy",
            "AUC", "Brier score" and "overconfidence".
        predictions: For each row, by id: `measured` and `prediction`, then the `error` of a
            quantity, or `probability_CLASS` for each class.
        confusion: The number of rows of each measured class (down) and predicted class (across).
            This and the next two are None for a quantity.
        classes: Each class's `rows`, `recall`, `precision` and `AUC`, with their intervals.
        calibration: For bins of rows, the mean `probability` and the share `observed`. That is
            of the second of two classes, and otherwise of each row's likeliest.
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    confusion: pd.DataFrame | None = None
    classes: pd.DataFrame | None = None
    calibration: pd.DataFrame | None = None

    def worst(self, count: int = 10) -> pd.DataFrame:
        """Returns the rows with the largest errors, or the wrong ones that were most sure."""
        rows = self.predictions[["measured", "prediction"]]
        if self.classes is None:
            rows = rows.assign(error=self.predictions["error"].to_numpy())
        else:
            chosen = self.classes.index.get_indexer(rows["prediction"])
            stated = self.probabilities()[np.arange(len(rows)), chosen]
            rows = rows.assign(probability=stated)[rows["measured"].ne(rows["prediction"]).values]
        return rows.sort_values(rows.columns[-1], ascending=False, key=abs, kind="stable")[:count]

    def probabilities(self) -> NDArray[np.float64]:
        """Returns `(rows, classes)`, in the order of `classes`."""
        return self.predictions.filter(regex="^probability_").to_numpy()

    def readable(self) -> dict[str, pd.DataFrame]:
        """Returns the main tables by title, as text, with each interval in one cell."""
        texts = self.table.map(
            lambda value: f"{value:.{4 if 0.99 < value < 1.1 or value >= 1e3 else 3}g}"
        )
        rows = [(value, f"{low} to {high}") for value, low, high in texts.to_numpy()]
        overall = pd.DataFrame(rows, self.table.index.rename(None), ["value", "95% interval"])
        tables = {
            f"On {len(self.predictions):,} rows": overall.mask(self.table["value"].isna(), "")
        }
        if self.classes is not None:
            title, classes = "Each class", self.classes.rename_axis(None)
            if len(classes) > _MOST_SHOWN_CLASSES:
                title = f"The {_MOST_SHOWN_CLASSES} classes with the lowest recall"
                classes = classes.nsmallest(_MOST_SHOWN_CLASSES, "recall")
            cells = {
                name: [
                    "" if np.isnan(row[0]) else "{:.2f} ({:.2f} to {:.2f})".format(*row)
                    for row in classes.filter(like=name).to_numpy()
                ]
                for name in ("recall", "precision", "AUC")
            }
            tables[title] = classes[["rows"]].assign(**cells)
        return tables

    def tables(self) -> dict[str, pd.DataFrame | None]:
        """Returns the attributes by name, with `table` as "metrics"."""
        return {"metrics" if name == "table" else name: own for name, own in vars(self).items()}

    def to_csv(self, folder: str | os.PathLike[str]) -> None:
        """Writes each of the `tables` to a new file in `folder`, such as metrics.csv."""
        write_tables(folder, self.tables())

    def __repr__(self) -> str:
        parts = [f"{title}\n{table.to_string()}" for title, table in self._shown().items()]
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        return "".join(f"<p>{title}</p>{table.to_html()}" for title, table in self._shown().items())

    def _shown(self) -> dict[str, pd.DataFrame]:
        tables = self.readable()
        if self.confusion is not None and len(self.confusion) <= _MOST_SHOWN_CLASSES:
            tables["Confusion matrix"] = self.confusion
        if self.calibration is not None:
            tables["Calibration"] = self.calibration.round(2)
        return {**tables, "The worst rows": worst} if len(worst := self.worst(5)) else tables


def score(model: Any, X: Any, y: Any, *, groups: Any = None) -> Any:
    """Measures how well a model predicts rows that it did not train on, with 95% intervals.

    Args:
        model: A fitted estimator, or a trained model from `build_model`.
        X: Raw rows. The index of a frame, or else that of `y`, gives their ids.
        y: Their measured values or true classes. A class that the model lacks counts as wrong.
        groups: Rows with the same value here, such as one person's, count as one in the intervals.

    Returns:
        A `Score`, or for several targets a dict of them, by the names of the columns of `y`.

    Example:
        >>> import keras_geo as kg
        >>> X = np.random.default_rng(0).normal(size=(60, 4))
        >>> regressor = kg.GeoRegressor("line(4)", random_state=0).fit(X[:40], X[:40, 0])
        >>> print(score(regressor, X[40:], X[40:, 0] - 2).table["value"]["bias"].round(1))
        2.0
    """
    subject = Subject(model, "score")
    if subject.estimator is None:
        found = subject.predict(subject.read(X))
    else:
        outputs, unfamiliarity = assess(model, X)
        found = subject.decode(outputs)
        if unfamiliarity is not None:
            warn_of(unfamiliarity)
    count = len(found[0].values)
    values = subject.read_targets(y, count)
    units = read_groups(groups, count)
    design = Design(np.arange(count) if units is None else units)
    return scores_of(values, found, row_ids(count, X, y), design, getattr(y, "columns", None))


def row_ids(count: int, *tables: Any) -> pd.Index:
    """Returns the first index that does more than count the rows, or else their numbers from 0."""
    numbers = pd.RangeIndex(count)
    given = [own.index for own in tables if isinstance(own, pd.DataFrame | pd.Series)]
    ids = next((own for own in given if own.name or not own.equals(numbers)), numbers)
    return ids.to_flat_index().rename(ids.name or "row")


def scores_of(y: NDArray, found: list[Predicted], ids: pd.Index, design: Design, names: Any) -> Any:
    """Returns one target's `Score`, or a dict of each one's."""
    scores = [_score(own, each, ids, design) for own, each in zip(y.T, found, strict=True)]
    names = range(len(scores)) if names is None else names
    return scores[0] if len(scores) == 1 else dict(zip(names, scores, strict=True))


def _score(y: NDArray, found: Predicted, ids: pd.Index, design: Design) -> Score:
    predicted, classes, probabilities = found
    if classes is None or probabilities is None:
        y = read_quantities(y[:, None])[:, 0]
        columns = {"measured": y, "prediction": predicted, "error": predicted - y}
        return Score(_table(quantity_metrics(y, predicted, design)), pd.DataFrame(columns, ids))
    labels, names = read_labels(y, classes)
    probabilities = np.pad(probabilities, [(0, 0), (0, len(names) - len(classes))])
    overall, by_class = class_metrics(labels, predicted, probabilities, design)
    rows = pd.DataFrame(probabilities, ids, [f"probability_{name}" for name in names])
    rows.insert(0, "prediction", names[predicted])
    rows.insert(0, "measured", names[labels])
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (labels, predicted), 1)
    return Score(
        _table(overall),
        rows,
        pd.DataFrame(counts, names.rename("measured"), names.rename("predicted")),
        by_class.set_axis(names.rename("class")),
        reliability(labels, probabilities, design).rename_axis("bin"),
    )


def read_labels(y: NDArray, classes: NDArray) -> tuple[NDArray[np.intp], pd.Index]:
    """Returns each row's class as a number, and the model's classes followed by any others."""
    codes, given = pd.factorize(y)
    own, known = given.tolist(), classes.tolist()
    places = locate(as_names(own), as_names(known))
    places = np.array(
        [known.index(v) if v in known else p for v, p in zip(own, places, strict=True)]
    )
    new = [value for value, place in zip(own, places, strict=True) if place < 0]
    if len(new) == len(own) or len(new) > max(len(known), len(y) / 2):
        raise ValueError(
            f"y holds {preview(new, 3)}, but the model's classes are {preview(known)}. Pass the "
            "labels as they were in training."
        )
    places[places < 0] = len(known) + np.arange(len(new))
    return places[codes], pd.Index(known + new)


def _table(metrics: dict[str, Any]) -> pd.DataFrame:
    index = pd.Index(metrics, name="metric")
    return pd.DataFrame(list(metrics.values()), index, ["value", "low", "high"])
