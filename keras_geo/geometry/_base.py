"""What every geometry offers, and the products and sums of geometries."""

from __future__ import annotations

import html
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_geo._checks import check_size
from keras_geo.geometry._wiring import ProductWiring, Wiring, side_by_side


class TargetUse(NamedTuple):
    """How many rows' targets a geometry was given, and whether they shaped its nodes."""

    rows: int = 0
    shaped: bool = False


class Geometry(ABC):
    """A set of nodes with neighbours and a coarser level. An immutable value.

    A feature is an input column and a node is a point of the geometry. They are the same
    thing unless `membership` maps the one to the other. Nodes are numbered in row-major
    order of `shape`. `a * b` is the product of two geometries, and `a + b` sets their columns
    side by side.

    A subclass keeps its state in underscore attributes, which can be set only once.
    """

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The number of nodes along each factor."""

    @abstractmethod
    def neighbors(self) -> Wiring:
        """Returns the wiring from each node to its neighbours, itself included.

        Its taps say which edges are alike, and so may share a weight.
        """

    @abstractmethod
    def coarsen(self) -> tuple[Geometry, Wiring]:
        """Returns the next level and the pooling wiring that leads to it.

        Every node has a parent and every parent a child. Where nothing is left to merge,
        the next level has as many nodes as this one.
        """

    @abstractmethod
    def _key(self) -> Hashable:
        """The value that equal geometries have in common."""

    @property
    def num_nodes(self) -> int:
        return math.prod(self.shape)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one sample's features."""
        return self.shape

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The names of the features, where they are known."""
        return None

    @property
    def membership(self) -> Wiring | None:
        """The wiring from features to nodes, or None where the features are the nodes."""
        return None

    @property
    def factors(self) -> tuple[Geometry, ...]:
        """One geometry per axis of `shape`."""
        return (self,)

    @property
    def coords(self) -> NDArray[np.float64] | None:
        """A row of coordinates for each feature, where they were given."""
        return vars(self).get("_coords")

    @property
    def saw_target(self) -> bool:
        """Whether this was learned by a function that was given `y`."""
        return self.target_use.rows > 0

    @property
    def target_use(self) -> TargetUse:
        """How far a target took part in learning this geometry, or any of its parts."""
        uses = [vars(self).get("_target_use", TargetUse())]
        uses += [part.target_use for part in self._operands]
        return TargetUse(max(use.rows for use in uses), any(use.shaped for use in uses))

    @property
    def _operands(self) -> tuple[Geometry, ...]:
        """The geometries that this one was multiplied or added from."""
        return tuple(factor for factor in self.factors if factor is not self)

    @property
    def is_lattice(self) -> bool:
        """Whether a shift by one node is a symmetry, apart from at the ends."""
        return False

    @property
    def is_ordered(self) -> bool:
        """Whether every factor is a line or a circle, evenly spaced or not."""
        return self.is_lattice

    def ordered(self) -> tuple[Wiring | None, Geometry]:
        """Returns the wiring that puts the features in their order along each line, and the
        geometry that they then have. The wiring is None where they come in that order.
        """
        return None, self

    def with_radius(self, radius: int) -> Geometry:
        """Returns an ordered geometry whose neighbourhoods reach this many steps."""
        raise NotImplementedError

    def __str__(self) -> str:
        return re.sub(r"<|(?<! )>", "", repr(self))

    def _repr_html_(self) -> str:
        facts = {
            "features": " x ".join(f"{size:,}" for size in self.input_shape),
            "nodes": " x ".join(f"{size:,}" for size in self.shape),
            "names": self.feature_names and ", ".join(self.feature_names[:5]),
        }
        cells = (f"<tr><th>{k}</th><td>{html.escape(v)}</td></tr>" for k, v in facts.items() if v)
        return f"<table><caption>{html.escape(str(self))}</caption>{''.join(cells)}</table>"

    def __mul__(self, other: Geometry) -> Geometry:
        return Product(self, other) if isinstance(other, Geometry) else NotImplemented

    def __add__(self, other: Geometry) -> Geometry:
        return Sum(self, other) if isinstance(other, Geometry) else NotImplemented

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Geometry) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") or name in self.__dict__:
            raise AttributeError(f"A geometry is immutable. To change `{name}`, make a new one.")
        super().__setattr__(name, value)


def placed_at(geometry: Geometry, coords: NDArray) -> Geometry:
    """Returns a geometry that has just been made, with a record of its coordinates."""
    geometry._coords = frozen = np.array(coords).reshape(len(coords), -1)
    frozen.setflags(write=False)
    return geometry


def learned_with(geometry: Geometry, y: Any, *, shaped: bool = False) -> Geometry:
    """Returns a geometry that has just been learned, with a record of any `y` that was given."""
    if y is not None:
        geometry._target_use = TargetUse(len(y), shaped)
    return geometry


class Product(Geometry):
    """Tuples of nodes, which are neighbours when they are so in every factor."""

    def __init__(self, *geometries: Geometry) -> None:
        for geometry in geometries:
            if hasattr(geometry, "lattice"):
                raise ValueError(
                    f"{geometry!r} cannot be a factor. Put the columns in its order with its "
                    "`membership`, and multiply its `lattice`."
                )
        self._factors = tuple(factor for geometry in geometries for factor in geometry.factors)
        check_size(repr(self), nodes=self.num_nodes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(factor.num_nodes for factor in self._factors)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(size for factor in self._factors for size in factor.input_shape)

    @property
    def membership(self) -> Wiring | None:
        if all(factor.membership is None for factor in self._factors):
            return None
        return ProductWiring(
            [factor.membership or Wiring.identity(factor.num_nodes) for factor in self._factors]
        )

    @property
    def factors(self) -> tuple[Geometry, ...]:
        return self._factors

    @property
    def is_lattice(self) -> bool:
        return all(factor.is_lattice for factor in self._factors)

    @property
    def is_ordered(self) -> bool:
        return all(factor.is_ordered for factor in self._factors)

    def ordered(self) -> tuple[Wiring | None, Geometry]:
        orders, factors = zip(*(factor.ordered() for factor in self._factors), strict=True)
        if not any(orders):
            return None, self
        pairs = zip(orders, self.input_shape, strict=True)
        return ProductWiring([o or Wiring.identity(size) for o, size in pairs]), Product(*factors)

    def with_radius(self, radius: int) -> Geometry:
        return Product(*(factor.with_radius(radius) for factor in self._factors))

    def neighbors(self) -> Wiring:
        return ProductWiring([factor.neighbors() for factor in self._factors])

    def coarsen(self) -> tuple[Geometry, Wiring]:
        levels, poolings = zip(*(factor.coarsen() for factor in self._factors), strict=True)
        return Product(*levels), ProductWiring(poolings)

    def _key(self) -> Hashable:
        keys = tuple(factor._key() for factor in self._factors)
        return keys[0] if len(keys) == 1 else keys

    def __repr__(self) -> str:
        return " * ".join(f"({f!r})" if isinstance(f, Sum) else repr(f) for f in self._factors)


class Sum(Geometry):
    """Blocks of columns side by side in a flat row. No node has a neighbour in another block."""

    def __init__(self, *geometries: Geometry) -> None:
        self._blocks = tuple(block for geometry in geometries for block in summands(geometry))
        check_size(repr(self), nodes=self.num_nodes)

    @property
    def blocks(self) -> tuple[Geometry, ...]:
        """The geometries that were added."""
        return self._blocks

    @property
    def _operands(self) -> tuple[Geometry, ...]:
        return self._blocks

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(block.num_nodes for block in self._blocks),)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (sum(math.prod(block.input_shape) for block in self._blocks),)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        names = [name for block in self._blocks for name in block.feature_names or ()]
        # Names that repeat, as in two blocks of the same genes, cannot tell the columns apart.
        return tuple(names) if (len(set(names)),) == self.input_shape else None

    @property
    def membership(self) -> Wiring | None:
        if all(block.membership is None for block in self._blocks):
            return None
        return side_by_side([b.membership or Wiring.identity(b.num_nodes) for b in self._blocks])

    def neighbors(self) -> Wiring:
        return side_by_side([block.neighbors() for block in self._blocks])

    def coarsen(self) -> tuple[Geometry, Wiring]:
        levels, poolings = zip(*(block.coarsen() for block in self._blocks), strict=True)
        return Sum(*levels), side_by_side(poolings)

    def _key(self) -> Hashable:
        return Sum, *(block._key() for block in self._blocks)

    def __repr__(self) -> str:
        return " + ".join(map(repr, self._blocks))


def summands(geometry: Geometry) -> tuple[Geometry, ...]:
    """Returns a sum's blocks, or else the geometry alone."""
    return geometry.blocks if isinstance(geometry, Sum) else (geometry,)
