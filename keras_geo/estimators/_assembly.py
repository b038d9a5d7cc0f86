"""Searches for paths, fits their heads to all the rows, and blends them into one Keras model."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple

import keras
import numpy as np
import pandas as pd
from scipy import sparse

from keras_geo._data import Indices, RowPlan, Rows, blocks, measure, with_unlabeled
from keras_geo.estimators._conformal import HeldOut, nested_errors
from keras_geo.estimators._search import Options, Search
from keras_geo.estimators.paths import run_families
from keras_geo.geometry import Geometry
from keras_geo.layers.description import Described
from keras_geo.linear import Path, Targets, blend, steerable
from keras_geo.networks import Task, TrainingData
from keras_geo.preprocessing import Evaluator, Scaling, dense, filled_columns
from keras_geo.ridge import Head, Matrix, StreamedRidge, TrainingSet

Tensor = Any

# In further training, a step of Adam at its usual rate moves an output by a few per cent of the
# held-out error at most.
_REACH = 30


class Ensemble(NamedTuple):
    """What a fit gives."""

    model: keras.Model
    nodes: keras.Model
    """From the input to the derived features, as `(batch, nodes, channels)`."""
    paths: pd.DataFrame
    held_out: HeldOut | None = None


def fit_ensemble(
    geometry: Geometry,
    data: TrainingData,
    targets: Targets,
    options: Options,
    random: np.random.Generator,
) -> Ensemble:
    """Chooses paths on the plan's sample, and fits their heads to all its rows."""
    X, layout, plan = data.table.rows, data.layout, data.plan
    assert plan is not None
    inputs = keras.Input(layout.shape, dtype="float32", name="features")
    x = Described(geometry, data.table.names)(inputs)
    columns = filled_columns(x, with_unlabeled(X[plan.sample], data.unlabeled), layout)
    training = targets.training_set(plan)
    if not training.splits:
        warnings.warn(
            "No row could be held out with its class left in training, so the paths are not "
            "compared and probabilities are not calibrated. Give each class two rows or groups.",
            stacklevel=3,
        )
    search = Search(columns, training, layout, options, random, targets.zero)
    run_families(search)
    nodes = min((p for p in search.paths if p.nodes), key=lambda path: path.tuned.loss).nodes
    paths = [p for p in search.paths if options.paths != ("plain" if p.geometric else "geometric")]
    tried, held = math.ceil(sum(1 / (1 + path.doubt) for path in paths)), plan.sample
    shares = blend([path.tuned.held_out for path in paths], training, [p.doubt for p in paths])
    if len(plan.sample) < len(plan.rows):
        # The first path is plain ridge, whose worth a sample of very sparse rows may not show.
        kept = [
            path for path, share in zip(paths, shares, strict=True) if share or path is paths[0]
        ]
        paths = [_refit(path, inputs, X, targets, plan, options) for path in kept]
        held = plan.whole_split[0][1] if plan.whole_split else plan.rows
        splits = [(held[:0], np.arange(len(held))) for _ in plan.whole_split]
        training = TrainingSet(targets.scores(held), plan.weights[held], splits)
        shares = blend([path.tuned.held_out for path in paths], training)

    held_out = sum(share * path.tuned.held_out for path, share in zip(paths, shares, strict=True))
    gains, offsets = targets.calibrate(np.asarray(held_out), training, tried)
    reach = _REACH * targets.typical_error(np.asarray(held_out), training)
    # The paths are numbered as `_describe` lists them.
    order = np.lexsort((np.array([path.tuned.loss for path in paths]), -shares))
    outputs = [
        _output(paths[index], (gains, offsets, reach), shares[index], f"path_{number}")
        for number, index in enumerate(order[: np.count_nonzero(shares)], 1)
    ]
    scores, doubts = [path.tuned.held_out for path in paths], [path.doubt for path in paths]
    errors = nested_errors(scores, training, targets, tried, doubts)
    task = Task(targets.classes, targets.values.shape[1], (), targets.statistics)
    assert nodes is not None
    return Ensemble(
        keras.Model(inputs, task.finish(outputs), name="keras_geo"),
        keras.Model(inputs, nodes.tensor, name=nodes.name),
        _describe(paths, shares, training),
        HeldOut(held[training.held], errors),
    )


def _refit(
    path: Path, inputs: Tensor, X: Rows, targets: Targets, plan: RowPlan, options: Options
) -> Path:
    """Tunes a path's head again, and fits it, on all the rows."""
    options.progress(f"all rows: {path.name}")
    scaling, evaluate = path.scaling, Evaluator(inputs, [path.scaling.source])

    def source(rows: Indices) -> Rows:
        return evaluate(X[rows], keep_sparse=True)[0]

    if scaling.bounded:
        # A column may vary only outside the sample.
        step = max(len(plan.sample) // 4, next(blocks(X)).stop)
        statistics = measure(
            source(plan.rows[k : k + step]) for k in range(0, len(plan.rows), step)
        )
        scaling = Scaling.of(scaling.source, statistics, scaling.kind)

    def features(rows: Indices) -> Rows:
        return scaling.table(source(rows), centre=centre)

    def training(rows: Indices) -> TrainingSet:
        return TrainingSet(targets.scores(rows), plan.weights[rows], [], path.zero)

    centre = not sparse.issparse(X)
    [(train, held)] = plan.whole_split or [(plan.rows, plan.rows[:0])]
    parts = (train, held, np.setdiff1d(plan.rows, np.append(train, held)))
    ridge = StreamedRidge(features, len(scaling.mean), training, parts, path.screening)
    # The same prior on the weights is a smaller share of more rows' variance.
    tuned = path.tuned._replace(penalty=path.tuned.penalty * len(plan.sample) / len(plan.rows))
    tuned = ridge.tune(tuned.penalty) if held.size else tuned
    return path._replace(
        scaling=scaling, tuned=tuned, head=scaling.head(ridge.solve(tuned.penalty), centre)
    )


def _output(path: Path, scales: tuple[Matrix, Matrix, float], share: float, name: str) -> Tensor:
    """Returns the path's share of the output. `scales` are the gains, offsets and reach of all."""
    gains, offsets, reach = share * scales[0], share * scales[1], share * scales[2]
    x, head = path.scaling.tensor, path.head
    if path.zero is not None:
        x = dense(*head, activation="relu")(x)
        x, head = keras.layers.Multiply()([x, x]), Head(np.ones((1, 1)), np.array([path.zero]))
    return steerable(x, Head(head.kernel * gains, head.bias * gains + offsets), reach, name)


def _describe(paths: list[Path], shares: Matrix, training: TrainingSet) -> pd.DataFrame:
    """Lists the paths from the largest share. A loss of 1 is that of guessing the mean."""
    guess = (
        training.loss(np.average(training.scores, 0, training.weights)) if training.splits else 0
    )
    unit = guess or math.nan
    table = pd.DataFrame(
        {
            "path": [f"ridge on {path.name}" for path in paths],
            "share": shares,
            "geometric": [path.geometric for path in paths],
            "loss": [path.tuned.loss / unit for path in paths],
            "penalty": [path.tuned.penalty for path in paths],
            "curve": [[[p, loss / unit] for p, loss in path.tuned.curve.items()] for path in paths],
        }
    )
    return table.sort_values(["share", "loss"], ascending=[False, True], ignore_index=True)
