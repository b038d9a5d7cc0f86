"""An export answers alike where products round their inputs, as on a GPU or a TPU."""

import shutil

import keras
import numpy as np
import pytest

import keras_geo as kg
from keras_geo.saving import _signature
from tests.support import cloud, needs_tensorflow, normal
from tests.tables import spectra

pytestmark = needs_tensorflow
PRODUCTS = ("MatMul", "BatchMatMul", "Conv", "Depthwise", "Einsum")
DROPPED_BITS = {"TF32": 13, "bfloat16": 16}


def rounded_copy(version, target, dropped):
    """Copies a SavedModel, with both inputs of every product rounded to fewer bits."""
    import tensorflow as tf
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    path = shutil.copytree(version, target) / "saved_model.pb"
    saved = SavedModel.FromString(path.read_bytes())
    integer, real = tf.int32.as_datatype_enum, tf.float32.as_datatype_enum

    def add(function, op, inputs, port, **types):
        node = function.node_def.add(name=f"round{len(function.node_def)}", op=op, input=inputs)
        for name, kind in types.items():
            node.attr[name].type = kind
        return f"{node.name}:{port}:0"

    def constant(function, value):
        name = add(function, "Const", [], "output", dtype=integer)
        function.node_def[-1].attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, tf.int32))
        return name

    for f in saved.meta_graphs[0].graph_def.library.function:
        for node in [node for node in f.node_def if node.op.startswith(PRODUCTS)]:
            for side in (0, 1):
                x = add(f, "Bitcast", [node.input[side]], "output", T=real, type=integer)
                x = add(f, "AddV2", [x, constant(f, 1 << dropped - 1)], "z", T=integer)
                x = add(f, "BitwiseAnd", [x, constant(f, -1 << dropped)], "z", T=integer)
                node.input[side] = add(f, "Bitcast", [x], "output", T=integer, type=real)
    path.write_bytes(saved.SerializeToString())
    return target


def served(version, X):
    import tensorflow as tf

    saved = tf.saved_model.load(version)
    return saved.serve(X.astype("float32"))["predictions"].numpy()


def trained(geometry, X, y):
    model = kg.build_model(geometry, 2, adapt_to=(X, y), seed=0)
    model.fit(X, y, epochs=20, verbose=0)
    return model


def regressor(geometry, **options):
    return kg.GeoRegressor(geometry, width=0.1, random_state=0, **options)


FITS = {
    "spectra": lambda X, y: regressor("line(120)").fit(X, y),
    "filters": lambda X, y: regressor("line(120)", paths="geometric", preprocessing=None).fit(X, y),
    "uneven": lambda X, y: regressor(kg.Line.from_positions(np.arange(120) ** 1.1)).fit(X, y),
    "channels": lambda X, y: regressor(cloud(4) * kg.Line(30), paths="geometric").fit(X, y),
    "graph": lambda X, y: regressor("neighbors", paths="geometric").fit(X, y),
    "network": lambda X, y: trained("line(120)", X, y),
    "masked network": lambda X, y: trained(kg.from_neighbors(X), X, y),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_rounded_products_move_no_prediction_by_a_hundredth_of_the_deviation(fit, tmp_path):
    X, y = spectra(100)
    version = kg.export(fit(X[:70], y[:70]), tmp_path / "model")
    exact = served(version, X)
    for name, dropped in DROPPED_BITS.items():
        moved = served(rounded_copy(version, tmp_path / name, dropped), X) - exact
        assert np.abs(moved).max() < 0.01 * y.std(), name


def test_plain_products_would_move_them(tmp_path, monkeypatch):
    monkeypatch.setattr(_signature, "replaced", lambda calls, real=_signature.replaced: real({}))
    monkeypatch.setattr(_signature, "has_own_weights", lambda layer: False)
    X, y = spectra(100)
    version = kg.export(FITS["spectra"](X[:70], y[:70]), tmp_path / "model")
    moved = served(rounded_copy(version, tmp_path / "TF32", 13), X) - served(version, X)
    assert np.abs(moved).max() > 0.05 * y.std()


@pytest.mark.parametrize("units", [1, 3, 4, 20])
def test_a_dense_layer_of_any_width_loses_no_digits(units, tmp_path):
    model, X = keras.Sequential([keras.Input((50,)), keras.layers.Dense(units)]), normal(6, 50)
    version = rounded_copy(kg.export(model, tmp_path / "model"), tmp_path / "rounded", 16)
    np.testing.assert_allclose(served(version, X), model(X), atol=1e-5)


def test_a_classifiers_numeric_part_has_an_alias_and_compiles(tmp_path):
    import tensorflow as tf

    X = normal(30, 8)
    X[0, 3] = np.nan
    fitted = kg.GeoClassifier("line(8)", width=0.05).fit(X, np.where(X[:, 0] > 0, "a", "b"))
    options = tf.saved_model.LoadOptions(experimental_load_function_aliases=True)
    saved = tf.saved_model.load(kg.export(fitted, tmp_path), options=options)
    [numeric] = saved.function_aliases["tpu_func"]
    assert [output.dtype for output in numeric.outputs] == [tf.float32] * 2
    compiled = tf.function(lambda x: saved.serve(x)["probabilities"], jit_compile=True)
    np.testing.assert_allclose(compiled(X), fitted.predict_proba(X), atol=1e-4)


def test_dense_layers_of_any_rank_in_nested_models_are_served_as_they_are(tmp_path):
    inner = keras.Sequential([keras.layers.Dense(4, "tanh", use_bias=False), keras.layers.Dense(2)])
    model, X = keras.Sequential([keras.Input((3, 5)), inner]), normal(6, 3, 5)
    np.testing.assert_allclose(served(kg.export(model, tmp_path), X), model(X), atol=1e-6)
    assert all("call" not in vars(layer) for layer in inner.layers)
