"""What `build_model`'s options do to the network."""

import keras
import numpy as np
import pytest
from scipy import sparse

import keras_geo as kg
from keras_geo.layers import GeoConv, MaskedDense, Pooling
from tests.support import (
    assert_all_close,
    cloud,
    dense,
    normal,
    pathways,
    star,
    value_and_gradients,
)


def of_type(model, kind):
    return [layer for layer in model.layers if isinstance(layer, kind)]


def reach(model, layer, node):
    """The features that one node of a layer depends on."""
    part = keras.Model(model.input, model.get_layer(layer).output)
    x = normal(1, *model.input_shape[1:])
    return np.flatnonzero(value_and_gradients(lambda x: part(x)[:, node], x)[1])


def test_the_plain_form_is_masked_layers_and_a_dense_head():
    geometry, x = star(9), normal(5, 9)
    model = kg.build_model(
        geometry,
        3,
        channels=1,
        pooling=None,
        head="flatten",
        linear_path=False,
        share_weights=False,
        seed=0,
    )
    weighted = [layer for layer in model.layers if layer.weights]
    assert list(map(type, weighted)) == [MaskedDense] * 3 + [keras.layers.Dense]
    expected = x
    for layer in weighted[:3]:
        kernel = np.zeros((9, 9))
        kernel[geometry.neighbors().edges[:2]] = layer.kernel.numpy().ravel()
        expected = np.maximum(expected @ kernel, 0)
    assert np.any(expected)
    assert_all_close([model(x)], [expected @ weighted[3].kernel.numpy()])


@pytest.mark.parametrize(
    ("options", "inputs", "outputs"),
    [
        ({}, (), (1,)),
        ({"num_outputs": 3}, (), (3,)),
        ({"num_classes": 4, "input_channels": 2}, (2,), (4,)),
        ({"num_classes": 4, "num_outputs": 3, "head": "average"}, (), (3, 4)),
        ({"head": "per_feature"}, (), (5, 6)),
        ({"head": "per_feature", "num_outputs": 2, "input_channels": 3}, (3,), (5, 6, 2)),
        ({"head": "per_feature", "num_classes": 3, "linear_path": True}, (), (5, 6, 3)),
        ({"head": "per_feature", "filters": "circle(4)", "input_channels": 2}, (2,), (5, 6)),
        ({"filters": kg.KleinBottle(2, 4), "pooling": "max"}, (), (1,)),
        ({"filters": kg.Circle(8), "pooling": None, "share_weights": False}, (), (1,)),
    ],
    ids=str,
)
def test_every_task_has_its_shapes_and_learns(options, inputs, outputs):
    model = kg.build_model("grid(5, 6)", 2, channels=3, seed=0, **options)
    assert (model.input_shape, model.output_shape) == ((None, 5, 6, *inputs), (None, *outputs))
    x = normal(8, 5, 6, *inputs)
    y = normal(8, *outputs)
    y = y.argmax(axis=-1) if "num_classes" in options else y
    model.optimizer.learning_rate = 1e-3
    losses = [np.ravel(model.train_on_batch(x, y))[0] for _ in range(30)]
    assert losses[-1] < losses[0]


def test_pooling_halves_until_a_level_is_too_small():
    model = kg.build_model(kg.Line(9), 6, channels=[1, 2, 3, 4, 5, 6], pool_size=2)
    shapes = [layer.output.shape[1:] for layer in of_type(model, GeoConv)]
    assert shapes == [(9, 1), (5, 2), (3, 3), (2, 4), (2, 5), (2, 6)]


def test_a_graph_with_lone_nodes_builds_under_any_seed():
    edges = ([0, 1, 2, 4, 5, 6], [1, 2, 0, 5, 6, 7])
    graph = kg.Graph(sparse.coo_array((np.ones(6), edges), shape=(9, 9)))
    for seed in range(20):
        model = kg.build_model(graph, 3, seed=seed)
        assert np.isfinite(model(normal(2, 9))).all()
    poolings = [dense(layer.wiring) for layer in of_type(model, Pooling)]
    assert poolings
    assert all(p.any(axis=0).all() and p.any(axis=1).all() for p in poolings)


def test_electrodes_by_time_shares_over_time_only():
    electrodes = cloud(10, num_neighbors=2)
    layer = kg.build_model(electrodes * kg.Line(50), 1, channels=2).get_layer("local_1")
    assert layer.kernel.shape == (electrodes.neighbors().num_edges * 9, 3, 2)


@pytest.mark.parametrize(("radius", "pool_size", "least"), [(1, 4, 750), (2, 4, 1_000)])
def test_five_plain_layers_can_span_a_thousand_points(radius, pool_size, least):
    options = {"pool_size": pool_size, "channels": 2, "activation": "tanh", "blocks": "plain"}
    model = kg.build_model(kg.Line(1_000, radius=radius), 5, seed=0, **options)
    assert len(reach(model, "local_5", 1)) >= least


@pytest.mark.parametrize(
    ("geometry", "taps", "nodes"),
    [
        (kg.Line(1_000), 9, [1_000, 250, 63]),
        (kg.Line(40, radius=6), 13, [40, 40, 40]),
        (kg.Line.from_positions(np.arange(200, 0, -1) ** 1.1), 9, [200, 100, 50]),
        (kg.Grid(28, 28), 25, [784, 196, 49]),
    ],
    ids=repr,
)
def test_the_receptive_field_and_the_pooling_follow_the_geometry(geometry, taps, nodes):
    layers = of_type(kg.build_model(geometry, 3), GeoConv)
    assert [layer.output.shape[1] for layer in layers] == nodes
    assert {layer.kernel.shape[0] for layer in layers} == {taps}


