"""`from_neighbors` against a full table of distances."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance

import keras_geo as kg
from tests.support import dense, normal


@pytest.mark.parametrize("metric", ["correlation", "cosine", "euclidean", distance.chebyshev])
def test_joins_each_column_to_its_nearest(metric):
    X = normal(12, 50).astype(float) + (1e7 if metric == "euclidean" else 0.5)
    ranks = distance.cdist(X.T, X.T, metric).argsort(axis=1).argsort(axis=1)
    geometry = kg.from_neighbors(X, metric=metric, num_neighbors=3)
    np.testing.assert_array_equal(dense(geometry.neighbors()), (ranks <= 3) | (ranks.T <= 3))


def test_hamming_joins_the_columns_that_agree_most():
    X = np.repeat(normal(60, 5) > 0, 2, axis=1) ^ (normal(60, 10, seed=1) > 1.5)
    geometry = kg.from_neighbors(X, metric="hamming", num_neighbors=1)
    np.testing.assert_array_equal(dense(geometry.neighbors()), np.kron(np.eye(5), np.ones((2, 2))))


@pytest.mark.parametrize("varied", [0, 1, 4])
def test_constant_columns_have_no_neighbours_and_names_are_kept(varied):
    frame = pd.DataFrame(np.hstack([np.ones((9, 2)), normal(9, varied)])).add_prefix("gene")
    geometry = kg.from_neighbors(frame)
    assert geometry.neighbors().degrees.tolist() == [1, 1] + [varied] * varied
    assert geometry.feature_names == tuple(frame.columns)


def test_bad_input_is_explained():
    with pytest.raises(ValueError, match=r"`num_neighbors` must be .* it is 0"):
        kg.from_neighbors(normal(5, 5), num_neighbors=0)
    with pytest.raises(ValueError, match="X is inf in row 0 of column 1"):
        kg.from_neighbors([[0, np.inf], [1, 2]])
