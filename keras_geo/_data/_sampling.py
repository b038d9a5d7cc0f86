"""Random samples of rows, which are the same each time."""

import math
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_geo._data._tables import Indices, Rows, as_dense

_DATASET_VALUES = 20_000_000
_FEWEST_ROWS = 64
# A dataset of unknown length may be endless.
_MOST_BATCHES = 100_000


def sample_indices(count: int, most: int) -> Indices:
    """Returns up to `most` of the numbers below `count`, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, int(most), replace=False))


def sample_rows(rows: Rows, values: int, *, fewest: int, most: float = math.inf) -> NDArray:
    """Returns a float32 copy of as many rows as hold about this many `values`."""
    count = int(np.clip(values // rows.shape[1], fewest, most))
    return as_dense(rows[sample_indices(rows.shape[0], count)])


def is_batched(data: Any) -> bool:
    """Whether this is a `tf.data.Dataset` or a `keras.utils.PyDataset`."""
    return hasattr(data, "element_spec") or hasattr(type(data), "num_batches")


def sample_batches(data: Any) -> tuple[NDArray, NDArray | None]:
    """Returns random rows of `X` and of any `y`, from one pass over batches of `X` or `(X, y)`."""
    random, limit = np.random.default_rng(0), 1.0
    parts: list[list[NDArray]] = []
    held = 0
    for batch in islice(_each(data), _MOST_BATCHES):
        arrays = [
            np.asarray(part) for part in (batch[:2] if isinstance(batch, tuple | list) else [batch])
        ]
        if arrays[0].ndim < 2 or any(a.shape[:1] != arrays[0].shape[:1] for a in arrays):
            raise ValueError(
                f"The dataset yields shapes {[array.shape for array in arrays]}. Batch it, so that "
                "it yields X or (X, y): arrays, with one row per sample."
            )
        # Reservoir sampling by random key: the rows with the lowest keys stay.
        keys = random.random(len(arrays[0]))
        parts.append([array[keys < limit] for array in (keys, *arrays)])
        held += len(parts[-1][0])
        wanted = max(_FEWEST_ROWS, _DATASET_VALUES // max(math.prod(arrays[0].shape[1:]), 1))
        if held > wanted:
            joined = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
            limit = float(np.quantile(joined[0], 0.75 * wanted / held))
            parts = [[array[joined[0] < limit] for array in joined]]
            held = len(parts[0][0])
    if not parts:
        raise ValueError("The dataset is empty. Pass one with at least one batch.")
    _, X, *y = (np.concatenate(pieces) for pieces in zip(*parts, strict=True))
    return X, y[0] if y else None


def _each(data: Any) -> Any:
    is_tensorflow = hasattr(data, "element_spec")
    if data.cardinality() == -1 if is_tensorflow else data.num_batches is None:
        raise ValueError("The dataset never ends. Pass it before `repeat`, or a part of it.")
    return data if is_tensorflow else (data[number] for number in range(data.num_batches))
