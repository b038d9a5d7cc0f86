"""Which features and nodes a network or a fitted estimator relies on."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._backend import input_gradients, traced
from keras_geo._data import as_dense, measure, sample_rows
from keras_geo.evaluate._subject import Subject
from keras_geo.geometry import Geometry, Layout, first_region
from keras_geo.preprocessing import EAGER_BATCHES, Evaluator, batch_size

_PAIRS = 256
_GRADIENTS = 1_024
"""Pairs times outputs, at most, unless that leaves under 64 pairs."""
_MAX_REGIONS = 64


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `explain` returns. Each table starts with the most important row.

    Attributes:
        features: A row for each feature, by name: its `importance`, then one column for each
            class or target, then the `column` of X that it is.
        nodes: The same for each node, with its `number`, and its `members` by name.
        activations: The mean of each node's standardised members, in the rows of each predicted
            class, or in those with low and high predictions.
        geometry: The model's geometry.
        on_geometry: The importance at each feature of the geometry, in its own order.
    """

    features: pd.DataFrame
    nodes: pd.DataFrame
    activations: pd.DataFrame
    geometry: Geometry
    on_geometry: NDArray[np.float64]

    def __repr__(self) -> str:
        features, nodes = self._leaders()
        return f"Features\n{features.to_string()}\n\nNodes\n{nodes.to_string()}"

    def _repr_html_(self) -> str:
        return "".join(table.to_html() for table in self._leaders())

    def _leaders(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        nodes = self.nodes.head(5).drop(columns="number").round(3)
        members = [", ".join(names[:4]) + ", ..." * (len(names) > 4) for names in nodes["members"]]
        return self.features.head(10).drop(columns="column").round(3), nodes.assign(members=members)


def explain(model: Any, X: Any) -> Explanation:
    """Returns the importance of each feature and each node, for each class or target.

    The difference between the outputs for two rows of `X` is shared out among the features, by
    the model's slope on the way from one row to the other (expected gradients; Erion and others,
    2021). Importance is the mean size of that share, in logits or in the target's standard
    deviations. A node's share is the sum of its members', so theirs can cancel.

    The nodes are the geometry's own if they are sets of features, and otherwise those of its
    first level with at most 64.

    Args:
        model: A trained model from `build_model`, or a fitted estimator.
        X: At least two rows like those that it was fitted to. Up to 256 are used.
    """
    subject = Subject(model, "explain")
    rows = subject.read(X)
    if rows.shape[0] < 2:
        raise ValueError("`explain` compares rows, and X has only one. Pass at least two.")
    model, geometry, layout, names = subject.model, subject.geometry, subject.layout, subject.names
    members, node_names = _nodes(layout)
    outputs, directions = _outputs(subject)

    by_feature, by_node = _mean_shares(model, rows, directions, members)
    features = _table(by_feature, outputs, pd.Index(names, name="feature"))
    features.insert(len(features.columns), "column", np.arange(len(names)))
    nodes = _table(by_node, outputs, pd.Index(node_names, name="node"))
    lists = [names[own].tolist() for own in np.split(members.indices, members.indptr[1:-1])]
    nodes = nodes.assign(number=np.arange(len(nodes)), members=lists)
    activations = _activations(subject, rows, members).set_axis(nodes.index)
    places = layout.members(None).to_scipy()
    on_geometry = places.T @ by_feature.mean(axis=0) / places.sum(axis=0)
    if not geometry.is_lattice and (order := geometry.ordered()[0]):
        on_geometry = order.to_scipy() @ on_geometry
    return Explanation(_ranked(features), _ranked(nodes), activations, geometry, on_geometry)


def _mean_shares(
    model: keras.Model, rows: Any, directions: NDArray, members: sparse.csc_array
) -> tuple[NDArray, NDArray]:
    """Returns the mean size of each output's shares, by feature and by node."""
    # Filling in missing values comes first, and the scores before the softmax or the units.
    impute = {layer.name: layer for layer in model.layers}.get("impute")
    last, fill = model.layers[-1], impute or (lambda x: x)
    scores = last.input if last.name in ("probabilities", "predictions") else model.output
    function = keras.Function(impute.output if impute else model.input, scores)
    shape = function.inputs[0].shape[1:]
    random, count = np.random.default_rng(0), rows.shape[0]
    pairs = int(np.clip(min(_GRADIENTS // len(directions), count), 64, _PAIRS))
    ends = np.resize(random.permutation(count), pairs)
    starts = (ends + random.integers(1, count, pairs)) % count
    along = random.permutation(pairs).astype(np.float32)[:, None] / pairs + 0.5 / pairs
    directions = directions.reshape(-1, *function.outputs[0].shape[1:])
    # Of two classes, each one's shares are the other's with the sign changed.
    needed = directions[:1] if len(directions) == 2 and not directions.sum(0).any() else directions
    by_feature, by_node = (np.zeros((len(needed), size)) for size in members.shape)
    size = batch_size(function)
    slopes_at: Any = partial(input_gradients, function, needed)
    if pairs > EAGER_BATCHES * size:
        slopes_at = traced(slopes_at, (None, *shape))
    for batch in (slice(first, first + size) for first in range(0, pairs, size)):
        start, end = (np.asarray(fill(as_dense(rows[own[batch]]))) for own in (starts, ends))
        between = (start + along[batch] * (end - start)).reshape(-1, *shape)
        slopes = np.asarray(slopes_at(keras.ops.convert_to_tensor(between)))
        for output, shares in enumerate(
            np.nan_to_num(slopes.reshape(-1, *end.shape) * (end - start))
        ):
            by_feature[output] += np.abs(shares).sum(axis=0)
            by_node[output] += np.abs(shares @ members).sum(axis=0)
    rows_of = np.arange(len(directions)) % len(needed)
    return by_feature[rows_of] / pairs, by_node[rows_of] / pairs


def _activations(subject: Subject, rows: Any, members: sparse.csc_array) -> pd.DataFrame:
    sample = sample_rows(rows, 0, fewest=_PAIRS)
    statistics = measure(sample)
    scaled = np.nan_to_num((sample - statistics.mean) / statistics.scale)
    [outputs] = Evaluator(subject.model.input, [subject.model.output])(sample)
    kinds: Any
    if subject.classes:
        kinds = subject.classes[0][outputs[:, : len(subject.classes[0])].argmax(axis=1)]
    else:
        is_high = outputs[:, 0] > np.median(outputs[:, 0])
        kinds = pd.Categorical.from_codes(is_high * 1, ["low predictions", "high predictions"])
    means = pd.DataFrame(scaled @ members / np.maximum(members.sum(axis=0), 1))
    return means.groupby(kinds, observed=True).mean().T


def _outputs(subject: Subject) -> tuple[list[Any], NDArray[np.float32]]:
    """Returns each output's name, and the combination of the model's scores that it is."""
    count = len(subject.classes) or math.prod(subject.model.output_shape[1:])
    if not subject.classes:
        return [f"target {number}" for number in range(count)], np.eye(count, dtype=np.float32)
    names, directions = [], []
    for target, classes in enumerate(subject.classes):
        for number, name in enumerate(classes.tolist()):
            direction = np.zeros((count, subject.model.output_shape[-1]), np.float32)
            direction[target, : len(classes)] = np.eye(len(classes))[number] - 1 / len(classes)
            directions.append(direction)
            names.append(name if count == 1 else f"target {target}: {name}")
    return [
        f"class {n}" if n in ("importance", "column", "number", "members") else n for n in names
    ], np.array(directions)


def _nodes(layout: Layout) -> tuple[sparse.csc_array, list[str]]:
    """Returns the `(columns, nodes)` matrix of members, and the nodes' names."""
    geometry = layout.geometry
    level, region = first_region(geometry, math.inf if geometry.membership else _MAX_REGIONS)
    names = getattr(geometry, "node_names", None)
    names = names or [f"level{level}_node{node}" for node in range(region.shape[1])]
    return sparse.csc_array(layout.members(region).to_scipy() > 0, dtype=np.float32), list(names)


def _table(values: NDArray, outputs: list[Any], index: pd.Index) -> pd.DataFrame:
    table = pd.DataFrame(values.T, index, pd.Index(outputs, dtype=object))
    table.insert(0, "importance", values.mean(axis=0))
    return table


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("importance", ascending=False, kind="stable")
