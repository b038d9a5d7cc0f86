"""Which features, nodes and channels a network or a fitted estimator relies on."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from keras_geo._checks import check_choice, check_count
from keras_geo._data import Rows, as_names, locate, measure, preview, sample_indices, write_tables
from keras_geo.evaluate._attribution import Attribution, named_outputs
from keras_geo.evaluate._comparison import Comparison
from keras_geo.evaluate._importance import Importance, importances, standardized
from keras_geo.evaluate._parts import Parts, find_parts, is_ranked
from keras_geo.evaluate._score import row_ids
from keras_geo.evaluate._subject import Subject
from keras_geo.geometry import Geometry

_KEPT_ROWS = 256
_STABILITY = ("importance_sd", "worst_rank", "same_sign")
_RESERVED = ("importance", "contribution", "column", "number", "members", *_STABILITY)


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `explain` returns. Each table starts with the most important row.

    Attributes:
        features: A row for each feature, by name: its `importance`, its signed effect on each
            class or target, any measures of stability, and the `column` of X that it is.
        nodes: The same for each node, with its `number`, and its `members` by name.
        channels: The same for each channel or block, with its `number`, or None without any.
        outputs: The classes or targets, as the tables' columns name them.
        geometry: The model's geometry.
    """

    features: pd.DataFrame
    nodes: pd.DataFrame
    channels: pd.DataFrame | None
    outputs: list[Any]
    geometry: Geometry
    _subject: Subject
    _rows: Rows
    _parts: dict[str, Parts]

    @property
    def on_geometry(self) -> NDArray[np.float64]:
        """The importance at each feature of the geometry, in its own order."""
        return self.placed("importance")

    def placed(self, column: Any = None) -> NDArray[np.float64]:
        """Returns a column of `features`, or else the mean row, in the geometry's order."""
        if column is None:
            values = measure(self._rows).mean
        else:
            values = self.features[column].to_numpy(float)[self.features["column"].argsort()]
        places = self._subject.layout.members(None).to_scipy()
        values = places.T @ values / places.sum(axis=0)
        order = None if self.geometry.is_lattice else self.geometry.ordered()[0]
        return order.to_scipy() @ values if order else values

    @cached_property
    def activations(self) -> pd.DataFrame:
        """The mean of each node's standardised members, by predicted class or by low and high."""
        found, (names, members) = self._subject.predict(self._rows)[0], self._parts["node"]
        kinds: Any
        if found.classes is None:
            is_high = found.values > np.median(found.values)
            kinds = pd.Categorical.from_codes(is_high * 1, ["low predictions", "high predictions"])
        else:
            kinds = found.classes[found.values]
        scaled = standardized(Attribution(self._subject).fill(self._rows))
        means = pd.DataFrame(scaled @ members / np.maximum(members.sum(axis=0), 1))
        return means.groupby(kinds, observed=True).mean().T.set_axis(pd.Index(names, name="node"))

    def choose_output(self, output: Any = None) -> Any:
        """Checks `output`, or returns the second of two classes, the first target, or else None."""
        if output is None:
            sizes = [len(classes) for classes in self._subject.classes]
            return None if len(sizes) == 1 and sizes[0] > 2 else self.outputs[int(sizes[:1] == [2])]
        if (number := locate([str(output)], as_names(self.outputs))[0]) < 0:
            raise ValueError(f"`output` is {output!r}. Pass one of {preview(self.outputs)}.")
        return self.outputs[number]

    def contributions(self, X: Any, output: Any = None, *, by: str = "feature") -> pd.DataFrame:
        """Returns what each feature adds to each row's prediction, in logits or the target's units.

        A row's features sum to its score less the mean score of 32 of the rows that `explain` was
        given. A row takes as long as predicting about a hundred.

        Args:
            X: Raw rows. The result's index holds their ids, and the output that is explained.
            output: One of `outputs`. By default it is the second of two classes, each row's
                likeliest of more, or the first target.
            by: "feature", "node" or "channel".
        """
        check_choice("by", by, tuple(self._parts))
        output = self.choose_output(output)
        rows, attribution = self._subject.read(X), Attribution(self._subject, in_units=True)
        chosen = None if output is None else np.full(rows.shape[0], self.outputs.index(output))
        values, chosen = attribution.by_row(rows, self._rows, chosen)
        outputs = pd.Index(self.outputs, name="output")[chosen]
        index = pd.MultiIndex.from_arrays([row_ids(len(values), X), outputs])
        names, members = self._parts[by]
        return pd.DataFrame(values @ members, index, names)

    def to_csv(
        self, folder: str | os.PathLike[str], contributions: pd.DataFrame | None = None
    ) -> None:
        """Writes new files in `folder`: features.csv, nodes.csv, and any channels.csv.

        A result of `contributions` goes to contributions.csv.
        """
        nodes = self.nodes.assign(members=self.nodes["members"].map("; ".join))
        tables = {"features": self.features, "nodes": nodes, "channels": self.channels}
        write_tables(folder, {**tables, "contributions": contributions})

    def __repr__(self) -> str:
        return "\n\n".join(f"{title}\n{own.to_string()}" for title, own in self._leaders().items())

    def _repr_html_(self) -> str:
        return "".join(table.to_html() for table in self._leaders().values())

    def _leaders(self) -> dict[str, pd.DataFrame]:
        nodes = self.nodes.head(5)
        members = [", ".join(names[:4]) + ", ..." * (len(names) > 4) for names in nodes["members"]]
        tables = {"Features": self.features.head(10), "Nodes": nodes.assign(members=members)}
        if self.channels is not None:
            tables["Channels"] = self.channels.head(5)
        hidden = ["column", "number", *self.outputs[10:]]
        return {
            name: t.drop(columns=hidden, errors="ignore").round(3) for name, t in tables.items()
        }


