"""The layers in other people's models."""

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import layers

import keras_geo as kg
from keras_geo.layers import GeoConv, MaskedDense, Pooling, Unpooling
from tests.support import assert_all_close, cloud, masks, normal

WIRINGS = {"line": kg.Line(12).neighbors(), "points": cloud(12).neighbors()}
each_local_layer = pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda k=k, w=w, **o: k(w, 2, **o), id=f"{k.__name__} on {name}")
        for k in (MaskedDense, GeoConv)
        for name, w in WIRINGS.items()
    ],
)
X, Y = normal(4, 12, 2), normal(4, 12, 2, seed=1)


def stepped(*stack):
    """Returns the change in each weight after one step of plain gradient descent."""
    x = inputs = keras.Input(X.shape[1:])
    for layer in stack:
        x = layer(x)
    model = keras.Model(inputs, x)
    model.compile(keras.optimizers.SGD(1.0), "mse")
    before = model.get_weights()
    model.train_on_batch(X, Y)
    return [new - old for new, old in zip(model.get_weights(), before, strict=True)]


@each_local_layer
def test_a_layer_used_twice_gets_the_sum_of_both_gradients(make):
    twice, first, second = (
        make(activation="tanh", kernel_initializer=keras.initializers.LecunUniform(0))
        for _ in "abc"
    )
    apart = stepped(first, second)
    assert_all_close(stepped(twice, twice), [apart[0] + apart[2], apart[1] + apart[3]])


@each_local_layer
def test_a_frozen_layer_keeps_its_weights_and_passes_gradients_on(make):
    changes = stepped(layers.Dense(2), make(trainable=False))
    assert [bool(change.any()) for change in changes] == [True, True, False, False]


@each_local_layer
def test_regularizers_add_their_terms_and_constraints_hold(make):
    penalties = dict.fromkeys(
        ("kernel_regularizer", "bias_regularizer", "activity_regularizer"), "l2"
    )
    layer = make(bias_initializer="ones", kernel_constraint="non_neg", **penalties)
    y = np.asarray(layer(X))
    weights = 0.01 * sum(np.sum(values**2) for values in layer.get_weights())
    assert float(sum(layer.losses)) - weights in (
        pytest.approx(0.01 * np.sum(y**2) / rows, rel=1e-3) for rows in (1, len(X))
    )
    stepped(layer)
    assert layer.kernel.numpy().min() == 0


@pytest.mark.filterwarnings("error:.*mask")
@pytest.mark.parametrize("mode", ["average", "max"])
@pytest.mark.parametrize("shared", [True, False])
def test_padding_that_keras_masks_changes_nothing(mode, shared):
    def network(n):
        line = kg.Line(n)
        coarse, pooling = line.coarsen()
        local = GeoConv if shared else MaskedDense
        options = {"kernel_initializer": "ones", "bias_initializer": "ones"}
        return keras.Sequential(
            [
                keras.Input((n, 2)),
                layers.Masking(9.0),
                local(line.neighbors(), **options),
                Pooling(pooling, mode),
                local(coarse.neighbors(), **options),
                Unpooling(pooling),
                local(line.neighbors(), **options),
                layers.GlobalAveragePooling1D(),
            ]
        )

    padded = np.pad(X[:, :6], [(0, 0), (0, 6), (0, 0)], constant_values=9)
    assert_all_close([network(12).predict(padded, verbose=0)], [network(6)(X[:, :6])])


@pytest.mark.parametrize(("mode", "expected"), [("average", [-2, -3, 0]), ("max", [-1, -3, 0])])
def test_pooling_skips_masked_nodes(mode, expected):
    layer = Pooling(np.array([[1, 0, 0], [1, 1, 0], [1, 1, 1]]), mode)
    x, mask = np.array([[-1.0, -3.0, 50.0]]), keras.ops.array([[True, True, False]])
    assert_all_close([layer(x, mask=mask)], [[expected]])
    assert np.asarray(layer.compute_mask(x, mask)).tolist() == [[True, True, False]]


@given(masks(12), st.randoms(use_true_random=True))
def test_relabelling_the_nodes_relabels_the_output(mask, random):
    mask = mask[:, mask.any(axis=0)]
    rows, columns = (random.sample(range(size), size) for size in mask.shape)
    x, values = normal(2, len(mask), 2), normal(*mask.shape, 2, 2, seed=1)
    taps = np.arange(mask.size).reshape(mask.shape) % 2

    def outputs(x, mask, values, taps):
        masked = MaskedDense(mask, use_bias=False)
        masked.build(x.shape)
        masked.set_weights([values.swapaxes(0, 1)[mask.T]])
        wiring = kg.Wiring(*mask.nonzero(), shape=mask.shape, taps=taps[mask])
        shared = GeoConv(wiring, kernel_initializer=keras.initializers.RandomNormal(seed=0))
        return [np.asarray(f(x)) for f in (masked, shared, Pooling(mask), Pooling(mask, "max"))]

    relabelled = outputs(x[:, rows], *(a[rows][:, columns] for a in (mask, values, taps)))
    assert_all_close(relabelled, [y[:, columns] for y in outputs(x, mask, values, taps)])


@pytest.mark.parametrize("initializer", ["orthogonal", "lecun_normal"])
def test_starting_weights_do_not_shrink_with_the_nodes(initializer):
    layer = MaskedDense(kg.Line(2_000).neighbors(), 4, kernel_initializer=initializer)
    assert np.std(np.asarray(layer(normal(8, 2_000, 4)))) == pytest.approx(1, rel=0.1)


def test_a_norm_over_unshared_edges_is_refused():
    wiring = (cloud(5) * kg.Line(4)).neighbors()
    with pytest.raises(ValueError, match="would span all"):
        GeoConv(wiring, share_weights=(False, True), kernel_constraint="max_norm")


@pytest.mark.parametrize("shape", [(5,), (5, 2)])
@pytest.mark.parametrize(
    "make",
    [
        lambda: kg.layers.MaskedDense(np.ones((5, 3)), channels=2),
        lambda: kg.layers.MaskedDense(np.ones((5, 3))),
        lambda: kg.layers.GeoConv(kg.Line(5).neighbors(), 2),
        lambda: kg.layers.Pooling(kg.Line(5).coarsen()[1]),
        lambda: kg.layers.Pooling(np.ones((5, 3)), "max"),
        lambda: kg.layers.Unpooling(kg.Line(10).coarsen()[1]),
    ],
)
def test_a_layer_builds_after_masking_in_a_functional_model(make, shape):
    inputs, layer, x = keras.Input(shape), make(), normal(4, *shape)
    x[0], x[1, 2:] = 0, 0
    model = keras.Model(inputs, layer(keras.layers.Masking()(inputs)))
    expected = layer(keras.layers.Masking()(x))
    assert_all_close([model.predict(x, verbose=0)], [expected])
