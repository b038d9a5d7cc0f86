"""Geometries whose nodes are sets of features."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from keras_geo._checks import check_size
from keras_geo.geometry._base import Geometry
from keras_geo.geometry._wiring import Wiring


class Cover(Geometry):
    """Levels of overlapping sets of features. Sets that share a feature are neighbours.

    Args:
        memberships: For each level, from the finest, the wiring from features to sets.
        poolings: The wiring from each level to the next.
        feature_names: The features' names, if they have any.
        node_names: For each level, the names of its sets, if they have any.
        signs: For each level, 1 or -1 for each edge of its membership, if any member counts
            negatively.
    """

    def __init__(
        self,
        memberships: Sequence[Wiring],
        poolings: Sequence[Wiring],
        feature_names: Sequence[str] | None = None,
        node_names: Sequence[Sequence[str]] = (),
        signs: Sequence[ArrayLike] = (),
    ) -> None:
        self._signs = tuple(np.asarray(level, np.int8) for level in signs)
        self._node_names = tuple(map(tuple, node_names))
        self._memberships = tuple(memberships)
        self._poolings = tuple(poolings)
        self._feature_names = None if feature_names is None else tuple(feature_names)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.membership.shape[1:]

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.membership.shape[:1]

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._feature_names

    @property
    def node_names(self) -> tuple[str, ...] | None:
        """The names of this level's sets, where they have any."""
        return self._node_names[0] if self._node_names else None

    @property
    def membership(self) -> Wiring:
        return self._memberships[0]

    @property
    def loadings(self) -> sparse.csr_array:
        """The `(features, nodes)` matrix of the members' weights in a mean, with their signs."""
        inputs, outputs, weights, _ = self.membership.edges
        values = np.ones(len(inputs), np.float32) if weights is None else weights
        values = values * self._signs[0] if self._signs else values
        return sparse.csr_array((values, (inputs, outputs)), shape=self.membership.shape)

    def neighbors(self) -> Wiring:
        inputs, outputs = shared_features(self.membership, self.membership).edges[:2]
        taps = (inputs != outputs).astype(np.int32)
        return Wiring(inputs, outputs, shape=(self.num_nodes,) * 2, taps=taps)

    def coarsen(self) -> tuple[Geometry, Wiring]:
        if not self._poolings:
            return self, Wiring.identity(self.num_nodes)
        levels = (self._memberships[1:], self._poolings[1:])
        coarse = Cover(*levels, self._feature_names, self._node_names[1:], self._signs[1:])
        return coarse, self._poolings[0]

    def _key(self) -> Hashable:
        signs = tuple(level.tobytes() for level in self._signs)
        return self._memberships, self._poolings, self._feature_names, self._node_names, signs

    def __repr__(self) -> str:
        sizes = " > ".join(str(level.shape[1]) for level in self._memberships)
        kind = "Groups" if self._node_names and not self._signs else "Mapper graph"
        return f"<{kind} of {self.input_shape[0]} features: {sizes} nodes>"


def shared_features(first: Wiring, second: Wiring) -> Wiring:
    """Wires the sets of one membership to those of another, weighted by the features shared."""
    a, b = first.to_scipy(), second.to_scipy()
    pairs = int(np.diff(a.indptr).astype(np.int64) @ np.diff(b.indptr))
    check_size("The overlap of the sets", edges=min(pairs, a.shape[1] * b.shape[1]))
    counts = (a.T @ b).tocoo()
    return Wiring(counts.row, counts.col, shape=counts.shape, weights=counts.data)
