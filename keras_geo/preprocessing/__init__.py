"""Fits the layers between raw rows and a head: missing values, steps and scaling."""

from keras_geo.preprocessing._features import (
    EAGER_BATCHES,
    FIXED,
    Evaluator,
    Features,
    batch_size,
    dense,
    flatten,
    widest,
    with_weights,
)
from keras_geo.preprocessing._means import node_means
from keras_geo.preprocessing._missing import filled_columns, fit_imputer, flat_columns, interpolator
from keras_geo.preprocessing._placing import part_of, place, select
from keras_geo.preprocessing._scalings import (
    COMMON,
    FLOORED,
    SHRUNK,
    UNIT,
    Scaling,
    bound_nearly_constant,
    plausible_scalings,
)
from keras_geo.preprocessing._steps import (
    DERIVATIVES,
    Steps,
    plausible_steps,
    preprocess,
    read_steps,
    steps_of_blocks,
)

__all__ = [
    "COMMON",
    "DERIVATIVES",
    "EAGER_BATCHES",
    "FIXED",
    "FLOORED",
    "SHRUNK",
    "UNIT",
    "Evaluator",
    "Features",
    "Scaling",
    "Steps",
    "batch_size",
    "bound_nearly_constant",
    "dense",
    "filled_columns",
    "fit_imputer",
    "flat_columns",
    "flatten",
    "interpolator",
    "node_means",
    "part_of",
    "place",
    "plausible_scalings",
    "plausible_steps",
    "preprocess",
    "read_steps",
    "select",
    "steps_of_blocks",
    "widest",
    "with_weights",
]