def test_plain_blocks_are_a_bare_stack_with_adam():
    model = kg.build_model(kg.Line(64), 3, blocks="plain")
    weighted = [layer for layer in model.layers if layer.weights]
    shapes = [(3, 1, 16), (3, 16, 32), (3, 32, 64), (16 * 64, 1)]
    assert [tuple(layer.kernel.shape) for layer in weighted] == shapes
    assert type(model.optimizer) is keras.optimizers.Adam


@pytest.mark.parametrize("geometry", [kg.Line(9), star(9), cloud(4) * kg.Circle(9)], ids=repr)
def test_a_deep_network_starts_by_passing_its_input_on(geometry):
    model = kg.build_model(geometry, 40, channels=4, pooling=None, activation=None, seed=0)
    layer = model.get_layer("local_20")
    x = normal(50, *layer.input.shape[1:])
    assert np.corrcoef(x.ravel(), np.ravel(layer(x)))[0, 1] > 0.9


def test_an_outline_may_start_anywhere():
    x = normal(6, 128) + np.arange(128)
    model = kg.build_model(kg.Circle(128), 3, num_classes=3, adapt_to=x, seed=0)
    model.train_on_batch(x, np.arange(6) % 3)
    assert_all_close([model(np.roll(x, 20, axis=1))], [model(x)], 1e-5)
    assert np.abs(model(x[:, ::-1]) - model(x)).max() > 1e-4


def test_the_plain_mapper_form_starts_from_node_means():
    geometry, x = pathways(), normal(3, 15)
    model = kg.build_model(geometry, 1, membership="mean", blocks="plain")
    means = keras.Model(model.input, model.get_layer("membership").output)(x)
    members = dense(geometry.membership)
    assert_all_close([means[..., 0]], [x @ members / members.sum(axis=0)])


def test_the_linear_path_adds_a_linear_map():
    x, kernel = normal(4, 9), normal(9, 1, seed=1)
    model = kg.build_model(star(9), 2, blocks="plain", seed=0)
    before = model(x)
    model.get_layer("linear_path").set_weights([kernel])
    assert_all_close([model(x) - before], [x @ kernel])


def test_layers_after_filters_are_local_in_place_and_angle():
    model = kg.build_model("grid(16, 16)", 2, filters="circle(16)")
    first, second = (model.get_layer(f"local_{number}").wiring for number in (1, 2))
    assert first == (kg.Grid(8, 8) * kg.Circle(8)).neighbors()
    assert second == (kg.Grid(4, 4) * kg.Circle(4)).neighbors()


@pytest.mark.parametrize("geometry", [kg.Line(64), cloud(30), pathways()], ids=repr)
def test_per_feature_keeps_the_detail_that_pooling_drops(geometry):
    x = normal(256, *geometry.input_shape)
    model = kg.build_model(
        geometry,
        3,
        head="per_feature",
        linear_path=False,
        channels=4,
        pool_size=2,
        dropout=0,
        seed=0,
    )
    model.optimizer.learning_rate = 0.02
    model.fit(np.tile(x, (15, 1)), np.tile(x, (15, 1)), verbose=0)
    assert np.mean((np.asarray(model(x)) - x) ** 2) < 0.1


def test_a_seed_fixes_the_weights_and_leaves_global_state_alone():
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other = (kg.build_model(star(9), 2, seed=s).get_weights() for s in (1, 1, 2))
    assert_all_close(first, again, 0)
    assert any((a != b).all() for a, b in zip(first, other, strict=True))
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_the_summary_names_each_stage(capsys):
    kg.build_model(pathways(), 2, num_classes=2).summary(line_length=140)
    text = capsys.readouterr().out
    for name in ("features", "membership", "local_1", "pool_2", "local_2", "linear_path", "head"):
        assert name in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": 0}, "`depth` must be a whole number of at least 1, but it is 0"),
        ({"depth": 10**9}, "limit is 100"),
        ({"geometry": "gird(4, 4)"}, "gird"),
        ({"num_classes": 1}, "`num_classes`.*at least 2"),
        ({"channels": [4]}, r"`channels` is \[4\], and `depth` is 2"),
        ({"pooling": "avg"}, "'avg'. Choose one of 'average'"),
        ({"pool_size": 3}, "power of two"),
        ({"head": "mean"}, "`head` cannot be 'mean'"),
        ({"share_weights": [True, False]}, "there is 1 axis"),
        ({"filters": "circle(8)"}, r"apply to an image, but the geometry is Line\(8\)"),
        ({"blocks": "deep"}, "`blocks` cannot be 'deep'"),
        ({"augment": True, "head": "per_feature"}, "moves the features"),
        ({"preprocessing": "snv"}, "Pass `adapt_to`"),
        ({"dropout": 1}, "`dropout` is 1"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        kg.build_model(**{"geometry": "line(8)", "depth": 2, **options})


@pytest.mark.parametrize("options", [{"num_classes": 2}, {"head": "per_feature"}], ids=str)
@pytest.mark.parametrize(
    "geometry",
    [pathways() * kg.Line(6), kg.Line.from_positions([9, 8, 7.1, 6, 1, 0.5, 30, 31]), kg.Line(1)],
    ids=repr,
)
def test_sets_gaps_and_a_single_feature_train(geometry, options):
    model, x = kg.build_model(geometry, 2, seed=0, **options), normal(6, *geometry.input_shape)
    before = model(x)
    model.train_on_batch(x, np.arange(6) % 2 if "num_classes" in options else x)
    assert np.isfinite(model(x)).all()
    assert np.any(model(x) != before)
