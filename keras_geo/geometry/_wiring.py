"""Wirings: the sparse relations between two sets of nodes that layers compute over."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from keras_geo._checks import check_count, check_size


class Edges(NamedTuple):
    """One read-only entry per edge, sorted by (output, input)."""

    inputs: NDArray[np.int32]
    outputs: NDArray[np.int32]
    weights: NDArray[np.float32] | None
    taps: NDArray[np.int32] | None


class Wiring:
    """Says which inputs each output reads. An immutable value.

    Args:
        inputs: For each edge, the index of the input that is read.
        outputs: For each edge, the index of the output that reads it.
        shape: `(number of inputs, number of outputs)`.
        weights: For each edge, its positive share in an average. Equal by default.
        taps: For each edge, the number of the shared weight that it uses.

    Example:
        >>> wiring = Wiring([0, 1, 1, 2], [0, 0, 1, 1], shape=(3, 2))
        >>> wiring.to_scipy().toarray().astype(int)
        array([[1, 0],
               [1, 1],
               [0, 1]])
    """

    def __init__(
        self,
        inputs: ArrayLike,
        outputs: ArrayLike,
        *,
        shape: tuple[int, int],
        weights: ArrayLike | None = None,
        taps: ArrayLike | None = None,
    ) -> None:
        self._shape = (check_count("shape[0]", shape[0]), check_count("shape[1]", shape[1]))
        count = np.size(inputs)
        check_size("The wiring", nodes=max(self._shape), edges=count)
        sources = _indices("inputs", inputs, count, self._shape[0])
        targets = _indices("outputs", outputs, count, self._shape[1])
        keys = targets.astype(np.int64) * self._shape[0] + sources
        order = np.argsort(keys, kind="stable")
        repeats = order[1:][np.diff(keys[order]) == 0]
        if repeats.size:
            raise ValueError(
                f"The edge from input {sources[repeats[0]]} to output {targets[repeats[0]]} "
                "is listed twice. List each edge once."
            )
        self._edges = _frozen(
            sources[order],
            targets[order],
            None if weights is None else _shares(weights, count)[order],
            None if taps is None else _indices("taps", taps, count, 2 * max(count, *shape))[order],
        )

    @staticmethod
    def from_mask(mask: Any, *, name: str = "mask") -> Wiring:
        """Makes an edge of each nonzero in an `(inputs, outputs)` array or sparse matrix.

        A `Wiring` is returned as it is. Errors call the argument `name`.
        """
        if isinstance(mask, Wiring):
            return mask
        matrix = read_matrix(name, mask).tocoo()
        return Wiring(matrix.row, matrix.col, shape=matrix.shape)

    @staticmethod
    def from_parents(parents: ArrayLike, *, weights: ArrayLike | None = None) -> Wiring:
        """Makes the pooling in which input `i` goes to output `parents[i]`."""
        count = np.size(parents)
        shape = (count, int(np.max(parents)) + 1)
        return Wiring(np.arange(count), parents, shape=shape, weights=weights)

    @staticmethod
    def identity(num_nodes: int) -> Wiring:
        """Makes the wiring in which each node reads itself alone."""
        nodes = np.arange(num_nodes)
        return Wiring(nodes, nodes, shape=(num_nodes, num_nodes), taps=np.zeros_like(nodes))

    @property
    def shape(self) -> tuple[int, int]:
        """`(number of inputs, number of outputs)`."""
        return self._shape

    @property
    def edges(self) -> Edges:
        """The arrays `inputs`, `outputs`, `weights` and `taps`, sorted by (output, input)."""
        return self._edges

    @property
    def num_edges(self) -> int:
        return len(self.edges.inputs)

    @property
    def factors(self) -> tuple[Wiring, ...]:
        """The wirings that this is the product of: itself alone, if it is no product."""
        return (self,)

    @property
    def degrees(self) -> NDArray[np.intp]:
        """How many inputs each output reads."""
        return np.bincount(self.edges.outputs, minlength=self.shape[1])

    def to_scipy(self) -> sparse.csr_array:
        """Returns a new `(inputs, outputs)` matrix of the weights, or of ones without any."""
        inputs, outputs, weights, _ = self.edges
        values = np.ones(self.num_edges, np.float32) if weights is None else weights
        return sparse.csr_array((values, (inputs, outputs)), shape=self.shape)

    def transpose(self) -> Wiring:
        """Returns the same edges with inputs and outputs exchanged."""
        inputs, outputs, weights, taps = self.edges
        shape = (self.shape[1], self.shape[0])
        return Wiring(outputs, inputs, shape=shape, weights=weights, taps=taps)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Wiring):
            return NotImplemented
        if (self.shape, self.num_edges) != (other.shape, other.num_edges):
            return False
        pairs: Any = zip(self.edges, other.edges, strict=True)
        return all(np.array_equal(a, b) for a, b in pairs)

    def __hash__(self) -> int:
        return hash((self.shape, self.num_edges))

    def __repr__(self) -> str:
        return f"<Wiring: {self.shape[0]} inputs, {self.shape[1]} outputs, {self.num_edges} edges>"


class ProductWiring(Wiring):
    """Joins two tuples of nodes where every factor joins them. The last factor varies fastest.

    Only the factors are kept until `edges` is asked for.
    """

    def __init__(self, factors: Sequence[Wiring]) -> None:
        self._factors = tuple(part for factor in factors for part in factor.factors)
        self._shape = (
            math.prod(factor.shape[0] for factor in self._factors),
            math.prod(factor.shape[1] for factor in self._factors),
        )
        check_size("The product", nodes=max(self._shape))

    @cached_property
    def edges(self) -> Edges:
        check_size("The product", edges=self.num_edges)
        product = self._factors[0]
        for factor in self._factors[1:]:
            product = _expand(product, factor)
        return product.edges

    @property
    def num_edges(self) -> int:
        return math.prod(factor.num_edges for factor in self._factors)

    @property
    def factors(self) -> tuple[Wiring, ...]:
        return self._factors

    def transpose(self) -> Wiring:
        return ProductWiring([factor.transpose() for factor in self._factors])


def strided(wiring: Wiring, stride: int) -> Wiring:
    """Keeps one output in every `stride`, from the first."""
    if stride == 1:
        return wiring
    kept = wiring.edges.outputs % stride == 0
    inputs, outputs = (own[kept] for own in wiring.edges[:2])
    weights, taps = (None if own is None else own[kept] for own in wiring.edges[2:])
    shape = (wiring.shape[0], math.ceil(wiring.shape[1] / stride))
    return Wiring(inputs, outputs // stride, shape=shape, weights=weights, taps=taps)


def side_by_side(wirings: Sequence[Wiring]) -> Wiring:
    """Joins wirings so that each keeps its own inputs, outputs and taps."""
    check_size("The sum", edges=sum(wiring.num_edges for wiring in wirings))
    edges, starts = [w.edges for w in wirings], np.cumsum([(0, 0), *(w.shape for w in wirings)], 0)
    inputs, outputs = (
        np.concatenate(
            [own[side] + start for own, start in zip(edges, starts[:-1, side], strict=True)]
        )
        for side in (0, 1)
    )
    weights = taps = None
    if any(own.weights is not None for own in edges):
        weights = np.concatenate(
            [np.ones(len(own.inputs)) if own.weights is None else own.weights for own in edges]
        )
    if len(parts := [own.taps for own in edges if own.taps is not None]) == len(edges):
        firsts = np.cumsum([0, *(part.max() + 1 for part in parts[:-1])])
        taps = np.concatenate([part + first for part, first in zip(parts, firsts, strict=True)])
    return Wiring(inputs, outputs, shape=tuple(starts[-1]), weights=weights, taps=taps)


def read_matrix(name: str, matrix: Any) -> sparse.csr_array:
    """Returns a canonical sparse copy of a finite 2-D array, with no stored zeros."""
    values: Any = matrix if sparse.issparse(matrix) else np.asarray(matrix)
    if values.ndim != 2 or 0 in values.shape or values.dtype.kind not in "biuf":
        raise ValueError(
            f"`{name}` must be a non-empty 2-D matrix of numbers, but it is a "
            f"{type(matrix).__name__} with shape {values.shape} and dtype {values.dtype}. "
            "Pass a NumPy array or a SciPy sparse matrix."
        )
    count = values.nnz if sparse.issparse(values) else np.count_nonzero(values)
    check_size(f"`{name}`", nodes=max(values.shape), edges=int(count))
    # SciPy's sparse matrices take every kind of number but half precision.
    result = sparse.csr_array(values.astype(np.promote_types(values.dtype, np.float32)))
    result.sum_duplicates()
    result.eliminate_zeros()
    if not np.isfinite(result.data).all():
        entries = result.tocoo()
        bad = np.argmin(np.isfinite(entries.data))
        raise ValueError(
            f"`{name}[{entries.row[bad]}, {entries.col[bad]}]` is {entries.data[bad]}. "
            "Use a finite number for an edge and 0 for none."
        )
    return result


def _expand(a: Wiring, b: Wiring) -> Wiring:
    first, second = a.edges, b.edges
    weights = taps = None
    if first.weights is not None or second.weights is not None:
        weights = np.outer(
            np.ones(a.num_edges) if first.weights is None else first.weights,
            np.ones(b.num_edges) if second.weights is None else second.weights,
        ).ravel()
    if first.taps is not None and second.taps is not None:
        taps = np.add.outer(first.taps * (second.taps.max() + 1), second.taps).ravel()
    return Wiring(
        np.add.outer(first.inputs * b.shape[0], second.inputs).ravel(),
        np.add.outer(first.outputs * b.shape[1], second.outputs).ravel(),
        shape=(a.shape[0] * b.shape[0], a.shape[1] * b.shape[1]),
        weights=weights,
        taps=taps,
    )


def _indices(name: str, values: ArrayLike, count: int, limit: int) -> NDArray[np.int32]:
    array = np.asarray(values)
    if array.shape != (count,) or (count and array.dtype.kind not in "iu"):
        raise ValueError(
            f"`{name}` has shape {array.shape} and dtype {array.dtype}. "
            f"Pass one integer for each of the {count} edges."
        )
    outside = array[(array < 0) | (array >= limit)]
    if outside.size:
        raise ValueError(f"`{name}` holds {outside[0]}. Use indices from 0 to {limit - 1}.")
    return array.astype(np.int32, copy=False)


def _shares(values: ArrayLike, count: int) -> NDArray[np.float32]:
    array = np.asarray(values, np.float32)
    if array.shape != (count,) or not np.all(np.isfinite(array) & (array > 0)):
        raise ValueError(
            f"`weights` is {array!r}. Pass one positive number for each of the {count} edges."
        )
    return array


def _frozen(*arrays: Any) -> Edges:
    for array in arrays:
        if array is not None:
            array.setflags(write=False)
    return Edges(*arrays)
