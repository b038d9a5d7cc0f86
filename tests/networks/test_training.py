"""A built model trains, copies and compiles like any Keras model."""

import pickle
from functools import partial

import keras
import numpy as np
import pytest

import keras_geo as kg
from tests.support import assert_all_close, cloud, needs_tensorflow, normal, run_python, star

X, LABELS = normal(24, 20), np.arange(24) % 3


def classifier(**options):
    return kg.build_model(cloud(20), 2, num_classes=3, adapt_to=(X, LABELS), seed=0, **options)


def test_sample_and_class_weights_weigh_the_loss():
    weights = np.array([0.0, 1.0, 3.0])
    plain = partial(classifier, blocks="plain")
    losses = -np.log(np.asarray(plain()(X))[np.arange(24), LABELS])
    for options in ({"sample_weight": weights[LABELS]}, {"class_weight": dict(enumerate(weights))}):
        history = plain().fit(X, LABELS, verbose=0, **options).history
        assert_all_close(history["loss"], [np.mean(losses * weights[LABELS])])


@needs_tensorflow
def test_a_dataset_trains_as_arrays_do_and_callbacks_see_every_step():
    import tensorflow as tf

    a, b, steps = classifier(), classifier(), []
    a.fit(X, LABELS, batch_size=10, shuffle=False, verbose=0)
    counter = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: steps.append(step)
    )
    dataset = tf.data.Dataset.from_tensor_slices((X, LABELS)).batch(10)
    b.fit(dataset, shuffle=False, verbose=0, callbacks=[counter])
    assert_all_close(a.get_weights(), b.get_weights())
    assert steps == [0, 1, 2]


def test_files_clones_and_pickles_keep_predictions_and_train_on(tmp_path):
    y = normal(24) * 50
    model = kg.build_model(cloud(20), 2, adapt_to=(X * 9, y), seed=0)
    model.fit(X, y, verbose=0)
    model.save(tmp_path / "model.keras")
    clone = keras.models.clone_model(model)
    clone.set_weights(model.get_weights())
    copies = [keras.models.load_model(tmp_path / "model.keras"), pickle.loads(pickle.dumps(model))]
    assert_all_close([other(X) for other in (clone, *copies)], [model(X)] * 3, 0)
    for other in (model, *copies):
        other.fit(X, y, shuffle=False, verbose=0)
    assert_all_close([other(X) for other in copies], [model(X)] * 2)


@pytest.mark.parametrize(
    ("geometry", "options"),
    [
        (kg.Grid(6, 6), {}),
        (kg.Grid(6, 6), {"share_weights": False}),
        (kg.Grid(6, 6), {"filters": "circle(8)", "pooling": "max"}),
        (star(20), {}),
        (cloud(8) * kg.Circle(5), {"head": "per_feature"}),
    ],
    ids=str,
)
def test_a_step_under_xla_equals_one_without(geometry, options):
    results = []
    for xla in (False, True):
        model = kg.build_model(geometry, 2, dropout=0.0, seed=0, **options)
        model.compile(keras.optimizers.SGD(0.01), "mse", jit_compile=xla)
        batch = normal(4, *geometry.input_shape), normal(4, *model.output_shape[1:])
        # The head starts at zero, so the layers below it first move in the second step.
        loss = [model.train_on_batch(*batch) for _ in range(2)]
        assert model.jit_compile is xla
        assert all(variable.dtype != "int32" for variable in model.variables)
        results.append([loss, *model.get_weights()])
    assert_all_close(*results)


@needs_tensorflow
def test_xla_is_the_default_only_where_it_earns_back_its_compile_time(request):
    import tensorflow as tf

    forced = request.config.getoption("--xla") or bool(tf.config.list_physical_devices("GPU"))
    assert kg.build_model(cloud(2_000), 2).jit_compile is True
    assert kg.build_model(cloud(20), 2).jit_compile is forced


