"""Blends the paths that a search found into one Keras model."""

from __future__ import annotations

import math
import warnings
from typing import NamedTuple

import keras
import numpy as np
import pandas as pd
from scipy import linalg, optimize

from keras_geo.ensemble._features import Features, Table, Tensor, dense, fill_missing, run_layers
from keras_geo.ensemble._layout import Layout
from keras_geo.ensemble._ridge import Head, Ridge
from keras_geo.ensemble._search import Options, Path, Search
from keras_geo.ensemble._targets import Matrix, Rows, Sample, Targets
from keras_geo.models._scaling import Impute

_SHRINKAGE = 1.0
_LEAST_SHARE = 0.03


class Ensemble(NamedTuple):
    """What a fit gives."""

    model: keras.Model
    nodes: keras.Model
    """From the input to the derived features, as `(batch, nodes, channels)`."""
    paths: pd.DataFrame


def fit_ensemble(
    X: Table,
    targets: Targets,
    weights: Matrix,
    chunks: list[Rows],
    splits: list[tuple[Rows, Rows]],
    layout: Layout,
    options: Options,
    random: np.random.Generator,
) -> Ensemble:
    """Chooses paths on the first chunk of rows, and fits their heads to every chunk.

    Args:
        X: The flat rows.
        targets: What to predict for each.
        weights: How much each counts.
        chunks: The rows that take part, in sets that are small enough to solve at once.
        splits: Training and held-out places in the first chunk.
        layout: How the columns sit on the geometry.
        options: What to try.
        random: Draws the fixed layers.
    """
    first = chunks[0]
    rows = X[first]
    inputs = keras.Input(layout.shape, name="features")
    flat = keras.layers.Flatten("channels_last", name="columns")(inputs)
    rows, means = fill_missing(rows.astype(np.float32))
    columns = Features(Impute(means, name="impute")(flat), rows)
    held = [(train, targets.learnable(first[train], first[rest])) for train, rest in splits]
    splits = [(train, np.flatnonzero(np.isin(first, rest))) for train, rest in held if rest.size]
    if not splits:
        warnings.warn(
            "No row could be held out with its class left in training, so the paths are not "
            "compared and probabilities are not calibrated. Give each class two rows or groups.",
            stacklevel=3,
        )
    sample = Sample(targets.scores(first), weights[first], splits)

    found = Search(sample, layout, options, random, targets.zero).run(columns)
    paths = [p for p in found if options.paths != ("plain" if p.geometric else "geometric")]
    shares = _blend(paths, sample)
    kept = [path for path, share in zip(paths, shares, strict=True) if share]
    held_out = sum(share * path.held_out for path, share in zip(paths, shares, strict=True))
    gains, offsets = targets.calibrate(np.asarray(held_out), sample)
    heads = [path.head for path in kept]
    if len(chunks) > 1:
        heads = _fit_to_chunks(inputs, kept, X, targets, weights, chunks, options)
    outputs = [
        _output(path, head, share * gains, share * offsets, f"path_{number}")
        for number, (path, head, share) in enumerate(
            zip(kept, heads, shares[shares > 0], strict=True), 1
        )
    ]
    model = keras.Model(inputs, targets.task.finish(outputs), name="keras_geo")
    nodes = min((path for path in found if path.nodes), key=lambda path: path.loss).nodes
    assert nodes is not None
    return Ensemble(
        model, keras.Model(inputs, nodes.tensor, name=nodes.name), _describe(paths, shares, sample)
    )


def _output(path: Path, head: Head, gains: Matrix, offsets: Matrix, name: str) -> Tensor:
    """Returns the path's scores, times `gains` and plus `offsets`."""
    x = path.scaling.tensor
    if path.zero is not None:
        x = dense(*head, activation="relu")(x)
        x, head = keras.layers.Multiply()([x, x]), Head(np.ones((1, 1)), np.array([path.zero]))
    return dense(head.kernel * gains, head.bias * gains + offsets, name=name)(x)


def _blend(paths: list[Path], sample: Sample) -> Matrix:
    """Returns shares that sum to 1 and give the least held-out loss, pulled towards equal ones."""
    if not sample.splits:
        return np.full(len(paths), 1 / len(paths))
    errors = np.array([sample.errors(path.held_out).ravel() for path in paths])
    products = errors @ errors.T
    products /= max(products.diagonal().min(), 1e-12 * products.max(), 1e-100)
    products += np.eye(len(paths)) * _SHRINKAGE / math.sqrt(len(sample.held))
    lower = linalg.cholesky(products, lower=True)
    ones = linalg.solve_triangular(lower, np.ones(len(paths)), lower=True)
    shares = optimize.nnls(lower.T, ones)[0]
    shares[shares < min(_LEAST_SHARE * shares.sum(), shares.max() / 2)] = 0
    return shares / shares.sum()


def _fit_to_chunks(
    inputs: Tensor,
    paths: list[Path],
    X: Table,
    targets: Targets,
    weights: Matrix,
    chunks: list[Rows],
    options: Options,
) -> list[Head]:
    """Averages the heads of the chunks (Zhang, Duchi and Wainwright, 2013), in flat memory."""
    kernels = [np.zeros(path.head.kernel.shape) for path in paths]
    biases = [np.zeros(path.head.bias.shape) for path in paths]
    total = sum(weights[rows].sum() for rows in chunks)
    for number, rows in enumerate(chunks, 1):
        options.progress(f"rows, part {number} of {len(chunks)}")
        values, scores = X[rows], targets.scores(rows)
        for path, kernel, bias in zip(paths, kernels, biases, strict=True):
            sample = Sample(scores, weights[rows], [], path.zero)
            found = run_layers(inputs, [path.scaling.source], values, keep_sparse=True)[0]
            table = path.scaling.table(found)
            # The average has less variance than one head, so it needs less of a penalty.
            head = Ridge(table, sample).solve(path.penalty / math.sqrt(len(chunks)), path.screening)
            head = path.scaling.head(head, table)
            kernel += head.kernel * (sample.weights.sum() / total)
            bias += head.bias * (sample.weights.sum() / total)
    return [Head(*pair) for pair in zip(kernels, biases, strict=True)]


def _describe(paths: list[Path], shares: Matrix, sample: Sample) -> pd.DataFrame:
    """Lists the paths from the largest share. A loss of 1 is that of guessing the mean."""
    guess = sample.loss(np.average(sample.scores, 0, sample.weights)) if sample.splits else 0.0
    unit = guess or math.nan
    table = pd.DataFrame(
        {
            "path": [path.name for path in paths],
            "share": shares,
            "geometric": [path.geometric for path in paths],
            "loss": [path.loss / unit for path in paths],
            "penalty": [path.penalty for path in paths],
            "curve": [[[p, loss / unit] for p, loss in path.curve.items()] for path in paths],
        }
    )
    return table.sort_values(["share", "loss"], ascending=[False, True], ignore_index=True)
