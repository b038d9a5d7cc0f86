"""Paths on the directions in which labelled and unlabelled rows vary most."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from keras_geo._data import measure
from keras_geo.estimators._search import Search
from keras_geo.estimators.paths._family import Family
from keras_geo.linear import Candidate
from keras_geo.preprocessing import COMMON, SHRUNK, Scaling, dense

_COUNTS = (16, 32, 64)


class Components(Family):
    """Ridge on a few leading principal components. They add to ridge only if more rows set them."""

    def run(self, search: Search) -> None:
        tensor, values = search.prepared_pool
        if values.shape[0] < 2 * len(search.training.scores) or search.options.paths == "geometric":
            return
        if not (counts := [count for count in _COUNTS if 4 * count <= min(values.shape)]):
            return
        scaling, seed = Scaling.of(tensor, measure(values), SHRUNK), search.random.integers(2**31)
        axes = randomized_svd(scaling.table(values), counts[-1], n_iter=4, random_state=seed)[2]
        layers = [dense(axes[:count].T, np.zeros(count))(scaling.tensor) for count in counts]
        for count, features in zip(counts, search.prepared.reach(layers), strict=True):
            name = search.named(f"{count} components of all rows")
            search.linear(Candidate.of(name, features, COMMON, geometric=False))