@needs_tensorflow
def test_two_mirrored_devices_give_the_weights_of_one():
    run_python("""
import numpy as np, tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import keras, keras_geo as kg
from tests.support import assert_all_close, normal

def train():
    model = kg.build_model(kg.Line(2_000), 2, share_weights=False, blocks="plain", seed=0)
    model.compile(keras.optimizers.SGD(1e-3), "mse", jit_compile=model.jit_compile)
    model.fit(normal(16, 2_000), normal(16), batch_size=8, shuffle=False, verbose=0)
    return model.get_weights()

strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
with strategy.scope():
    mirrored = train()
assert_all_close(mirrored, train(), 1e-5)

X = normal(64, 12)
with strategy.scope():
    model = kg.build_model(kg.Line(12), 1, seed=0)
model.fit(np.tile(X, (40, 1)), np.tile(500 + 9 * X[:, 0], 40), verbose=0)
assert np.mean((np.ravel(model(X)) - 500 - 9 * X[:, 0]) ** 2) < 20
""")


def test_mixed_precision_survives_large_inputs():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = kg.build_model(cloud(20), 2, num_classes=3, adapt_to=X * 1e6, seed=0)
    finally:
        keras.config.set_dtype_policy("float32")
    assert model.output.dtype == "float32"
    reference = kg.build_model(cloud(20), 2, num_classes=3, adapt_to=X, seed=0)
    for own, rows in ((model, X * 1e6), (reference, X)):
        own.fit(rows, LABELS, epochs=3, verbose=0)
    assert np.ptp(reference(X)) > 0.05
    assert_all_close([model(X * 1e6)], [reference(X)], 0.05)


@pytest.mark.parametrize("options", [{}, {"num_outputs": 8}, {"num_classes": 3}], ids=str)
@pytest.mark.parametrize("shape", [(8,), (8, 8)], ids=["by row", "by feature"])
def test_weights_pick_out_rows_or_features_even_where_the_counts_are_equal(
    options, shape, tmp_path
):
    kg.build_model("line(8)", 1, head="per_feature", blocks="plain", **options).save(
        tmp_path / "model.keras"
    )
    model, x, weights = (
        keras.models.load_model(tmp_path / "model.keras"),
        normal(8, 8),
        normal(*shape) ** 2,
    )
    outputs = np.asarray(model(x)).reshape(8, 8, -1)
    if "num_classes" in options:
        y, losses = np.zeros((8, 8), int), -np.log(outputs[..., 0])
    else:
        y, losses = np.ones((8, *model.output_shape[1:])), np.mean((outputs - 1) ** 2, axis=2)
    loss = model.evaluate(x, y, sample_weight=weights, return_dict=True, verbose=0)["loss"]
    assert_all_close([loss], [np.mean(losses * weights.reshape(8, -1))])


@pytest.mark.parametrize(("outputs", "targets"), [(None, (3,)), (3, ())])
def test_the_wrong_number_of_targets_is_refused(outputs, targets):
    with pytest.raises(ValueError, match="Set `num_outputs` to the number of targets"):
        kg.build_model("line(20)", 1, num_outputs=outputs).fit(X, normal(24, *targets), verbose=0)


def test_a_mapper_model_fits_and_saves(tmp_path):
    model = kg.build_model(kg.from_mapper(X), 2, num_classes=3, seed=0)
    losses = model.fit(X, LABELS, epochs=3, verbose=0).history["loss"]
    model.save(tmp_path / "model.keras")
    assert losses[-1] < losses[0]
    assert_all_close([keras.models.load_model(tmp_path / "model.keras")(X)], [model(X)], 0)


def test_an_interrupted_fit_resumes_from_kerass_own_backup(tmp_path):
    def fit(*callbacks):
        model = kg.build_model(cloud(20), 2, seed=0)
        history = model.fit(
            X, LABELS, epochs=4, shuffle=False, verbose=0, callbacks=list(callbacks)
        )
        return history.epoch, model.get_weights()

    def interrupt(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    backup = partial(keras.callbacks.BackupAndRestore, str(tmp_path / "backup"))
    with pytest.raises(KeyboardInterrupt):
        fit(backup(), keras.callbacks.LambdaCallback(on_epoch_begin=interrupt))
    epochs, weights = fit(backup())
    assert epochs == [2, 3]
    assert_all_close(weights, fit()[1], 1e-6)
