"""What every layer promises."""

import json

import keras
import numpy as np
import pytest

import keras_geo as kg
from keras_geo.layers import FixedFilters, GeoConv, MaskedDense, Pooling, Unpooling
from tests.support import (
    ON_TENSORFLOW,
    assert_all_close,
    cloud,
    normal,
    pathways,
    value_and_gradients,
)

MIXED = cloud(40, num_neighbors=2) * kg.Line(3)
CASES = {
    "masked": (lambda **o: MaskedDense(normal(9, 5) > 0, 3, activation="tanh", **o), (9, 2)),
    "masked, flat": (lambda **o: MaskedDense(kg.Line(400).neighbors(), **o), (400,)),
    "conv on a torus": (
        lambda **o: GeoConv(kg.Grid(4, 5, periodic=True).neighbors(), 2, **o),
        (20,),
    ),
    "conv on points": (lambda **o: GeoConv(cloud(20).neighbors(), 2, **o), (20, 3)),
    "conv over time": (
        lambda **o: GeoConv(MIXED.neighbors(), 2, share_weights=(False, True), **o),
        (120, 2),
    ),
    "conv, folded": (lambda **o: GeoConv(kg.Grid(4, 5, 3).neighbors(), 2, **o), (60, 1)),
    "pooling": (lambda **o: Pooling(MIXED.coarsen()[1], **o), (120, 2)),
    "max pooling": (lambda **o: Pooling(pathways().membership, "max", **o), (15,)),
    "unpooling": (lambda **o: Unpooling(kg.Grid(5, 4).coarsen()[1], **o), (6, 2)),
    "filters": (lambda **o: FixedFilters(kg.KleinBottle(2, 4), periodic=True, **o), (5, 4, 2)),
}


@pytest.fixture(params=CASES.values(), ids=CASES)
def case(request):
    return request.param


def wrap(layer, shape):
    model = keras.Sequential([keras.Input(shape), layer])
    model.set_weights([normal(*w.shape, seed=i) for i, w in enumerate(model.get_weights())])
    return model


def test_shapes_are_as_declared_and_samples_are_independent(case):
    make, shape = case
    layer, x = make(), normal(3, *shape)
    y = np.asarray(layer(x))
    assert y.shape == layer.compute_output_shape(x.shape)
    assert_all_close([layer(x[1:2])], [y[1:2]])
    assert tuple(layer(x[:0]).shape) == (0, *y.shape[1:])
    assert all(variable.dtype == "float32" for variable in layer.variables)


def test_integers_are_taken_as_numbers(case):
    make, shape = case
    layer, x = make(), (normal(2, *shape) * 5).astype("int32")
    assert_all_close([layer(x)], [layer(x.astype("float32"))])


def test_survives_json_saving_and_cloning(case, tmp_path):
    make, shape = case
    model, x = wrap(make(), shape), normal(3, *shape)
    model.save(tmp_path / "model.keras")
    clone = keras.models.clone_model(model)
    clone.set_weights(model.get_weights())
    for other in (keras.models.load_model(tmp_path / "model.keras"), clone):
        np.testing.assert_array_equal(other(x), model(x))
    config = model.layers[0].get_config()
    assert type(model.layers[0]).from_config(json.loads(json.dumps(config))).get_config() == config


def test_xla_and_inference_give_the_same_values_and_gradients(case):
    make, shape = case
    model, x = wrap(make(), shape), normal(3, *shape)
    expected = value_and_gradients(lambda x: model(x, training=False), x)
    assert_all_close(value_and_gradients(lambda x: model(x, training=True), x, xla=True), expected)


@pytest.mark.parametrize(
    "policy", ["mixed_float16", "mixed_bfloat16", "float16", "bfloat16", "float64"]
)
def test_every_dtype_policy_is_close(case, policy):
    make, shape = case
    if policy == "float64" and not ON_TENSORFLOW:
        pytest.skip("JAX has float64 only by a global setting")
    x = normal(3, *shape)
    y = wrap(make(dtype=policy), shape)(x)
    assert keras.ops.dtype(y) == policy.removeprefix("mixed_")
    assert_all_close([keras.ops.cast(y, "float32")], [wrap(make(), shape)(x)], 0.1)


def test_a_misspelt_option_fails(case):
    with pytest.raises(ValueError, match="activaton"):
        case[0](activaton="relu")