def explain(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    comparison: Comparison | None = None,
    level: int | None = None,
    pairs: int | None = None,
) -> Explanation:
    """Returns how much each feature, node and channel matters, and in which direction.

    The difference between the outputs for two rows of `X` is shared out among the features, by
    the model's slope on the way from one row to the other (expected gradients; Erion and others,
    2021). Importance is the mean size of that share, in logits or in the target's standard
    deviations. An effect is positive if higher values raise that class or target. The share of a
    node or a channel is the sum of its members', so theirs can cancel.

    On `Groups`, a model gives every member of a small set a large share. There, a feature's effect
    is its correlation with the outcome, and the mean size of its share is its `contribution`.

    Args:
        model: A trained model from `build_model`, or a fitted estimator.
        X: At least two rows like those that it was fitted to.
        y: Their targets, which are the outcome on `Groups`. Without them the predictions are, so
            a feature with no effect can rank high by sharing a set with those that have one.
        comparison: From `compare` on the same `X`. Its folds' models are explained too, which
            adds `importance_sd`, `worst_rank`, and the share of the folds with the `same_sign`.
        level: The level of the geometry whose nodes are listed, from 0. By default it is the
            first, if nodes are sets of features, and otherwise the first with at most 64.
        pairs: How many pairs of rows to average for each output. By default they are as many as
            cost less than a fit, and at most 256. More give a smoother picture.
    """
    subject = Subject(model, "explain")
    rows, parts = subject.read(X), find_parts(subject, level)
    if rows.shape[0] < 2:
        raise ValueError("`explain` compares rows, and X has only one. Pass at least two.")
    outputs = named_outputs(subject)[0]
    pairs = pairs if pairs is None else check_count("pairs", pairs)
    y = None if y is None else subject.read_targets(y, rows.shape[0])
    folds = [] if comparison is None else _of_folds(comparison, rows, y, parts, outputs, pairs)
    outputs = [f"class {name}" if name in _RESERVED else name for name in outputs]
    tables = {}
    for kind, found in importances(subject, rows, y, parts, pairs).items():
        table = pd.DataFrame(
            found.effects.T, pd.Index(parts[kind].names, name=kind), pd.Index(outputs, dtype=object)
        )
        table.insert(0, "importance", found.sizes)
        extras = {} if found.contributions is None else {"contribution": found.contributions}
        if folds:
            extras.update(_stability(found, [fold[kind] for fold in folds], is_ranked(table)))
        extras["column" if kind == "feature" else "number"] = np.arange(len(table))
        table = table.assign(**extras)
        if kind == "node":
            table["members"] = [subject.names[own].tolist() for own in parts[kind].lists()]
        tables[kind] = table.iloc[np.lexsort((-found.sizes, ~is_ranked(table)))]
    kept = rows[sample_indices(rows.shape[0], _KEPT_ROWS)]
    features, nodes, channels = map(tables.get, ("feature", "node", "channel"))
    return Explanation(features, nodes, channels, outputs, subject.geometry, subject, kept, parts)


def _of_folds(
    comparison: Comparison,
    rows: Rows,
    y: NDArray | None,
    parts: dict[str, Parts],
    outputs: list[Any],
    pairs: int | None,
) -> list[dict[str, Importance]]:
    """Explains each fold's model on its own training rows, with the effects on these `outputs`."""
    if not isinstance(comparison, Comparison):
        raise TypeError(f"`comparison` is a {type(comparison).__name__}. Pass that of `compare`.")
    found = []
    for estimator, train in comparison.folds:
        subject = Subject(estimator, "explain")
        names = named_outputs(subject)[0]
        if train.max() >= rows.shape[0] or subject.names.tolist() != parts["feature"].names:
            raise ValueError(
                "The comparison was made on other rows or columns. Pass the same X to `compare`, "
                "`fit` and `explain`."
            )
        own = importances(subject, rows[train], None if y is None else y[train], parts, pairs)
        for kind, each in own.items():
            effects = pd.DataFrame(each.effects, names).reindex(outputs).to_numpy()
            own[kind] = each._replace(effects=effects)
        found.append(own)
    return found


def _stability(whole: Importance, folds: list[Importance], ranked: NDArray) -> dict[str, Any]:
    """The sign is that of the effect on the output which the set moves most."""
    sizes = np.array([fold.sizes for fold in folds])
    leading = np.nanargmax(np.abs(whole.effects), axis=0), np.arange(len(whole.sizes))
    products = np.array([fold.effects[leading] for fold in folds]) * whole.effects[leading]
    ranks = stats.rankdata(np.where(ranked, -sizes, np.inf), "max", axis=1)
    values = (
        pd.DataFrame(sizes).std(),
        ranks.max(axis=0),
        pd.DataFrame(np.heaviside(products, 0)).mean(),
    )
    return dict(zip(_STABILITY, map(np.asarray, values), strict=True))
