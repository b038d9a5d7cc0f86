"""How much each set of columns matters to each of a model's outputs, and in which direction."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._data import Rows, measure, read_quantities, sample_indices
from keras_geo.evaluate._attribution import Attribution
from keras_geo.evaluate._parts import Parts
from keras_geo.evaluate._score import read_labels
from keras_geo.evaluate._subject import Subject
from keras_geo.geometry import Groups, summands
from keras_geo.preprocessing import Evaluator

_SAMPLED_VALUES, _FEWEST_ROWS, _MOST_ROWS = 10_000_000, 256, 2_000


class Importance(NamedTuple):
    """A number for each set, and a signed one for each output and set."""

    sizes: NDArray
    effects: NDArray
    contributions: NDArray | None = None
    """The mean sizes of the shares, where `sizes` are correlations."""


def importances(
    subject: Subject, rows: Rows, y: NDArray | None, parts: dict[str, Parts], size: int | None
) -> dict[str, Importance]:
    """An effect is the mean share in the direction in which the set's standardised mean rises."""
    most = int(np.clip(_SAMPLED_VALUES // rows.shape[1], _FEWEST_ROWS, _MOST_ROWS))
    attribution, chosen = Attribution(subject), sample_indices(rows.shape[0], most)
    sample = attribution.fill(rows[chosen])
    pairs = attribution.draw_pairs(sample, rows.shape[0], size)
    scale = measure(sample).scale.astype(np.float32)
    count = len(attribution.names)
    sums = {kind: np.zeros((2, count, len(own.names))) for kind, own in parts.items()}
    for batch, steps, shares in attribution.shares(sample, sample, pairs):
        outputs, inverse = np.unique(pairs.outputs[batch], return_inverse=True)
        by_output = sparse.csr_array(np.eye(len(outputs), dtype=np.float32)[inverse].T)
        for kind, (_, members) in parts.items():
            own, rises = shares @ members, np.sign(np.nan_to_num(steps / scale) @ members)
            sums[kind][:, outputs] += [by_output @ np.abs(own), by_output @ (own * rises)]
    drawn, found = np.bincount(pairs.outputs, minlength=count)[:, None], {}
    for kind, own in sums.items():
        sizes, effects = own / np.where(drawn, drawn, np.nan)
        if attribution.is_mirrored:
            effects[0] = -effects[1]
        found[kind] = Importance(np.nanmean(sizes, axis=0), effects)
    if any(isinstance(block, Groups) for block in summands(subject.geometry)):
        outcomes = _outcomes(subject, attribution, sample, None if y is None else y[chosen])
        effects = (
            standardized(outcomes).T @ standardized(_as_sets_read(subject, sample)) / len(sample)
        )
        found["feature"] = Importance(np.abs(effects).mean(axis=0), effects, found["feature"].sizes)
    return found


def _outcomes(
    subject: Subject, attribution: Attribution, rows: NDArray, y: NDArray | None
) -> NDArray:
    """Returns a column for each output: its measured or else predicted quantity, or 1 in its class.

    A model weights a set as a whole, so every member of a small set gets a large share, with an
    effect or without. A correlation with these asks the same of a column, listed or not.
    """
    if not subject.classes:
        return attribution.scores(rows) if y is None else read_quantities(y)
    if y is None:
        labels = [own.values for own in subject.predict(rows)]
    else:
        labels = [read_labels(*pair)[0] for pair in zip(y.T, subject.classes, strict=True)]
    pairs = zip(labels, subject.classes, strict=True)
    found = np.hstack([own[:, None] == np.arange(len(classes)) for own, classes in pairs])
    is_seen = found.any(axis=0) & ~found.all(axis=0)
    return found * 1.0 if is_seen.all() else np.where(is_seen, found, attribution.scores(rows))


def _as_sets_read(subject: Subject, rows: NDArray) -> NDArray:
    """Returns the columns after the model's preprocessing, such as log counts per million."""
    model = subject.model if subject.estimator is None else subject.estimator.node_model_
    places = subject.layout.members(None).to_scipy()
    for layer in model.layers if subject.layout.channels == 1 else ():
        if getattr(layer, "wiring", None) == subject.geometry.membership:
            [values] = Evaluator(model.input, [layer.input])(rows)
            if values.shape[1] == places.shape[1]:
                return values @ places.T
    return rows


def standardized(values: NDArray) -> NDArray:
    statistics = measure(values)
    return np.nan_to_num((values - statistics.mean) / statistics.scale)
