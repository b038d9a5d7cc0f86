"""How sparse layers are computed. Nothing here is stored, so all of it can be retuned."""

from keras_geo.kernels._product import SparseProduct
from keras_geo.kernels._resampling import Resampler
from keras_geo.kernels._shared import SharedProduct

__all__ = ["Resampler", "SharedProduct", "SparseProduct"]
