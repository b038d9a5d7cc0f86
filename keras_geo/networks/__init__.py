"""`build_model`: trainable networks from a geometry."""

from keras_geo.networks._build import build_model
from keras_geo.networks._data import TrainingData
from keras_geo.networks._edges import edge_responses, pool_patches
from keras_geo.networks._task import Task

__all__ = ["Task", "TrainingData", "build_model", "edge_responses", "pool_patches"]
