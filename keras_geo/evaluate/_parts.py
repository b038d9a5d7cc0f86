"""The sets of columns that an explanation sums over: features, nodes and channels."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._checks import check_count
from keras_geo.evaluate._subject import Subject
from keras_geo.geometry import UNGROUPED, Geometry, Layout, Wiring, first_region, regions, summands

_MAX_REGIONS = 64
# An array's short axis holds channels if the other is this many times as long.
_ELONGATION = 4


class Parts(NamedTuple):
    """Named sets of a model's flat columns."""

    names: list[str]
    members: sparse.csc_array
    """`(columns, sets)`, with a 1 for each member."""

    def lists(self) -> list[NDArray]:
        return np.split(self.members.indices, self.members.indptr[1:-1])


def find_parts(subject: Subject, level: int | None) -> dict[str, Parts]:
    columns = sparse.eye_array(len(subject.names), dtype=np.float32, format="csc")
    parts = {"feature": Parts(subject.names.tolist(), columns), "node": _nodes(subject, level)}
    return {**parts, "channel": own} if (own := _channels(subject.layout)) else parts


def _nodes(subject: Subject, level: int | None) -> Parts:
    layout = subject.layout
    geometry = coarse = layout.geometry
    if level is None:
        level, region = first_region(geometry, math.inf if geometry.membership else _MAX_REGIONS)
    else:
        found = list(islice(regions(geometry), check_count("level", level, minimum=0) + 1))
        if len(found) <= level:
            raise ValueError(f"`level` is {level}, but the geometry has 0 to {len(found) - 1}.")
        region = found[level]
    nodes = Parts([], _members(layout, region))
    lists = [subject.names[own] for own in nodes.lists()]
    for _ in range(level):
        coarse = coarse.coarsen()[0]
    for place, (block, own) in enumerate(zip(summands(geometry), summands(coarse), strict=True), 1):
        numbers = range(len(nodes.names), len(nodes.names) + own.num_nodes)
        names = getattr(own, "node_names", None) or [
            f"level{level}_node{number}"
            if block.membership or not len(lists[number])
            else _name_after(lists[number], is_span=block.is_ordered and not layout.placement)
            for number in numbers
        ]
        taken = set(nodes.names)
        nodes.names.extend(name + f" in block {place}" * (name in taken) for name in names)
    return nodes


def _name_after(members: NDArray, *, is_span: bool) -> str:
    if len(members) == 1:
        return members[0]
    return members[0] + (f"..{members[-1]}" if is_span else f" +{len(members) - 1}")


def is_ranked(table: pd.DataFrame) -> NDArray[np.bool_]:
    """What no set lists is no pathway, however much it adds up to."""
    return ~np.asarray(table.index.str.startswith(UNGROUPED))


def channel_axis(geometry: Geometry) -> int | None:
    """Returns a product's first unordered factor, or the short axis of an elongated array."""
    factors = geometry.factors
    sizes = [math.prod(factor.input_shape) for factor in factors]
    axes = [axis for axis, factor in enumerate(factors) if not factor.is_ordered]
    if not axes and len(sizes) == 2 and max(sizes) >= _ELONGATION * min(sizes):
        return int(np.argmin(sizes))
    return axes[0] if axes and len(factors) > 1 else None


def _channels(layout: Layout) -> Parts | None:
    """They are a sum's blocks, or lie along the `channel_axis`, or a last one off the geometry."""
    factors, axis, names = layout.geometry.factors, channel_axis(layout.geometry), None
    if len(blocks := summands(layout.geometry)) > 1:
        places = np.repeat(range(len(blocks)), [math.prod(block.input_shape) for block in blocks])
        members = _members(layout, Wiring.from_parents(places))
        names = tuple(f"block {place}: {block}" for place, block in enumerate(blocks, 1))
    elif axis is not None:
        places = np.indices([math.prod(factor.input_shape) for factor in factors])[axis]
        members, names = (
            _members(layout, Wiring.from_parents(places.ravel())),
            factors[axis].feature_names,
        )
    elif layout.channels > 1:
        each = Wiring.from_parents(np.arange(math.prod(layout.shape)) % layout.channels)
        members = sparse.csc_array(each.to_scipy(), dtype=np.float32)
    else:
        return None
    return Parts(list(names or (f"channel {n}" for n in range(members.shape[1]))), members)


def _members(layout: Layout, region: Wiring) -> sparse.csc_array:
    return sparse.csc_array(layout.members(region).to_scipy() > 0, dtype=np.float32)
