"""Brings series of unequal length to one length, in Python and inside an export alike."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from keras import ops
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from keras_geo._checks import check_count
from keras_geo._data import read_table
from keras_geo._formats import Config, check_intact
from keras_geo.estimators._choice import is_learned
from keras_geo.geometry import Channels, Line, as_geometry

Tensor = Any

# One very long series must not set the size of all the others.
_LONGEST_TO_MEDIAN = 3
_BLOCK_ROWS = 256


class Equalizer(NamedTuple):
    """Gives each series two views of one length: stretched to it, and repeated or cut to it.

    The first lines up a gesture made at any speed. The second keeps frequencies and rates.
    """

    length: int
    shape: tuple[int | None, ...]
    """That of one series, with None for its length."""

    @staticmethod
    def of(X: Any, geometry: Any) -> Equalizer | None:
        """Returns one if X is a list of series that differ in length. A `Line` sets the length."""
        is_objects = isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype == object
        is_list = type(X) in (list, tuple) or is_objects  # A `Table` is a named tuple.
        if not is_list or len(shapes := {np.shape(row) for row in X}) < 2:
            return None
        sizes = [set(own) for own in zip(*shapes, strict=False)]
        if {len(own) for own in shapes} not in ({1}, {2}) or sum(len(s) > 1 for s in sizes) > 1:
            raise ValueError(
                f"The samples of X have shapes such as {sorted(shapes)[:3]}. Series may differ in "
                "length only: give all of them the same channels, on the same axis."
            )
        shape = tuple(None if len(own) > 1 else min(own) for own in sizes)
        if isinstance(geometry, str) and geometry == "auto":
            lengths = [np.shape(row)[shape.index(None)] for row in X]
            longest = min(max(lengths), _LONGEST_TO_MEDIAN * np.median(lengths))
            return Equalizer(max(int(longest), 2), shape)
        factors = () if is_learned(geometry) else as_geometry(geometry).factors
        kept = [factor for factor in factors if not isinstance(factor, Channels)]
        if len(kept) != 1 or not isinstance(kept[0], Line):
            raise ValueError(
                f"The series in X differ in length, which {geometry!r} cannot describe. Pass "
                '"auto", or a `Line` of the length to bring them to.'
            )
        return Equalizer(kept[0].num_nodes, shape)

    @property
    def channels(self) -> int:
        return max(size or 1 for size in self.shape)

    def __call__(self, x: Tensor) -> Tensor:
        """Maps series that are padded at the end with NaN to `(batch, length, 2 * channels)`."""
        if len(self.shape) == 1:
            x = ops.expand_dims(x, 2)
        elif self.shape[1] is None:
            x = ops.transpose(x, (0, 2, 1))
        steps = ops.arange(ops.shape(x)[1], dtype="int32")
        last = ops.max(ops.where(ops.all(ops.isnan(x), 2), 0, steps), 1, keepdims=True)
        starts = ops.arange(ops.shape(x)[0], dtype="int32")[:, None] * ops.shape(x)[1]
        flat, nodes = ops.reshape(x, (-1, self.channels)), np.arange(self.length, dtype=np.int32)
        places = ops.cast(last, x.dtype) * np.linspace(0, 1, self.length, dtype=np.float32)
        before = ops.cast(ops.floor(places), "int32")
        low, high, repeated = (
            ops.take(flat, starts + own, axis=0)
            for own in (before, ops.minimum(before + 1, last), ops.mod(nodes, last + 1))
        )
        stretched = low + (high - low) * ops.expand_dims(places - ops.floor(places), 2)
        return ops.concatenate([stretched, repeated], 2)

    def read(self, X: Any) -> NDArray[np.float32]:
        """Returns the views of a list of series, or of an array of padded ones."""
        series, axis = [np.asarray(row, float) for row in X], self.shape.index(None)
        for number, row in enumerate(series):
            own = (*row.shape[:axis], None, *row.shape[axis + 1 :])
            if own != self.shape or not row.size or row.ndim != len(own):
                raise ValueError(
                    f"Series {number} of X has shape {row.shape}. Pass series of shape "
                    f"{self.shape}, where None is any length from 1."
                )
        views = np.empty((len(series), self.length, 2 * self.channels), np.float32)
        for block in gen_batches(len(series), _BLOCK_ROWS):
            shape = np.max([row.shape for row in series[block]], axis=0)
            padded = np.full((block.stop - block.start, *shape), np.nan)
            for target, row in zip(padded, series[block], strict=True):
                target[tuple(map(slice, row.shape))] = row
            read_table(padded)
            views[block] = self(ops.convert_to_tensor(padded, "float32"))
        return views

    @staticmethod
    def from_config(config: Config, input_shape: tuple[int, ...]) -> Equalizer:
        shape = tuple(size and check_count("shape", size) for size in config["shape"])
        found = Equalizer(config["length"], shape)
        is_sound = shape.count(None) == 1 and len(shape) <= 2
        fits = input_shape == (found.length, 2 * found.channels)
        check_intact(is_sound and fits, "The stored series do not fit the stored model")
        return found
