"""Puts NumPy tables into a computation, with two shortcuts where Keras runs on TensorFlow."""

import contextlib
from typing import Any

import keras
from numpy.typing import NDArray

_LARGE = 250_000


def constant(table: NDArray) -> Any:
    """Returns a table as a tensor.

    TensorFlow copies a graph's own constants some twenty times as it traces and compiles, so a
    large table is made outside the graph, which then only refers to it. An export still holds it.
    """
    if table.size < _LARGE or keras.backend.backend() != "tensorflow":
        return keras.ops.convert_to_tensor(table, table.dtype.name)
    import tensorflow as tf
    from tensorflow.python.saved_model.save_context import in_save_context

    # Saving traces custom gradients, and refuses any outside tensor that only they refer to.
    with contextlib.nullcontext() if in_save_context() else tf.init_scope():
        return tf.constant(table)


def gather(x: Any, table: NDArray, axis: int = 0, turn: Any = None) -> Any:
    """Keras's `take`, which on TensorFlow looks for negative indices and traces slowly.

    It waits for `turn`, a zero from `zero_after`.
    """
    indices = constant(table) if turn is None else constant(table) + turn
    if keras.backend.backend() != "tensorflow":
        return keras.ops.take(x, indices, axis=axis)
    import tensorflow as tf

    return tf.gather(x, indices, axis=axis)
