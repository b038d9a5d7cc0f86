import keras
import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

import keras_geo as kg
from keras_geo.layers import MaskedDense
from tests.support import assert_all_close, masks, needs_tensorflow, normal, run_python


def test_equals_a_loop_with_separate_weights_at_each_position():
    mask = sum(np.eye(8, 6, -k) for k in range(3))
    layer, x = MaskedDense(mask, channels=3, bias_initializer="random_normal"), normal(4, 8, 2)
    y = layer(x)
    kernel, bias = layer.get_weights()
    assert kernel.size == 108
    expected = [sum(x[:, j + k] @ kernel[3 * j + k] for k in range(3)) + bias[j] for j in range(6)]
    assert_all_close([y], [np.stack(expected, axis=1)])


def test_absent_edges_cost_no_weights_in_any_form_of_mask():
    mask = np.equal.outer(np.arange(6) % 2, np.arange(4) // 2)
    first, second, x = MaskedDense(mask), MaskedDense(sparse.coo_matrix(mask)), normal(3, 6)
    expected = first(x)
    second.build(x.shape)
    second.set_weights(first.get_weights())
    assert [(m.kernel.numpy().size, m.count_params()) for m in (first, second)] == [(12, 16)] * 2
    np.testing.assert_array_equal(second(x), expected)


@given(masks(12))
def test_equals_dense_times_mask_with_an_activation_over_the_outputs(mask):
    layer, x = MaskedDense(mask, activation="softmax", use_bias=False), normal(3, len(mask))
    y = layer(x)
    full = np.zeros(mask.T.shape, "float32")
    full[mask.T] = layer.kernel.numpy().ravel()
    assert_all_close([y], [keras.ops.softmax(x @ full.T)])


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda: keras.optimizers.AdamW(0.05),
        lambda: keras.optimizers.SGD(0.05, momentum=0.9, weight_decay=0.01),
    ],
    ids=["AdamW", "SGD"],
)
def test_training_cannot_get_round_the_mask(optimizer):
    layer = MaskedDense(np.eye(4), kernel_initializer="zeros")
    model = keras.Sequential([keras.Input((4,)), layer])
    model.compile(optimizer(), "mse")
    x = normal(400, 4)
    model.fit(x, x + np.roll(x, 1, axis=1), batch_size=8, shuffle=False, verbose=0)
    jacobian = np.asarray(model(x[:1] + np.eye(4))) - np.asarray(model(np.repeat(x[:1], 4, 0)))
    np.testing.assert_array_equal(jacobian, np.diag(jacobian.diagonal()))
    assert (jacobian.diagonal() > 0.3).all()


def test_starting_weights_follow_each_nodes_own_edges():
    spreads = [
        np.std(np.asarray(MaskedDense(kg.Line(n).neighbors(), channels=4)(normal(16, n, 4))))
        for n in (100, 10_000)
    ]
    assert spreads == pytest.approx([1, 1], rel=0.1)
    hub_and_leaf = np.column_stack([np.ones(500), np.eye(500)[0]])
    y = np.asarray(MaskedDense(hub_and_leaf, 64)(normal(200, 500, 2)))
    assert y.std(axis=(0, 2)) == pytest.approx([1, 1], rel=0.25)


def test_a_saved_model_opens_and_trains_in_a_new_process(tmp_path):
    mask, x = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 1], [1, 0, 0]]), normal(4, 5)
    for name, form in [("numpy", mask), ("scipy", sparse.csr_matrix(mask))]:
        model = keras.Sequential([keras.Input((5,)), MaskedDense(form)])
        model.compile("adam", "mse")
        model.train_on_batch(x, x[:, :3])
        model.save(tmp_path / f"{name}.keras")
        np.savez(tmp_path / name, x=x, y=model(x), mask=mask)
    code = """
import keras_geo, keras, numpy as np
for name in ("numpy", "scipy"):
    model, saved = keras.models.load_model(name + ".keras"), np.load(name + ".npz")
    np.testing.assert_array_equal(model.layers[0].wiring.to_scipy().toarray(), saved["mask"])
    np.testing.assert_array_equal(model(saved["x"]), saved["y"])
    model.train_on_batch(saved["x"], saved["x"][:, :3])
    print(int(model.optimizer.iterations.numpy()), np.array_equal(model(saved["x"]), saved["y"]))
"""
    assert run_python(code, cwd=tmp_path).split() == ["2", "False"] * 2


def test_weights_from_another_wiring_are_refused(tmp_path):
    def model(mask):
        return keras.Sequential([keras.Input((3,)), MaskedDense(mask)])

    saved, same = model(np.eye(3)), model(np.eye(3))
    saved.save_weights(tmp_path / "eye.weights.h5")
    same.load_weights(tmp_path / "eye.weights.h5")
    assert_all_close(same.get_weights(), saved.get_weights(), 0)
    with pytest.raises(ValueError, match="another wiring"):
        model(np.eye(3)[::-1]).load_weights(tmp_path / "eye.weights.h5")


def test_regularizers_and_constraints_apply():
    layer = MaskedDense(np.eye(9), kernel_regularizer="l2", kernel_constraint="non_neg")
    model = keras.Sequential([keras.Input((9,)), layer])
    assert float(model.losses[0]) == pytest.approx(0.01 * np.sum(layer.kernel.numpy() ** 2))
    model.compile("sgd", "mse")
    model.train_on_batch(normal(4, 9), -100 * normal(4, 9))
    assert layer.kernel.numpy().min() == 0


def test_a_norm_over_all_the_edges_is_refused():
    with pytest.raises(ValueError, match=r"MaxNorm with axis \[0\] would span all"):
        MaskedDense(np.eye(9), kernel_constraint=keras.constraints.MaxNorm(3))
    MaskedDense(np.eye(9), kernel_constraint=keras.constraints.MaxNorm(3, axis=1))


@needs_tensorflow
def test_second_derivatives_work_in_inference_mode():
    import tensorflow as tf

    layer, x = MaskedDense(np.eye(2), kernel_initializer="ones"), tf.constant([[1.0, 2.0]])
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = layer(x, training=False) ** 3
        slope = inner.gradient(y, x)
    assert_all_close([outer.gradient(slope, x)], [6 * x])


@pytest.mark.parametrize(
    ("mask", "shape", "message"),
    [
        (np.ones((4, 50)), (2, 50), r"shape \(4, 50\).*50 inputs.*mask\.T"),
        (np.ones((4, 50)), (2, 7), "7 inputs.*same columns"),
        (np.ones((4, 4)), (2, 2, 2, 1), "Reshape"),
        (np.zeros((4, 4)), (2, 4), "zero everywhere"),
        ([[1, np.nan]], (2, 1), r"mask\[0, 1\]` is nan"),
        ([1, 0, 1], (2, 3), r"2-D.*shape \(3,\)"),
    ],
)
def test_bad_input_is_explained(mask, shape, message):
    with pytest.raises(ValueError, match=message):
        MaskedDense(mask)(np.ones(shape))


@pytest.mark.slow
def test_edges_times_batch_may_pass_two_to_the_31():
    outputs = np.repeat(np.arange(10_000), 110)
    inputs = (outputs + np.tile(np.arange(110), 10_000) * 37) % 10_000
    layer = MaskedDense(kg.Wiring(inputs, outputs, shape=(10_000, 10_000)))
    model, x = keras.Sequential([keras.Input((10_000,)), layer]), normal(2_048, 10_000)
    whole, parts = (model.predict(x, batch_size=size, verbose=0) for size in (2_048, 64))
    assert_all_close([whole], [parts], 1e-2)
