"""Tells which axes of a sample have an order, and which only list channels."""

import operator
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from keras_geo.geometry import Channels, Geometry, Grid, Line

# A last axis as short as an image's colours is left to the layout, which reads it as channels.
_COLOURS = 4
# An axis this short, and this many times shorter than the longest, lists channels.
_FEW, _SHORTER = 32, 4
# The axes of an image are about equally smooth. Sensors that are listed by place are far rougher.
_ROUGHER, _MANY = 4, 128
# Along an ordered axis, at least this share of positions resemble nearer ones more. Noise has 1/4.
_AGREEMENT, _FAR, _FARTHEST = 0.8, 3, 12


def find_axes(samples: NDArray) -> Geometry:
    """Returns a line for each ordered axis of `(rows, ...)` samples, and channels for the others.

    White noise shows no order. So an axis over twice as long as all others counts as ordered, and
    where no axis shows any, so do all that are about as long as the longest.
    """
    sizes = np.array(samples.shape[1:])
    if sizes[-1] <= _COLOURS:
        sizes = sizes[:-1]
    can = (sizes == sizes.max()) | (sizes > _FEW) | (sizes * _SHORTER > sizes.max())
    centred = np.nan_to_num(samples - np.ma.masked_invalid(samples).mean(0).filled(0))
    roughness = np.array([_roughness(centred, axis + 1) for axis in range(len(sizes))])
    alike = (roughness <= _ROUGHER * roughness[can].min()) | (sizes > _MANY)
    ordered = can & alike & np.isfinite(roughness)
    is_long = 2 * sizes > sizes.max()
    if is_long.sum() == 1 or not ordered.any():
        ordered |= is_long
    if ordered.all():
        return Grid(*sizes.tolist())
    kinds = [Line if flag else Channels for flag in ordered]
    return reduce(operator.mul, (kind(n) for kind, n in zip(kinds, sizes.tolist(), strict=True)))


def _roughness(centred: NDArray, axis: int) -> float:
    """Returns 1 less the correlation of neighbours along an ordered axis, and else infinity.

    On it, positions a few steps apart are less alike than each pair of neighbours between them.
    """
    values = np.moveaxis(centred, axis, 0).reshape(centred.shape[axis], -1).astype(float)
    norms = np.linalg.norm(values, axis=1, keepdims=True)
    values = (values / np.maximum(norms, 1e-300))[norms[:, 0] > 0]
    if len(values) <= _FAR + 1:
        return np.inf
    lags = range(1, min(len(values), _FARTHEST + 1))
    near, *others = (np.einsum("ij,ij->i", values[lag:], values[:-lag]) for lag in lags)
    weakest = np.lib.stride_tricks.sliding_window_view(near, _FAR).min(axis=1)
    # Rows of electrodes, listed one after another, are alike again at the length of a row.
    is_shorter = centred.shape[axis] < max(centred.shape[1:])
    returns = is_shorter and any(far.mean() > near.mean() for far in others[1:])
    is_ordered = np.mean(others[_FAR - 2] < weakest) >= _AGREEMENT and not returns
    return 1 - near.mean() + 1e-3 if is_ordered else np.inf
