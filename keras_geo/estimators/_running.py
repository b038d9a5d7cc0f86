"""Runs a fitted model on rows, through a graph that is traced once and kept."""

import weakref
from collections.abc import Iterator
from typing import NamedTuple

import keras
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from keras_geo._backend import float32, traced
from keras_geo._data import Rows, as_dense
from keras_geo.estimators._familiarity import Familiarity
from keras_geo.preprocessing import batch_size, widest

# Every batch is padded to one size, so that a row's rounding does not depend on the other rows.
# One row then costs a whole batch. So that is an eighth of the size that is fastest on many rows,
# or more if it takes more to hold this many values, which are worth a call.
_SHRINK, _FEWEST_VALUES = 8, 100_000
# NumPy's passes over a block of this many values stay in the processor's cache.
_BLOCK_VALUES = 50_000


class Answers(NamedTuple):
    """A model's outputs, and each row's unfamiliarity if that can be told."""

    outputs: NDArray[np.float32]
    unfamiliarity: NDArray[np.float64] | None


class _Graph:
    """A model as a traced function. It must not refer to the model, which it would keep alive."""

    def __init__(self, model: keras.Model, *, with_filled: bool) -> None:
        function = filling(model) if with_filled else keras.Function(model.input, [model.output])
        fastest, worthwhile = batch_size(function), _FEWEST_VALUES // widest(function)
        self.size = min(max(fastest // _SHRINK, 1 << worthwhile.bit_length() >> 1, 1), fastest)
        self.with_filled, self._shape = with_filled, (self.size, *model.input_shape[1:])
        self._variables = [(variable, variable.value) for variable in model.variables]
        self._call = traced(function, self._shape)

    @property
    def is_current(self) -> bool:
        """On JAX a graph holds the weights' values, which further training replaces."""
        return all(variable.value is value for variable, value in self._variables)

    def batches(self, rows: NDArray) -> Iterator[list[NDArray]]:
        for start in range(0, len(rows), self.size):
            batch = rows[start : start + self.size]
            padded = batch.take(range(self.size), axis=0, mode="clip").reshape(self._shape)
            results = self._call(keras.ops.convert_to_tensor(padded))
            yield [np.asarray(result)[: len(batch)] for result in results]


# A graph cannot be pickled, so it is kept beside its model, for as long as that lives.
_GRAPHS: weakref.WeakKeyDictionary[keras.Model, _Graph] = weakref.WeakKeyDictionary()


def filling(model: keras.Model) -> keras.Function:
    """Returns a function that gives an estimator's outputs, and its flat rows with gaps filled."""
    return keras.Function(model.input, [model.output, model.get_layer("impute").output])


def run(model: keras.Model, rows: Rows, familiarity: Familiarity | None = None) -> Answers:
    """Answers for flat rows, of which only a block is dense at a time."""
    outputs, scores, with_filled = [], [], familiarity is not None
    with float32():
        graph = _GRAPHS.get(model)
        if graph is None or graph.with_filled != with_filled or not graph.is_current:
            graph = _GRAPHS[model] = _Graph(model, with_filled=with_filled)
        size = graph.size * max(1, _BLOCK_VALUES // rows.shape[1] // graph.size)
        for block in gen_batches(rows.shape[0], size):
            raw = as_dense(rows[block])
            found = [np.concatenate(parts) for parts in zip(*graph.batches(raw), strict=True)]
            outputs.append(found[0])
            if familiarity is not None:
                scores.append(familiarity.score(found[1], raw))
    return Answers(np.concatenate(outputs), np.concatenate(scores, dtype=float) if scores else None)
