"""Recognises the wirings that are convolutions, and runs them on Keras's own."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from keras_geo.geometry import Wiring, shift_wiring, strided
from keras_geo.layers.kernels._indexing import Tensor, along
from keras_geo.layers.kernels._precision import product


class Window(NamedTuple):
    """How far a convolution reads along one axis, and how far it moves for each output."""

    before: int
    after: int
    periodic: bool
    stride: int = 1


def find_window(wiring: Wiring) -> Window | None:
    """Returns the window that slides along a line or a circle, if the wiring is one."""
    inputs, outputs, _, taps = wiring.edges
    (count, places), first = wiring.shape, np.flatnonzero((inputs == 0) & (outputs == 0))
    if taps is None or not first.size:
        return None
    width, before = int(taps.max()) + 1, int(taps[first[0]])
    stride = max(int(inputs[(outputs == 1) & (taps == before)].sum()), 1)
    window = Window(before, width - 1 - before, wiring.num_edges == places * width, stride)
    if max(window[:2]) >= count or wiring.num_edges < places * width / 2:
        return None
    if places != -(-count // stride) or (window.periodic and width > count):
        return None
    expected = shift_wiring(count, window.before, window.after, periodic=window.periodic)
    return window if wiring == strided(expected, stride) else None


def convolve(x: Tensor, kernel: Tensor, windows: Sequence[Window]) -> Tensor:
    """Maps `(batch, *sizes, c_in)` and `(*widths, c_in, c_out)` to `(batch, *sizes, c_out)`."""
    if all(w == (w.after, w.before, False, 1) for w in windows):
        return conv(x, kernel, padding="same")
    return conv(pad(x, windows, first=1), kernel, strides=[w.stride for w in windows])


def conv(x: Tensor, kernel: Tensor, parts: int = 2, **options: Any) -> Tensor:
    """Keras's convolution with channels last, as a `product` of so many `parts`."""
    return product(partial(ops.conv, data_format="channels_last", **options), x, kernel, parts)


def pad(x: Tensor, windows: Sequence[Window], *, first: int) -> Tensor:
    """Extends the axes from `first` to the last but one: round a circle, or else with zeros."""
    for axis, (before, after, periodic, _) in enumerate(windows, start=first):
        if periodic and before + after:
            # LiteRT takes an empty slice for a whole one.
            ahead = [along(x, axis, x.shape[axis] - before, None)] if before else []
            x = ops.concatenate([*ahead, x, *([along(x, axis, 0, after)] if after else [])], axis)
    zeros = [(0, 0) if w.periodic else (w.before, w.after) for w in windows]
    return ops.pad(x, [*[(0, 0)] * first, *zeros, (0, 0)]) if np.any(zeros) else x
