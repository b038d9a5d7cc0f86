"""The families of paths that an estimator tries. A new one is a `Family` in this list."""

from keras_geo.estimators._search import Search
from keras_geo.estimators.paths._columns import Columns
from keras_geo.estimators.paths._components import Components
from keras_geo.estimators.paths._covariance import Covariance
from keras_geo.estimators.paths._family import Family
from keras_geo.estimators.paths._images import Edges, Textures
from keras_geo.estimators.paths._nodes import LocalLayer, NodeMeans
from keras_geo.estimators.paths._patterns import Patterns
from keras_geo.geometry import Layout, Sum
from keras_geo.linear import join_blocks
from keras_geo.preprocessing import Features, steps_of_blocks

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


def run_families(search: Search) -> Search:
    """Tries every family: on the whole row or, of a sum, on each block and then on all together."""
    if search.options.paths == "plain" or not isinstance(search.layout.geometry, Sum):
        for family in FAMILIES:
            family.run(search)
        return search
    steps = iter(steps_of_blocks(search.options.steps, search.layout))

    def explore(columns: Features, layout: Layout) -> Search:
        return run_families(search.on_block(columns, layout, next(steps)))

    for candidate in join_blocks(search, explore):
        search.screened(candidate)
        search.random_features(candidate)
    return search
