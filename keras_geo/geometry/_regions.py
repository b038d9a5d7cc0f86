"""The nodes of each coarser level, as sets of the original features."""

from collections.abc import Iterator

from scipy import sparse

from keras_geo.geometry._base import Geometry
from keras_geo.geometry._cover import shared_features
from keras_geo.geometry._wiring import ProductWiring, Wiring


def regions(geometry: Geometry) -> Iterator[Wiring]:
    """Yields the wiring from the features to the nodes of each level, from the finest."""
    factors = list(geometry.factors)
    wirings = [f.membership or Wiring.identity(f.num_nodes) for f in factors]
    while True:
        yield wirings[0] if len(wirings) == 1 else ProductWiring(wirings)
        before = sum(factor.num_nodes for factor in factors)
        for axis, factor in enumerate(factors):
            factors[axis], pooling = factor.coarsen()
            wirings[axis] = factors[axis].membership or compose(wirings[axis], pooling)
        # Unconnected nodes never merge, and can leave many levels that differ in little else.
        if sum(factor.num_nodes for factor in factors) > 0.9 * before:
            return


def first_region(geometry: Geometry, most: float) -> tuple[int, Wiring]:
    """Returns the first level with at most `most` nodes, or else the last, and its wiring."""
    for found in enumerate(regions(geometry)):
        if found[1].shape[1] <= most:
            break
    return found


def patches(geometry: Geometry) -> ProductWiring:
    """Returns the pooling to the next level in which each node's neighbours take part."""
    return ProductWiring([shared_features(f.neighbors(), f.coarsen()[1]) for f in geometry.factors])


def compose(first: Wiring, second: Wiring) -> Wiring:
    """Wires each input of `first` to the outputs of `second` that it reaches."""
    return Wiring.from_mask(sparse.csr_array(first.to_scipy() @ second.to_scipy()))
