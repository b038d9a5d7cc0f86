import itertools

import keras
import networkx
import numpy as np
import pytest
from keras import ops

import keras_geo as kg
from keras_geo.geometry import ProductWiring, strided
from keras_geo.layers import GeoConv
from keras_geo.layers.kernels import SharedProduct, _shared
from tests.support import assert_all_close, cloud, normal, star, value_and_gradients


def randomized(layer, x):
    layer.build(x.shape)
    layer.set_weights([normal(*w.shape, seed=i) for i, w in enumerate(layer.get_weights())])
    return layer


@pytest.mark.parametrize(
    ("shape", "radius"), [((9,), 2), ((6, 5), 1), ((4, 5, 3), 1), ((50, 70, 66), 1)]
)
def test_equals_keras_convolution(shape, radius):
    x = normal(2, *shape, 2)
    layer = randomized(GeoConv(kg.Grid(*shape, radius=radius).neighbors(), 3), x.reshape(2, -1, 2))
    native = getattr(keras.layers, f"Conv{len(shape)}D")(3, 2 * radius + 1, padding="same")
    native.build(x.shape)
    native.set_weights([layer.kernel.numpy().reshape(native.kernel.shape), layer.bias.numpy()])
    assert_all_close([layer(x.reshape(2, -1, 2))], [ops.reshape(native(x), (2, -1, 3))])


def test_a_lattice_runs_on_one_native_convolution(monkeypatch):
    calls, conv = [], ops.conv
    monkeypatch.setattr(ops, "conv", lambda *a, **k: calls.append(a[1].shape) or conv(*a, **k))
    GeoConv(kg.Grid(6, 7, periodic=(True, False)).neighbors(), 4)(normal(1, 42, 2))
    assert calls == [(3, 3, 2, 4)]


@pytest.mark.parametrize(
    ("geometry", "shared"),
    [
        (kg.Circle(11, radius=2), True),
        (kg.Circle(4, radius=5), True),
        (kg.Grid(5, 6, periodic=True), True),
        (kg.Grid(5, 5) * kg.Circle(16), True),
        (cloud(60, num_neighbors=2) * kg.Circle(7), (False, True)),
    ],
    ids=repr,
)
def test_a_rotated_input_gives_a_rotated_output(geometry, shared):
    def rotate(values):
        return np.roll(np.reshape(values, (2, *geometry.shape, -1)), 3, -2).reshape(values.shape)

    x = normal(2, geometry.num_nodes, 2)
    layer = randomized(GeoConv(geometry.neighbors(), 3, share_weights=shared), x)
    assert_all_close([layer(rotate(x))], [rotate(np.asarray(layer(x)))])


def selector(wiring, shared):
    """Returns `(rows, inputs, outputs)`: what each kernel row multiplies, by the definition."""
    inputs, outputs, _, taps = wiring.edges
    rows = taps if shared else np.arange(wiring.num_edges)
    table = np.zeros((rows.max() + 1, *wiring.shape), "float32")
    table[rows, inputs, outputs] = 1
    return table / np.maximum(table.sum(axis=1, keepdims=True), 1)


PRODUCTS = [
    cloud(12, num_neighbors=3),
    kg.Line.from_positions([1, 2, 4, 50, 51]),
    star(5) * kg.Line(4),
    kg.Circle(4) * kg.Graph(networkx.path_graph(4), hops=2) * kg.Line(2),
]


@pytest.mark.parametrize("waste", [0, 100], ids=["sparse", "folded"])
@pytest.mark.parametrize(
    ("geometry", "shared"),
    [(g, s) for g in PRODUCTS for s in itertools.product([True, False], repeat=len(g.shape))],
    ids=repr,
)
def test_every_method_equals_the_dense_definition(geometry, shared, waste, monkeypatch):
    monkeypatch.setattr(_shared, "_MAX_WASTE", waste)
    wiring, table = geometry.neighbors(), np.ones((1, 1, 1), "float32")
    for factor, share in zip(wiring.factors, shared, strict=True):
        table = np.kron(table, selector(factor, share))
    x, kernel = normal(3, geometry.num_nodes, 2), normal(len(table), 2, 3, seed=1)
    dy = normal(3, geometry.num_nodes, 3, seed=9)
    expected = [
        np.einsum("bic,rio,rcd->bod", x, table, kernel, optimize=True),
        np.einsum("bod,rio,rcd->bic", dy, table, kernel, optimize=True),
        np.einsum("bic,rio,bod->rcd", x, table, dy, optimize=True),
    ]
    assert_all_close(value_and_gradients(SharedProduct(wiring, shared), x, kernel), expected)


@pytest.mark.parametrize("stride", [2, 3])
@pytest.mark.parametrize("axis", [kg.Line(10, radius=2), kg.Circle(11), kg.Line(9)], ids=repr)
@pytest.mark.parametrize("other", [kg.Line(1), cloud(40, num_neighbors=2)], ids=repr)
def test_a_strided_wiring_gives_every_so_many_outputs(axis, stride, other):
    near, shared = other.neighbors(), (other.num_nodes == 1, True)
    x = normal(2, other.num_nodes * axis.num_nodes, 2)
    whole, part = (
        randomized(GeoConv(ProductWiring([near, own]), 3, share_weights=shared), x)
        for own in (axis.neighbors(), strided(axis.neighbors(), stride))
    )
    assert part._product._factors[1].window.stride == stride
    expected = np.reshape(whole(x), (2, other.num_nodes, -1, 3))[:, :, ::stride]
    assert_all_close([part(x)], [expected.reshape(2, -1, 3)])


def test_an_unshared_factor_has_a_bias_per_node():
    x = np.zeros((1, 20, 1), "float32")
    layer = GeoConv((kg.Line(4) * star(5)).neighbors(), 2, share_weights=(True, False))
    y = np.reshape(randomized(layer, x)(x), (4, 5, 2))
    assert layer.kernel.shape == (3 * 13, 1, 2)
    np.testing.assert_array_equal(y, np.tile(layer.bias.numpy(), (4, 1, 1)))


@pytest.mark.parametrize("geometry", [kg.Line(300), cloud(300), kg.Grid(9, 9, 8)], ids=repr)
def test_the_first_adam_step_equals_the_rate(geometry):
    layer, x = GeoConv(geometry.neighbors(), 2), normal(4, geometry.num_nodes, 2)
    model = keras.Sequential([keras.Input(x.shape[1:]), layer])
    model.compile(keras.optimizers.Adam(0.001), "mse")
    before = layer.kernel.numpy()
    model.train_on_batch(x, 1_000 * x)
    np.testing.assert_allclose(abs(layer.kernel.numpy() - before), 0.001, rtol=0.02)


def test_bad_input_is_explained():
    with pytest.raises(ValueError, match=r"no taps.*MaskedDense"):
        GeoConv(np.eye(3))
    with pytest.raises(ValueError, match="there are 2 axes"):
        GeoConv(kg.Grid(3, 3).neighbors(), share_weights=[True])
    with pytest.raises(TypeError, match=r"geometry\.neighbors\(\)"):
        GeoConv(kg.Line(3))
