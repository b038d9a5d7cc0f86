"""The filters and their metric, against numerical integration."""

import numpy as np
import pytest
from scipy import integrate
from scipy.spatial import distance

import keras_geo as kg
from keras_geo.geometry._klein import klein_embedding
from tests.support import dense

KLEIN = [(np.pi * i / 3, 2 * np.pi * j / 5) for i in range(3) for j in range(5)]
CIRCLE = [(2 * np.pi * k / 16, np.pi / 2) for k in range(16)]


def klein_filter(y, x, a, b):
    t = x * np.cos(a) + y * np.sin(a)
    return t * np.sin(b) + (2 * t**2 - 1) * np.cos(b)


def l2_distance(first, second):
    def squared(y, x):
        return (klein_filter(y, x, *first) - klein_filter(y, x, *second)) ** 2

    return np.sqrt(integrate.dblquad(squared, -1, 1, -1, 1)[0])


@pytest.mark.parametrize("size", [3, 5])
@pytest.mark.parametrize(
    ("filters", "nodes"), [(kg.KleinBottle(3, 5), KLEIN), ("circle(16)", CIRCLE)]
)
def test_a_kernel_entry_is_the_integral_over_its_cell(filters, nodes, size):
    bank, cuts = kg.layers.FixedFilters(filters, size=size).bank, np.linspace(-1, 1, size + 1)
    assert bank.shape == (size, size, len(nodes))
    for row, column, node in np.ndindex(bank.shape):
        limits = (*cuts[column : column + 2], *cuts[row : row + 2])
        expected = integrate.dblquad(klein_filter, *limits, args=nodes[node])[0]
        assert bank[row, column, node] == pytest.approx(expected, abs=1e-6)


def test_neighbours_follow_the_l2_distance_between_filters():
    expected = distance.pdist(np.array(KLEIN), l2_distance)
    np.testing.assert_allclose(distance.pdist(klein_embedding(*np.transpose(KLEIN))), expected)
    near = dense(kg.KleinBottle(3, 5, radius=1.5).neighbors())
    assert (near == (distance.squareform(expected) <= 1.5)).all()
    assert 15 < near.sum() < 15 * 15
