"""Ridge regression, tuned on held-out rows, for any number of rows. Nothing here needs Keras."""

from keras_geo.ridge._problem import Head, Matrix, TrainingSet, Tuned
from keras_geo.ridge._ridge import ReweightedRidge, Ridge, limit_threads
from keras_geo.ridge._streaming import StreamedRidge

__all__ = [
    "Head",
    "Matrix",
    "ReweightedRidge",
    "Ridge",
    "StreamedRidge",
    "TrainingSet",
    "Tuned",
    "limit_threads",
]
