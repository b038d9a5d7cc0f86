"""The families of paths that an estimator tries. A new one is a `Family` in this list."""

from keras_geo.estimators.paths._columns import Columns
from keras_geo.estimators.paths._components import Components
from keras_geo.estimators.paths._covariance import Covariance
from keras_geo.estimators.paths._family import Family
from keras_geo.estimators.paths._images import Edges, Textures
from keras_geo.estimators.paths._nodes import LocalLayer, NodeMeans
from keras_geo.estimators.paths._patterns import Patterns

FAMILIES: list[Family] = [
    Columns(),
    Components(),
    NodeMeans(),
    LocalLayer(),
    Edges(),
    Textures(),
    Covariance(),
    Patterns(),
]
"""In the order in which they run. `Columns` comes first, because it chooses the preprocessing."""
