import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from keras_geo._data import locate, measure


@given(st.integers(0, 999), st.integers(1, 9), st.booleans())
def test_statistics_equal_numpys_in_any_parts(seed, parts, thin):
    rng = np.random.default_rng(seed)
    X = rng.normal(3, 2, (30, 6)) * (rng.random((30, 6)) < 0.6)
    X[1:][rng.random((29, 6)) < 0.3] = np.nan
    found = measure(map(sparse.csr_array if thin else np.asarray, np.array_split(X, parts)))
    functions = (np.nanmean, np.nanvar, np.nanmin, np.nanmax)
    np.testing.assert_allclose(found[1:], [function(X, 0) for function in functions])
    pooled = found.pooled((3, 2), (0,))
    np.testing.assert_allclose(pooled.variance[0], np.nanvar(X.reshape(-1, 2), 0))


def test_names_match_exactly_or_else_in_the_one_spelling_that_fits():
    names = ["AA", "Aa", " Actb", "868,0", "-1.50"]
    assert locate(["Aa", "ACTB", "868", "-1.5", "x"], names).tolist() == [1, 2, 3, 4, -1]
    assert locate(["aa"], names).tolist() == [-1]
