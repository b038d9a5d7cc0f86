"""The model behind the estimators: wide fixed paths with ridge heads, blended in one network."""

from keras_geo.ensemble._assembly import Ensemble, fit_ensemble
from keras_geo.ensemble._features import run_layers
from keras_geo.ensemble._layout import Layout
from keras_geo.ensemble._preprocessing import DERIVATIVES, read_steps
from keras_geo.ensemble._search import Options
from keras_geo.ensemble._targets import Labels, Quantities, Targets

__all__ = [
    "DERIVATIVES",
    "Ensemble",
    "Labels",
    "Layout",
    "Options",
    "Quantities",
    "Targets",
    "fit_ensemble",
    "read_steps",
    "run_layers",
]
