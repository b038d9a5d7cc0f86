import keras
import numpy as np
import pytest
from hypothesis import given
from keras import ops

import keras_geo as kg
from keras_geo.layers import Pooling, Unpooling
from tests.support import (
    assert_all_close,
    cloud,
    dense,
    masks,
    normal,
    pathways,
    value_and_gradients,
)

WIRINGS = {
    "odd line": kg.Line(7).coarsen()[1],
    "grid with a flat axis": kg.Grid(5, 1, 4).coarsen()[1],
    "points": cloud(30).coarsen()[1],
    "weighted and overlapping": kg.Wiring(
        [0, 1, 1, 2], [0, 0, 1, 1], shape=(3, 2), weights=[1, 3, 2, 5]
    ),
    "line x groups x points": (kg.Line(3) * pathways() * cloud(6)).coarsen()[1],
    "points x circle": (cloud(6) * kg.Circle(5)).coarsen()[1],
}


def check(layer, matrix, mode="average"):
    def reference(x):
        if mode == "max":
            return ops.max(ops.where(matrix[:, :, None] > 0, x[:, :, None], -np.inf), axis=1)
        return ops.einsum("bic,io->boc", x, matrix / matrix.sum(axis=0))

    x = normal(3, len(matrix), 2)
    assert_all_close(value_and_gradients(layer, x), value_and_gradients(reference, x))


@pytest.mark.parametrize("name", WIRINGS)
def test_values_and_gradients_equal_the_dense_forms(name):
    wiring = WIRINGS[name]
    check(Pooling(wiring), dense(wiring))
    check(Pooling(wiring, "max"), dense(wiring), "max")
    check(Unpooling(wiring), dense(wiring).T)


@given(masks(8))
def test_any_mask(mask):
    mask = mask[:, mask.any(axis=0)].astype("float32")
    check(Pooling(mask), mask)
    check(Pooling(mask, "max"), mask, "max")


@pytest.mark.parametrize(
    ("mode", "native"),
    [("average", keras.layers.AveragePooling2D), ("max", keras.layers.MaxPooling2D)],
)
def test_a_grid_pools_as_keras_does(mode, native):
    x = normal(2, 7, 6, 3)
    y = Pooling(kg.Grid(7, 6).coarsen()[1], mode)(x.reshape(2, 42, 3))
    assert_all_close([y], [ops.reshape(native(2, padding="same")(x), (2, 12, 3))])


def test_a_long_average_is_summed_in_single_precision():
    y = Pooling(np.ones((1_000, 1)), dtype="mixed_bfloat16")(np.ones((1, 1_000)))
    assert float(ops.cast(y, "float32")[0, 0]) == 1


def test_bad_input_is_explained():
    with pytest.raises(ValueError, match="Column 1 of `wiring` has no edge"):
        Pooling(np.array([[1, 0], [1, 0]]))
    with pytest.raises(ValueError, match="Row 1 of `wiring` has no edge"):
        Unpooling(np.array([[1, 1], [0, 0]]))
    with pytest.raises(ValueError, match="cannot be 'mean'"):
        Pooling(np.eye(2), "mean")
