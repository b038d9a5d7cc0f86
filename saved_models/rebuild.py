"""Trains the models in this folder again, and replaces them: `make saved-models`."""

import shutil
from pathlib import Path

import keras
import numpy as np
from sklearn.datasets import load_diabetes, load_digits

import keras_geo as kg

HELD_OUT = 40


def rebuild(name, X, y, make_geometry, **options):
    """Exports a model, and beside it some rows that it has not seen, with their answers."""
    keras.utils.set_random_seed(0)
    train, test = slice(HELD_OUT, None), slice(HELD_OUT)
    geometry = make_geometry(X[train])
    model = kg.build_model(geometry, 2, channels=4, adapt_to=(X[train], y[train]), **options)
    model.fit(X[train], y[train], epochs=30, verbose=0)
    folder = Path(__file__).parent / name
    shutil.rmtree(folder, ignore_errors=True)
    print(kg.export(model, folder))
    features = X[test].astype("float32")
    outputs = model.predict(features, verbose=0)
    np.savez_compressed(folder / "example.npz", features=features, outputs=outputs, y=y[test])


digits = load_digits()
rebuild("digits_grid", digits.images, digits.target, lambda _: kg.Grid(8, 8), num_classes=10)
rebuild("digits_mapper", digits.data, digits.target, kg.from_mapper, num_classes=10)
rebuild(
    "diabetes_graph",
    *load_diabetes(return_X_y=True, scaled=False),
    lambda X: kg.Graph(np.abs(np.corrcoef(X.T)) > 0.35),
)
