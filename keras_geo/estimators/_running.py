"""Runs a fitted model on rows, through a graph that is traced once and kept."""

import weakref
from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from keras_geo._backend import float32, traced
from keras_geo._data import Rows, as_dense
from keras_geo.estimators._familiarity import Familiarity
from keras_geo.preprocessing import EAGER_BATCHES, batch_size, widest

# A batch is padded to a power of two, and to this many values, which are worth a call. So JAX
# compiles few shapes, and in a small model a row's rounding does not depend on the other rows.
_FEWEST_VALUES = 100_000
# NumPy's passes over a block of this many values stay in the processor's cache.
_BLOCK_VALUES = 50_000


class Answers(NamedTuple):
    """A model's outputs, and each row's unfamiliarity if that can be told."""

    outputs: NDArray[np.float32]
    unfamiliarity: NDArray[np.float64] | None


class _Runner:
    """A model as a function. It must not refer to the model, which it would keep alive."""

    def __init__(self, model: keras.Model, *, with_filled: bool) -> None:
        function = filling(model) if with_filled else keras.Function(model.input, [model.output])
        self.size, self.with_filled = batch_size(function), with_filled
        self._fewest = min(max(_FEWEST_VALUES // widest(function) // 2, 1), self.size)
        self._function, self._shape = function, model.input_shape[1:]
        self._variables = [(variable, variable.value) for variable in model.variables]
        self._graph: Callable | None = None

    @property
    def is_current(self) -> bool:
        """On JAX a graph holds the weights' values, which further training replaces."""
        return all(variable.value is value for variable, value in self._variables)

    def trace(self) -> None:
        self._graph = self._graph or traced(self._function, (None, *self._shape))

    def __call__(self, rows: NDArray) -> list[NDArray]:
        size = 1 << (max(len(rows), self._fewest) - 1).bit_length()
        padded = rows.take(range(size), axis=0, mode="clip").reshape(size, *self._shape)
        results = (self._graph or self._function)(keras.ops.convert_to_tensor(padded))
        return [np.asarray(result)[: len(rows)] for result in results]


# A graph cannot be pickled, so it is kept beside its model, for as long as that lives.
_RUNNERS: weakref.WeakKeyDictionary[keras.Model, _Runner] = weakref.WeakKeyDictionary()


def filling(model: keras.Model) -> keras.Function:
    """Returns a function that gives an estimator's outputs, and its flat rows with gaps filled."""
    return keras.Function(model.input, [model.output, model.get_layer("impute").output])


def run(model: keras.Model, rows: Rows, familiarity: Familiarity | None = None) -> Answers:
    """Answers for flat rows, of which only a block is dense at a time."""
    outputs, scores, with_filled = [], [], familiarity is not None
    with float32():
        runner = kept = _RUNNERS.get(model)
        if runner is None or runner.with_filled != with_filled or not runner.is_current:
            runner = _RUNNERS[model] = _Runner(model, with_filled=with_filled)
        # One small job is done before a trace would be. JAX rounds eager code differently.
        is_long = rows.shape[0] > EAGER_BATCHES * runner.size
        if kept is not None or is_long or keras.backend.backend() == "jax":
            runner.trace()
        for batch in gen_batches(rows.shape[0], runner.size):
            raw = as_dense(rows[batch])
            output, *filled = runner(raw)
            outputs.append(output)
            if familiarity is not None:
                blocks = gen_batches(len(raw), max(_BLOCK_VALUES // rows.shape[1], 1))
                scores += [familiarity.score(filled[0][block], raw[block]) for block in blocks]
    return Answers(np.concatenate(outputs), np.concatenate(scores, dtype=float) if scores else None)
