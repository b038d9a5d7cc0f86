"""Recognises the wirings that are convolutions, and runs them on Keras's own."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from keras import ops

from keras_geo.geometry import Wiring, shift_wiring
from keras_geo.layers.kernels._indexing import Tensor, along
from keras_geo.layers.kernels._precision import product


class Window(NamedTuple):
    """How far a convolution reads along one axis."""

    before: int
    after: int
    periodic: bool


def find_window(wiring: Wiring) -> Window | None:
    """Returns the window that slides along a line or a circle, if the wiring is one."""
    inputs, outputs, _, taps = wiring.edges
    loops = np.flatnonzero(inputs == outputs)
    if taps is None or not loops.size or wiring.shape[0] != wiring.shape[1]:
        return None
    count, width, before = wiring.shape[0], int(taps.max()) + 1, int(taps[loops[0]])
    window = Window(before, width - 1 - before, wiring.num_edges == count * width)
    if max(window[:2]) >= count or wiring.num_edges < count * width / 2:
        return None
    if window.periodic and width > count:
        return None
    expected = shift_wiring(count, window.before, window.after, periodic=window.periodic)
    return window if wiring == expected else None


def convolve(x: Tensor, kernel: Tensor, windows: Sequence[Window]) -> Tensor:
    """Maps `(batch, *sizes, c_in)` and `(*widths, c_in, c_out)` to `(batch, *sizes, c_out)`."""
    if all(w.before == w.after and not w.periodic for w in windows):
        return conv(x, kernel, "same")
    return conv(pad(x, windows, first=1), kernel)


def conv(x: Tensor, kernel: Tensor, padding: str = "valid", parts: int = 2) -> Tensor:
    """Keras's convolution with channels last, as a `product` of so many `parts`."""
    return product(
        partial(ops.conv, padding=padding, data_format="channels_last"), x, kernel, parts
    )


def pad(x: Tensor, windows: Sequence[Window], *, first: int) -> Tensor:
    """Extends the axes from `first` to the last but one: round a circle, or else with zeros."""
    for axis, (before, after, periodic) in enumerate(windows, start=first):
        if periodic and before + after:
            # LiteRT takes an empty slice for a whole one.
            ahead = [along(x, axis, x.shape[axis] - before, None)] if before else []
            x = ops.concatenate([*ahead, x, *([along(x, axis, 0, after)] if after else [])], axis)
    zeros = [(0, 0) if w.periodic else (w.before, w.after) for w in windows]
    return ops.pad(x, [*[(0, 0)] * first, *zeros, (0, 0)]) if np.any(zeros) else x
