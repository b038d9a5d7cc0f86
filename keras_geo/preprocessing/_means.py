"""The layer that gives each node the mean of its features, with their signs."""

from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from keras_geo.geometry import Cover, Geometry, Wiring
from keras_geo.layers import MaskedDense, Pooling
from keras_geo.preprocessing._features import FIXED, Tensor, with_weights


def node_means(x: Tensor, region: Wiring, level: Geometry, **options: Any) -> Tensor:
    """Maps `(batch, features, channels)` along `region`, to the nodes of the geometry `level`."""
    if not any(isinstance(f, Cover) and f.loadings.min() < 0 for f in level.factors):
        return Pooling(region, **options)(x)
    pairs = zip(level.factors, region.factors, strict=True)
    parts = (f.loadings if isinstance(f, Cover) else wiring.to_scipy() for f, wiring in pairs)
    inputs, outputs = region.edges[:2]
    weights = np.ravel(sparse.csr_array(reduce(sparse.kron, parts))[inputs, outputs])
    shares = weights / np.bincount(outputs, np.abs(weights))[outputs]
    layer = MaskedDense(region, x.shape[2], use_bias=False, **FIXED, **options)
    return with_weights(layer, x.shape[1:], shares[:, None, None] * np.eye(x.shape[2]))(x)
