"""Rows of numbers in the forms that users hold them: tables, and batches that pass by."""

import math
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

_SAMPLED_VALUES = 20_000_000
_FEWEST_ROWS = 64
# A dataset need not know that it never ends.
_MOST_BATCHES = 100_000


class Named(NamedTuple):
    """An array or a sparse matrix, with any names for its columns."""

    values: Any
    names: tuple[str, ...] | None


def as_matrix(X: Any) -> Any:
    """Returns an array, or a sparse matrix if `X` is sparse. A memory map is not read."""
    if isinstance(X, pd.DataFrame):
        kinds = set(X.dtypes)
        if {getattr(kind, "fill_value", None) for kind in kinds} == {0}:
            X = X.sparse.to_coo()
        elif all(kind.kind in "biuf" for kind in kinds):
            # NumPy makes objects of a frame that mixes in bools or nullable numbers.
            X = X.to_numpy(np.float32 if kinds == {np.dtype("f4")} else float, na_value=np.nan)
    return sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)


def sparse_frame(X: Any, columns: Any) -> pd.DataFrame:
    """Returns a data frame of sparse columns. Some versions of pandas would fill them with NaN."""
    frame = pd.DataFrame.sparse.from_spmatrix(X, columns=columns)
    return frame if frame.dtypes.iloc[0].fill_value == 0 else frame.fillna(0)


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
        # Each row draws a lot, and the lowest lots stay.
        lots = random.random(len(arrays[0]))
        parts.append([array[lots < limit] for array in (lots, *arrays)])
        held += len(parts[-1][0])
        wanted = max(_FEWEST_ROWS, _SAMPLED_VALUES // max(math.prod(arrays[0].shape[1:]), 1))
        if held > wanted:
            joined = [np.concatenate(own) for own in zip(*parts, strict=True)]
            limit = float(np.quantile(joined[0], 0.75 * wanted / held))
            parts = [[array[joined[0] < limit] for array in joined]]
            held = len(parts[0][0])
    if not parts:
        raise ValueError("The dataset is empty. Pass one with at least one batch.")
    _, X, *y = (np.concatenate(own) for own in zip(*parts, strict=True))
    return X, y[0] if y else None


def _each(data: Any) -> Any:
    is_tensorflow = hasattr(data, "element_spec")
    if data.cardinality() == -1 if is_tensorflow else data.num_batches is None:
        raise ValueError("The dataset never ends. Pass it before `repeat`, or a part of it.")
    return data if is_tensorflow else (data[number] for number in range(data.num_batches))
