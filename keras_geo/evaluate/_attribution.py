"""Shares the difference between a model's scores for two rows out among the columns.

The method is expected gradients (Erion and others, 2021): the slope at a random point between
the rows, times their difference.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from keras_geo._backend import float32, input_gradients, traced
from keras_geo._data import Indices, Rows, as_dense, sample_indices
from keras_geo.evaluate._subject import Subject
from keras_geo.preprocessing import EAGER_BATCHES, Evaluator, batch_size

# Pairs of rows for each output, which follow the number of rows between these limits.
_USUAL_PAIRS, _MOST_PAIRS = 64, 256
# Over all outputs, pairs may compute this many activations: about a second's work. A fit computes
# each row's once or more, and a gradient costs 4 times that, so a pair per 5 rows is affordable.
_VALUES, _ROWS_PER_PAIR = 50_000_000, 5
_FEWEST_GRADIENTS, _MOST_GRADIENTS = 12, 2_048
_BACKGROUND_ROWS = 32


class Pairs(NamedTuple):
    """For each pair: its two rows, how far along the slope is taken, and of which output."""

    starts: Indices
    ends: Indices
    along: NDArray
    outputs: Indices


class Attribution:
    """A model as a function from filled-in rows to scores.

    A class's score is its logit less the mean of the others': for two classes, the log odds. A
    quantity's is in standard deviations, or with `in_units` in its own.

    Attributes:
        names: Those of the outputs, which are the classes or the targets.
        is_mirrored: Whether there are two outputs, each the other's negative.
    """

    def __init__(self, subject: Subject, *, in_units: bool = False) -> None:
        self._subject, model = subject, subject.model
        self._impute = {layer.name: layer for layer in model.layers}.get("impute")
        last = model.layers[-1 - isinstance(model.layers[-1], keras.layers.Reshape)]
        is_rescaled = last.name == "probabilities" or (last.name == "predictions" and not in_units)
        self._scores = last.input if is_rescaled else model.output
        self._function = keras.Function(
            self._impute.output if self._impute else model.input, self._scores
        )
        self.names, self._directions = named_outputs(subject)
        self.is_mirrored = [len(classes) for classes in subject.classes] == [2]

    def scores(self, rows: Rows) -> NDArray:
        """Returns `(rows, outputs)`."""
        return Evaluator(self._subject.model.input, [self._scores])(rows)[0] @ self._directions.T

    def fill(self, rows: Rows) -> NDArray:
        """Returns dense rows, with missing values filled in as the model does."""
        rows = as_dense(rows)
        if self._impute is None or not np.isnan(rows).any():
            return rows
        return Evaluator(self._impute.input, [self._impute.output])(rows)[0]

    def draw_pairs(self, rows: NDArray, total_rows: int, size: int | None) -> Pairs:
        """Pairs rows: `size` for each output, or as many as cost less than a fit of `total_rows`.

        Where that leaves each class few, a class is explained on pairs that end in it.
        """
        random, count = np.random.default_rng(0), rows.shape[0]
        outputs = np.arange(self.is_mirrored, len(self.names))
        tensors = keras.tree.flatten([operation.output for operation in self._function.operations])
        cost = sum(math.prod(tensor.shape[1:]) for tensor in tensors)
        affordable = max(_VALUES // cost, total_rows // _ROWS_PER_PAIR)
        total = int(np.clip(max(affordable, len(outputs)), _FEWEST_GRADIENTS, _MOST_GRADIENTS))
        usual = min(total // len(outputs), int(np.clip(count, _USUAL_PAIRS, _MOST_PAIRS)))
        is_shared = size is not None or usual >= _FEWEST_GRADIENTS
        size = (size or usual) if is_shared else total
        ends, chosen = np.resize(random.permutation(count), size), np.resize(outputs, size)
        if not is_shared and len(self._subject.classes) == 1:
            scores = self.scores(rows[ends[:count]])
            nearest = np.argsort(scores.max(axis=1, keepdims=True) - scores, 0, kind="stable")
            ends = ends[nearest[np.arange(size) // len(outputs) % len(scores), chosen]]
        starts = (ends + random.integers(1, count, size)) % count
        along = (random.permutation(size) + 0.5) / size
        if not is_shared:
            return Pairs(starts, ends, along, chosen)
        starts, ends, along = (np.tile(part, len(outputs)) for part in (starts, ends, along))
        return Pairs(starts, ends, along, outputs.repeat(size))

    def shares(
        self, first: NDArray, second: NDArray, pairs: Pairs
    ) -> Iterator[tuple[slice, NDArray, NDArray]]:
        """Yields a slice of the pairs of filled-in rows at a time, with its steps and shares."""
        size, shape = batch_size(self._function), self._function.inputs[0].shape[1:]
        width, output_shape = math.prod(shape), self._scores.shape[1:]

        def slopes(joined: Any) -> Any:
            x = keras.ops.reshape(joined[:, :width], (-1, *shape))
            directions = keras.ops.reshape(joined[:, width:], (-1, *output_shape))
            return input_gradients(self._function, x, directions)

        slopes_at: Any = slopes
        if len(pairs.ends) > EAGER_BATCHES * size:
            slopes_at = traced(slopes, (None, width + self._directions.shape[1]))
        for batch in gen_batches(len(pairs.ends), size):
            start = first[pairs.starts[batch]]
            step = second[pairs.ends[batch]] - start
            parts = [
                start + pairs.along[batch, None] * step,
                self._directions[pairs.outputs[batch]],
            ]
            with float32():
                found = slopes_at(keras.ops.convert_to_tensor(np.hstack(parts, dtype=np.float32)))
            yield batch, step, np.nan_to_num(np.reshape(found, step.shape) * step)

    def by_row(self, rows: Rows, background: Rows, outputs: Indices | None) -> tuple[Any, Indices]:
        """Returns `(rows, columns)` that sum to each row's score less the background's mean.

        Also returns the outputs, which by default are each row's highest.
        """
        background = self.fill(background[sample_indices(background.shape[0], _BACKGROUND_ROWS)])
        rows = self.fill(rows)
        count, size = rows.shape[0], background.shape[0]
        scores = self.scores(rows)
        outputs = scores.argmax(axis=1) if outputs is None else outputs
        gaps = (scores - self.scores(background).mean(axis=0))[np.arange(count), outputs]
        draws = size * math.ceil(_BACKGROUND_ROWS / size)
        along = (np.random.default_rng(0).permutation(draws) + 0.5) / draws
        ends = np.arange(count).repeat(draws)
        pairs = Pairs(np.arange(len(ends)) % size, ends, np.tile(along, count), outputs[ends])
        found = np.zeros(rows.shape)
        for batch, _, shares in self.shares(background, rows, pairs):
            for row in np.unique(ends[batch]):
                found[row] += shares[ends[batch] == row].sum(axis=0) / draws
        # Sampling leaves a remainder, which goes to the columns by the size of their shares.
        sizes = np.abs(found) / (np.abs(found).sum(axis=1, keepdims=True) + 1e-300)
        return found + sizes * (gaps - found.sum(axis=1))[:, None], outputs


def named_outputs(subject: Subject) -> tuple[list[Any], NDArray[np.float32]]:
    """Returns each output's name, and the combination of the model's flat scores that it is."""
    count = len(subject.classes) or math.prod(subject.model.output_shape[1:])
    if not subject.classes:
        return [f"target {number}" for number in range(count)], np.eye(count, dtype=np.float32)
    names, directions = [], []
    for target, classes in enumerate(subject.classes):
        for number, name in enumerate(classes.tolist()):
            direction = np.zeros((count, subject.model.output_shape[-1]), np.float32)
            direction[target, : len(classes)] = -1 / (len(classes) - 1)
            direction[target, number] = 1
            directions.append(direction.ravel())
            names.append(name if count == 1 else f"target {target}: {name}")
    return names, np.array(directions)
