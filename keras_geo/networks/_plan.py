"""Turns `build_model`'s options, "auto" included, into the levels of a network."""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_geo._checks import check_choice, check_count, check_flags
from keras_geo.geometry import Circle, Geometry, Line, ProductWiring, UnevenLine, Wiring

MAX_DEPTH = 100

# A longer circle is taken for an outline, whose starting point is arbitrary.
_OUTLINE_NODES = 100
# Each doubling past this halves the channels, so that memory stops growing with the nodes.
_MANY_NODES = 2**18
# On a single node, local layers are dense ones.
_DENSE_UNITS = 64
# By the number of sliding axes: nine taps along a series, and 5 x 5 in an image.
_RADIUS = {1: 4, 2: 2}
# At these sizes, a node of the last layer sees most of a row and still knows where it is.
_LAST_LENGTH, _LAST_SIDE = 48, 7


class Level(NamedTuple):
    """One local layer, and the way to it from the one before."""

    poolings: list[Wiring]
    geometry: Geometry
    neighbors: Wiring
    channels: int


def plan_sharing(
    geometry: Geometry, share_weights: Any, *, plain: bool, per_feature: bool
) -> tuple[bool, ...]:
    """Returns whether weights are shared along each factor.

    With a target at every node, each node is one more example for the same weights.
    """
    if geometry.num_nodes == 1:
        return (False,) * len(geometry.factors)
    if isinstance(share_weights, str):
        check_choice("share_weights", share_weights, ("auto", True, False))
        return tuple(
            f.is_lattice if plain else f.is_ordered or (per_feature and _has_taps(f))
            for f in geometry.factors
        )
    return check_flags("share_weights", share_weights, len(geometry.factors))


def _has_taps(factor: Geometry) -> bool:
    return factor.membership is None and factor.neighbors().edges.taps is not None


def is_outline(geometry: Geometry, shared: Sequence[bool]) -> bool:
    """Whether a row may start anywhere, so that a head should ignore position."""
    closed = all(isinstance(f, Circle) and f.num_nodes >= _OUTLINE_NODES for f in geometry.factors)
    return closed and all(shared)


def sliding_axes(geometry: Geometry, shared: Sequence[bool]) -> list[int]:
    """Returns the lines and circles along which weights are shared."""
    pairs = enumerate(zip(geometry.factors, shared, strict=True))
    return [axis for axis, (f, on) in pairs if on and f.is_ordered and f.num_nodes > 1]


def plan_channels(
    channels: Any, depth: int, nodes: int, shared: Sequence[bool], *, filtered: bool, plain: bool
) -> list[int]:
    """Returns the channels of each local layer."""
    if check_count("depth", depth) > MAX_DEPTH:
        raise ValueError(f"`depth` is {depth}, and the limit is {MAX_DEPTH}. Use fewer layers.")
    if isinstance(channels, str):
        check_choice("channels", channels, ("auto",))
        # Unshared weights grow with the nodes, and filters bring their own breadth.
        first, most = (4, 4) if not any(shared) else (16, 64) if all(shared) else (8, 8)
        if nodes == 1:
            return [_DENSE_UNITS] * depth
        first *= 2 if all(shared) and not plain and nodes <= _MANY_NODES / 2 else 1
        first, most = (min(first, 4), most) if filtered else (first, most)
        halvings = ((nodes - 1) // _MANY_NODES).bit_length()
        first, most = max(first >> halvings, 2), most if any(shared) else max(most >> halvings, 2)
        return [min(first << level, most) for level in range(depth)]
    counts = [channels] * depth if np.ndim(channels) == 0 else list(channels)
    if len(counts) != depth:
        raise ValueError(
            f"`channels` is {channels!r}, and `depth` is {depth}. "
            "Pass one number, or one per layer."
        )
    return [check_count("channels", count) for count in counts]


def widened(geometry: Geometry, axes: Sequence[int]) -> Geometry:
    """Gives the sliding `axes` the usual radius for so many, unless one has its own."""
    factors = list(geometry.factors)
    for axis in axes:
        can_widen = len(axes) in _RADIUS and isinstance(factors[axis], Line | Circle | UnevenLine)
        if can_widen and factors[axis].neighbors().degrees.max() in (2, 3):
            factors[axis] = factors[axis].with_radius(_RADIUS[len(axes)])
    return reduce(operator.mul, factors)


def plan_halvings(
    geometry: Geometry, depth: int, pool_size: Any, axes: Sequence[int]
) -> NDArray[np.intp]:
    """Returns `(depth, factors)`: how often each factor is halved before each layer.

    "auto" halves once, but brings the sliding `axes` to a set size at the last layer.
    """
    halvings = np.ones((depth, len(geometry.factors)), np.intp)
    if not isinstance(pool_size, str):
        if check_count("pool_size", pool_size, minimum=2) & (pool_size - 1):
            raise ValueError(f"`pool_size` is {pool_size}. Pass a power of two, such as 2, 4 or 8.")
        halvings *= int(pool_size).bit_length() - 1
    else:
        check_choice("pool_size", pool_size, ("auto",))
        for axis in axes if depth > 1 else ():
            last = _LAST_LENGTH if len(axes) == 1 else _LAST_SIDE
            total = max(round(math.log2(geometry.shape[axis] / last)), 0)
            halvings[1:, axis] = np.diff(np.ceil(np.arange(depth) * total / (depth - 1)))
    halvings[0] = 0
    return halvings


def plan_levels(geometry: Geometry, channels: Sequence[int], halvings: NDArray) -> list[Level]:
    """Coarsens before each layer as often as `halvings` say, while nodes are left to merge."""
    levels: list[Level] = []
    for count, times in zip(channels, halvings, strict=True):
        poolings = []
        for step in range(times.max()):
            coarse, pooling = _coarsen(geometry, times > step)
            if not 2 <= coarse.num_nodes < geometry.num_nodes:
                break
            geometry = coarse
            poolings.append(pooling)
        neighbors = levels[-1].neighbors if levels and not poolings else geometry.neighbors()
        levels.append(Level(poolings, geometry, neighbors, count))
    return levels


def _coarsen(geometry: Geometry, chosen: NDArray[np.bool_]) -> tuple[Geometry, Wiring]:
    if chosen.all():
        return geometry.coarsen()
    parts = [
        factor.coarsen() if halves else (factor, Wiring.identity(factor.num_nodes))
        for factor, halves in zip(geometry.factors, chosen, strict=True)
    ]
    return reduce(operator.mul, (part[0] for part in parts)), ProductWiring([p[1] for p in parts])
