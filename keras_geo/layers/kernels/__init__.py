"""How sparse layers are computed. Nothing here is stored, so all of it can be retuned."""

from keras_geo.layers.kernels._convolution import conv
from keras_geo.layers.kernels._indexing import to_batch_first, to_node_major
from keras_geo.layers.kernels._precision import SPLIT_PRODUCTS, product
from keras_geo.layers.kernels._product import SparseProduct
from keras_geo.layers.kernels._resampling import Resampler
from keras_geo.layers.kernels._shared import SharedProduct
from keras_geo.layers.kernels._tables import constant, gather

__all__ = [
    "SPLIT_PRODUCTS",
    "Resampler",
    "SharedProduct",
    "SparseProduct",
    "constant",
    "conv",
    "gather",
    "product",
    "to_batch_first",
    "to_node_major",
]
