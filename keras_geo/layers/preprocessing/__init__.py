"""The layers that take raw rows to standardised ones, and predictions back to their units."""

from keras_geo.layers.preprocessing._missing import Impute
from keras_geo.layers.preprocessing._normalizing import (
    LogCountsPerMillion,
    SavitzkyGolay,
    UnitLength,
    WindowedSum,
)
from keras_geo.layers.preprocessing._running import (
    Deviations,
    RunningStandardize,
    RunningUnstandardize,
    observe_targets,
)
from keras_geo.layers.preprocessing._scaling import Clip, Log, Measured, Standardize, Unstandardize

__all__ = [
    "Clip",
    "Deviations",
    "Impute",
    "Log",
    "LogCountsPerMillion",
    "Measured",
    "RunningStandardize",
    "RunningUnstandardize",
    "SavitzkyGolay",
    "Standardize",
    "UnitLength",
    "Unstandardize",
    "WindowedSum",
    "observe_targets",
]
