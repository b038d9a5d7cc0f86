"""Turns `build_model`'s options, "auto" included, into the levels of a network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from keras_geo._checks import check_choice, check_count, check_flags
from keras_geo.geometry import Circle, Geometry, Wiring

MAX_DEPTH = 100

# A longer circle is taken for an outline, whose starting point is arbitrary.
_OUTLINE_NODES = 100
# Each doubling past this halves the channels, so that memory stops growing with the nodes.
_MANY_NODES = 2**18


class Level(NamedTuple):
    """One local layer, and the way to it from the one before."""

    poolings: list[Wiring]
    geometry: Geometry
    neighbors: Wiring
    channels: int


def plan_sharing(geometry: Geometry, share_weights: Any) -> tuple[bool, ...]:
    """Returns whether weights are shared along each factor."""
    if isinstance(share_weights, str):
        check_choice("share_weights", share_weights, ("auto", True, False))
        return tuple(factor.is_lattice for factor in geometry.factors)
    return check_flags("share_weights", share_weights, len(geometry.factors))


def plan_head(geometry: Geometry, shared: Sequence[bool], head: str) -> str:
    check_choice("head", head, ("auto", "flatten", "average", "per_feature"))
    if head != "auto":
        return head
    closed = all(isinstance(f, Circle) and f.num_nodes >= _OUTLINE_NODES for f in geometry.factors)
    return "average" if closed and all(shared) else "flatten"


def plan_channels(
    channels: Any, depth: int, nodes: int, shared: Sequence[bool], filtered: bool
) -> list[int]:
    """Returns the channels of each local layer."""
    if check_count("depth", depth) > MAX_DEPTH:
        raise ValueError(f"`depth` is {depth}, and the limit is {MAX_DEPTH}. Use fewer layers.")
    if isinstance(channels, str):
        check_choice("channels", channels, ("auto",))
        # Unshared weights grow with the nodes, and filters bring their own breadth.
        first, most = (4, 4) if not any(shared) else (16, 64) if all(shared) else (8, 8)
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


def plan_levels(
    geometry: Geometry, channels: Sequence[int], pool_size: int, *, pool_first: bool
) -> list[Level]:
    """Coarsens between the layers, and before the first if asked, while nodes are left to merge."""
    levels: list[Level] = []
    for count in channels:
        poolings = []
        for _ in range(pool_size.bit_length() - 1 if levels or pool_first else 0):
            coarse, pooling = geometry.coarsen()
            if not 2 <= coarse.num_nodes < geometry.num_nodes:
                pool_size = 1
                break
            geometry = coarse
            poolings.append(pooling)
        neighbors = levels[-1].neighbors if levels and not poolings else geometry.neighbors()
        levels.append(Level(poolings, geometry, neighbors, count))
    return levels
