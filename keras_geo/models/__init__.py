"""Whole models: building them from a geometry, and exporting them."""

from keras_geo.models._build import build_model
from keras_geo.models._export import export

__all__ = ["build_model", "export"]
