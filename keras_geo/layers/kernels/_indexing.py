"""Tensor helpers that the kernels share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_geo._backend import is_compiled
from keras_geo.layers.kernels._tables import gather

Tensor = Any


def collect(parts: Sequence[Tensor], places: NDArray[np.int32]) -> Tensor:
    """Joins `parts` along the first axis and returns the rows at `places`."""
    return take_rows(parts[0] if len(parts) == 1 else ops.concatenate(parts, axis=0), places)


def take_rows(x: Tensor, places: NDArray[np.int32], turn: Tensor = None) -> Tensor:
    """Returns `x[places]`, with no gather if those are just the first rows."""
    if turn is None and np.array_equal(places, np.arange(len(places))):
        return x if x.shape[0] == len(places) else x[: len(places)]
    return gather(x, places, turn=turn)


def zero_after(earlier: Tensor) -> Tensor:
    """Under XLA, returns a zero that is known only once `earlier`, of three axes, is computed.

    XLA starts all work as early as it can, holds the results, and takes the memory for them
    afresh at each step. Gathers that wait their turn reuse it, which can halve a step.
    """
    if not is_compiled(earlier):
        return None
    return ops.cast(ops.any(earlier[:1, :1, :1] > np.inf), "int32")


def along(x: Tensor, axis: int, start: int | None, stop: int | None, step: int = 1) -> Tensor:
    """Slices one axis."""
    return x[(slice(None),) * axis + (slice(start, stop, step),)]


def to_node_major(x: Tensor) -> Tensor:
    """Moves the batch last. Between two layers, graph compilers cancel this with its inverse."""
    return ops.transpose(x, (1, 2, 0))


def to_batch_first(x: Tensor) -> Tensor:
    return ops.transpose(x, (2, 0, 1))
