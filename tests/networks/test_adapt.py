"""`adapt_to`: a model that takes and gives raw units."""

import keras
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import keras_geo as kg
from tests.support import assert_all_close, cloud, normal, pathways, star


def scaled(model, x):
    return np.asarray(keras.Model(model.input, model.get_layer("scaling").output)(x))


@pytest.mark.parametrize("plain", [True, False])
def test_units_do_not_change_what_is_learned(plain):
    x, y = normal(40, 9), normal(40, 2, seed=1)
    units = np.array([1e4, 1e-3])
    predictions = []
    for X, Y in ((x, y), (x * np.logspace(-4, 4, 9), (y + 5) * units)):
        options = {"blocks": "plain", "adapt_to": (X, Y)} if plain else {}
        model = kg.build_model(star(9), 2, num_outputs=2, seed=0, **options)
        model.fit(X, Y, epochs=3, shuffle=False, verbose=0)
        predictions.append(np.asarray(model(X)))
    assert_all_close([predictions[1] / units - 5], [predictions[0]], 1e-2)


def test_statistics_are_pooled_along_shared_axes_only():
    x = normal(30, 5, 6) * np.arange(1, 7) + np.arange(5)[:, None]
    model = kg.build_model(cloud(5) * kg.Line(6), 1, adapt_to=x)
    mean, scale = x.mean((0, 2), keepdims=True), x.std((0, 2), keepdims=True)
    assert_all_close([scaled(model, x)], [(x - mean) / scale])


def test_lone_missing_values_get_the_mean_and_constants_stay_in_proportion():
    x = normal(20, 9)
    x[:5, 0], x[:, 1], x[:, 2] = np.nan, 7, np.nan
    model = kg.build_model(kg.Graph(np.eye(9)), 2, adapt_to=x)
    expected = np.nan_to_num((x[:, 0] - np.nanmean(x[:, 0])) / np.nanstd(x[:, 0]))
    assert_all_close([scaled(model, x)[:, 0]], [expected])
    assert np.abs(scaled(model, np.full((1, 9), 8.0))[0, 1]) < 2
    assert np.isfinite(model.train_on_batch(x, normal(20)))


def test_a_sparse_table_gives_the_same_statistics():
    x = np.maximum(normal(20, 9), 0)
    a, b = (kg.build_model(star(9), 1, adapt_to=X) for X in (x, sparse.csr_array(x)))
    assert_all_close([scaled(a, x)], [scaled(b, x)], 1e-6)


def test_one_target_may_be_flat_or_a_column():
    x, y = normal(12, 8), normal(12, seed=1) * 30
    model = kg.build_model("line(8)", 1, adapt_to=(x, y))
    errors = np.asarray(model(x))[:, 0] - y
    expected = [np.mean(errors**2) / y.var(), np.sqrt(np.mean(errors**2))]
    for targets in (y, y[:, None]):
        model.make_test_function(force=True)
        assert_all_close(model.evaluate(x, targets, verbose=0), expected)


@pytest.mark.parametrize(
    ("adapt_to", "options", "message"),
    [
        (normal(5, 7), {}, r"shape \(8,\), but X has shape \(5, 7\)"),
        (normal(8, 5), {}, "pass `X.T`"),
        (normal(5, 8, 3), {}, "input_channels=3"),
        (np.full((5, 8), np.inf), {}, "X is inf in row 0 of column 0"),
        ((normal(5, 8), normal(4)), {}, "one row per sample"),
        ((normal(5, 8), normal(5, 2)), {}, "Set `num_outputs`"),
        ((normal(2, 8), [1, np.nan]), {}, "y is NaN in row 1"),
        ((normal(2, 8), [1, 2]), {"num_classes": 2}, "labels are 0 to 1, but y holds 2"),
        ((normal(2, 8), ["a", "b"]), {"num_classes": 2}, "y holds 'a'"),
    ],
)
def test_bad_data_is_explained(adapt_to, options, message):
    with pytest.raises(ValueError, match=message):
        kg.build_model("line(8)", 1, adapt_to=adapt_to, **options)


def test_named_columns_in_another_order_are_refused():
    frame = pd.DataFrame(normal(4, 15), columns=pathways().feature_names[::-1])
    with pytest.raises(ValueError, match="Column 0 of X is 'p14', where the geometry has 'p0'"):
        kg.build_model(pathways(), 1, adapt_to=frame)


def test_a_frame_may_hold_bools_and_nullable_numbers_and_the_pair_may_be_a_list():
    frame = pd.DataFrame({"a": pd.array([1, None, 3], "Float64"), "b": [True, False, True]})
    model = kg.build_model(star(2), 1, adapt_to=[frame, [1.0, 2.0, 3.0]])
    assert_all_close([model.get_layer("scaling").mean.numpy()], [[2, 2 / 3]])


def test_a_column_too_small_for_single_precision_counts_as_constant():
    X = normal(9, 3).astype(float) * [1, 1e-60, 1]
    model = kg.build_model(kg.Graph(np.ones((3, 3))), 1, adapt_to=X)
    assert_all_close([model(X)], [model(X * [1, 0, 1])])
    assert np.isfinite(model(X)).all()


def test_targets_at_each_feature_may_be_flat():
    X = normal(4, 2, 3)
    flat, shaped = (
        kg.build_model("grid(2, 3)", 1, head="per_feature", adapt_to=(X, y), seed=0).evaluate(X, y)
        for y in (X.reshape(4, 6), X)
    )
    assert_all_close(flat, shaped)


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize(
    "labels", [[0, 0.4, 0.8, 1], [0, 1, 2, 3], [0, -1, 1, 2], [0, 1, np.nan, 2]]
)
def test_labels_that_are_no_class_are_refused_and_spoil_no_weight(labels, xla):
    model, X = kg.build_model("line(8)", 1, num_classes=3), normal(4, 8)
    model.jit_compile = xla
    with pytest.raises(ValueError, match="not whole numbers from 0"):
        model.fit(X, np.array(labels), verbose=0)
    assert np.isfinite(model.fit(X, np.array([0, 1, 2, 0]), verbose=0).history["loss"]).all()


def test_one_hot_labels_are_refused():
    X, y = normal(6, 8), np.eye(3)[[0, 1, 2] * 2]
    with pytest.raises(ValueError, match=r"y\.argmax"):
        kg.build_model("line(8)", 1, num_classes=3, adapt_to=(X, y))
    with pytest.raises(ValueError, match=r"y\.argmax"):
        kg.build_model("line(8)", 1, num_classes=3).fit(X, y, verbose=0)
