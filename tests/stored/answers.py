"""What the files in a folder of stored forms give when they are opened."""

import io

import keras
import numpy as np
import pandas as pd
from click.testing import CliRunner

import keras_geo as kg
from keras_geo_cli._options import cli


def _rows(shape):
    """The same on every version of NumPy, as random numbers need not be."""
    return np.sin(np.arange(3 * np.prod(shape)) ** 2 % 101).reshape(3, *shape).astype("float32")


def answers(folder):
    """Yields names and arrays."""
    for path in sorted(folder.glob("geometries/*.kgeo")):
        geometry = kg.load(path)
        yield f"{path.stem}: names", np.array(geometry.feature_names or [], str)
        wirings = (geometry.neighbors(), geometry.coarsen()[1], geometry.membership)
        for kind, wiring in zip(("neighbors", "pooling", "membership"), wirings, strict=True):
            if wiring is not None:
                yield f"{path.stem}: {kind}", np.array([a for a in wiring.edges if a is not None])
    for path in sorted(folder.rglob("*.keras")):
        model = keras.models.load_model(path, safe_mode=True)
        yield path.stem, np.asarray(model(_rows(model.input_shape[1:])))
        if model.compiled:
            yield f"{path.stem}: steps", np.asarray(model.optimizer.iterations)
    for path in sorted(folder.glob("*.kgeo")):
        estimator = kg.load(path)
        rows = _rows([estimator.n_features_in_])
        for method in ("predict", "predict_proba", "transform"):
            if hasattr(estimator, method):
                yield f"{path.stem}: {method}", getattr(estimator, method)(rows)
        if estimator.familiarity_:
            yield f"{path.stem}: unfamiliarity", estimator.unfamiliarity(rows)
        for method in ("predict_interval", "predict_set"):
            if estimator.conformal_ and hasattr(estimator, method):
                yield f"{path.stem}: {method}", getattr(estimator, method)(rows, 0.83)
    predict = ["predict", str(folder / "command_line"), str(folder / "rows.csv")]
    printed = CliRunner().invoke(cli, predict, catch_exceptions=False).stdout
    for name, column in pd.read_csv(io.StringIO(printed), keep_default_na=False).items():
        yield f"command line: {name}", np.array(column.tolist())
