"""The families of paths that an estimator tries. A new one is a `Family` in this list."""

from keras_geo.estimators._search import Search
from keras_geo.estimators.paths._columns import Columns
from keras_geo.estimators.paths._components import Components
from keras_geo.estimators.paths._covariance import Covariance
from keras_geo.estimators.paths._family import Family, FilterFamily
from keras_geo.estimators.paths._images import Edges, Textures
from keras_geo.estimators.paths._nodes import LocalLayer, NodeMeans
from keras_geo.estimators.paths._patterns import Patterns
from keras_geo.estimators.paths._shapelets import RandomShapelets
from keras_geo.geometry import Layout, Sum
from keras_geo.linear import join_blocks
from keras_geo.preprocessing import Features, steps_of_blocks

_FEW_HELD = 50

FAMILIES: list[Family] = [
    Columns(),
    Components(),
    NodeMeans(),
    LocalLayer(),
    Edges(),
    Textures(),
    Covariance(),
    Patterns(),
    RandomShapelets(),
]
"""In the order in which they run. `Columns` comes first, because it chooses the preprocessing."""


def run_families(search: Search) -> Search:
    """Tries every family: on the whole row or, of a sum, on each block and then on all together."""
    if search.options.paths == "plain" or not isinstance(search.layout.geometry, Sum):
        filtered: list[bool] = []
        for family in FAMILIES:
            family.run(search)
            filtered += [isinstance(family, FilterFamily)] * (len(search.paths) - len(filtered))
        if search.is_few_labels and any(filtered):
            # Of so many variants on the columns, some fit a few held-out rows by chance.
            doubt = filtered.count(False) * _FEW_HELD / max(len(search.training.held), 1)
            pairs = zip(search.paths, filtered, strict=True)
            search.paths = [path if own else path._replace(doubt=doubt) for path, own in pairs]
        return search
    steps = iter(steps_of_blocks(search.options.steps, search.layout))

    def explore(columns: Features, layout: Layout) -> Search:
        return run_families(search.on_block(columns, layout, next(steps)))

    for candidate in join_blocks(search, explore):
        search.screened(candidate)
        search.random_features(candidate)
    return search
