"""`discover` finds planted lattices, and none where there is none."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import keras_geo as kg
from keras_geo.learn._discovery import find_lattice
from tests.support import assert_all_close, dense, grouped_columns, normal


def field(rows, *shape, mode="reflect"):
    """Smooth random samples on a lattice, flattened."""
    smooth = ndimage.gaussian_filter(normal(rows, *shape), (0, *[1.2] * len(shape)), mode=mode)
    return (smooth + 0.02 * normal(rows, *shape, seed=1)).reshape(rows, -1)


def spikes():
    peaks = np.abs(normal(200, 120)) * (normal(200, 120, seed=1) > 1.9)
    return ndimage.gaussian_filter1d(30 * peaks, 1) + normal(200, 120, seed=2)


CASES = {
    "line": (lambda: field(60, 80), kg.Line(80)),
    "circle": (lambda: field(60, 81, mode="wrap"), kg.Circle(81)),
    "weak": (lambda: normal(400, 61)[:, 1:] + 0.4 * normal(400, 61)[:, :-1], kg.Line(60)),
    "spiky": (spikes, kg.Line(120)),
    "grid": (lambda: field(500, 10, 14), kg.Grid(10, 14)),
}


def shuffled(X):
    order = np.random.default_rng(0).permutation(X.shape[1])
    return X[:, order], order


@pytest.mark.parametrize(("make", "lattice"), CASES.values(), ids=CASES)
def test_a_good_order_is_kept(make, lattice):
    found = kg.discover(make())
    assert (found.lattice, found.reordered) == (lattice, False)
    assert f"in their given order; agreement {found.agreement:.2f}" in repr(found)


@pytest.mark.parametrize(("make", "lattice"), CASES.values(), ids=CASES)
def test_shuffled_columns_get_their_true_neighbours_back(make, lattice):
    X, order = shuffled(make())
    found = kg.discover(X)
    members = dense(found.membership)
    near = members @ dense(found.neighbors()) @ members.T
    np.testing.assert_array_equal(near, dense(lattice.neighbors())[np.ix_(order, order)])
    assert found.reordered
    assert pickle.loads(pickle.dumps(found)) == found


@given(st.integers(2, 80), st.integers(1, 40), st.integers(1, 8), st.integers(0, 99))
def test_noise_and_clusters_are_no_lattice(rows, groups, size, seed):
    X = grouped_columns(rows, groups, size, seed=seed)
    assert find_lattice(X) is None
    assert find_lattice(shuffled(X)[0]) is None


def test_without_a_lattice_the_geometry_is_mappers():
    X = grouped_columns(50, 4, 20)
    assert kg.discover(X) == kg.from_mapper(X)


def test_the_network_equals_one_on_the_columns_put_in_order():
    X, _ = shuffled(field(500, 10, 14) * 9 + 4)
    found = kg.discover(X)
    images = (X @ dense(found.membership)).reshape(-1, *found.shape)
    for options in ({}, {"filters": "circle(4)"}):
        a = kg.build_model(found, 2, adapt_to=X, seed=0, **options)
        b = kg.build_model(found.lattice, 2, adapt_to=images, seed=0, **options)
        assert_all_close([a(X[:5])], [b(images[:5])])


def test_a_constant_column_takes_no_place_but_still_gets_an_output():
    X = np.column_stack([shuffled(field(60, 40))[0], np.ones(60)])
    found = kg.discover(X)
    assert (found.lattice, found.input_shape) == (kg.Line(40), (41,))
    assert kg.build_model(found, 2, head="per_feature")(X).shape == X.shape


def test_a_product_with_a_found_lattice_is_refused():
    with pytest.raises(ValueError, match="multiply its `lattice`"):
        kg.Line(3) * kg.discover(field(60, 40))


def test_a_constant_column_does_not_set_the_scale():
    X = np.column_stack([shuffled(field(60, 40))[0], np.full(60, 2e4)])
    scaling = kg.build_model(kg.discover(X), 2, adapt_to=X).get_layer("scaling")
    assert_all_close([scaling.scale.numpy()], [[X[:, :40].std()]])


@pytest.mark.parametrize("noise", [0, 1, 2, 3, 5])
def test_a_noisy_series_is_not_folded_into_a_grid(noise):
    found = find_lattice(normal(100, 210).cumsum(axis=1) + noise * normal(100, 210, seed=1))
    assert found is None or found.shape == (210,)
