"""Keras layers that compute over a geometry. All are batch-first, and run on TensorFlow and JAX."""

from keras_geo.layers._fixed_filters import FixedFilters
from keras_geo.layers._geo_conv import GeoConv
from keras_geo.layers._masked_dense import MaskedDense
from keras_geo.layers._pooling import Pooling, Unpooling

__all__ = ["FixedFilters", "GeoConv", "MaskedDense", "Pooling", "Unpooling"]
