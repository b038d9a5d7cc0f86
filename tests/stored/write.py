"""Stores one of everything in today's format, in a new folder: `python -m tests.stored.write`.

Run it once for each new format version. The folders that exist are never written again.
"""

import os
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from click.testing import CliRunner

import keras_geo as kg
from keras_geo._formats import FORMAT_VERSION
from keras_geo.layers import bands, preprocessing, responses, shapelets
from keras_geo_cli._options import cli
from tests.geometry.test_contract import MAKERS
from tests.stored.answers import answers
from tests.support import cloud, normal, pathways
from tests.tables import motifs, shifted


def networks():
    X, small = normal(8, 6, 5), {"channels": 2, "seed": 0}
    yield "sensors", kg.build_model(cloud(6) * kg.Line(5), 2, adapt_to=(X, X[:, 0, 0]), **small)
    yield "pathways", kg.build_model(pathways(), 2, num_classes=2, head="per_feature", **small)
    yield "image", kg.build_model("grid(6, 6)", 1, filters="circle(4)", pooling="max", **small)
    yield "blocks", kg.build_model(kg.Channels(2) * kg.Line(6) + kg.Channels(3), 1, **small)
    X, y = motifs(24, 40)
    line = kg.Line.from_positions(np.arange(40) ** 1.1)
    series = {"num_classes": 2, "preprocessing": "derivative", **small}
    yield "adapted", kg.build_model(line, 2, adapt_to=(X, y), **series)
    yield "raw", kg.build_model("line(12)", 2, **small)
    x = inputs = keras.Input((12,))
    for layer in (
        preprocessing.Impute(np.ones(12)),
        preprocessing.Clip(-1.5, 2.0),
        preprocessing.LogCountsPerMillion(),
        preprocessing.Log(0.5),
        preprocessing.SavitzkyGolay(5, 1),
        preprocessing.UnitLength(center=True),
        keras.layers.Reshape((3, 4)),
    ):
        x = layer(x)
    x = keras.layers.Activation(responses.root)(responses.Compete(2)(x)[1])
    yield "fixed_layers", keras.Model(inputs, responses.LogCovariance()(x))
    x = keras.Input((16, 2))
    covariances = bands.BandCovariance(0.5, 2)(x)
    tangent = bands.Tangent(np.tile(np.eye(2), (covariances.shape[1], 1, 1)))(covariances)
    matches = shapelets.Shapelets(normal(5, 2, 3), np.ones((2, 3)), np.full(3, 0.5), 1e-4)(x)
    both = keras.layers.Concatenate()([keras.layers.Flatten()(tangent), matches])
    yield "signal_layers", keras.Model(x, both)
    near = kg.geometry.strided(kg.Line(16, radius=2).neighbors(), 2)
    tallies = responses.Tally(normal(4), normal(4) + 1, size=2, stretches=3)
    found = tallies(kg.layers.GeoConv(near, 4)(x))
    yield "tally", keras.Model(x, keras.layers.Concatenate()(found))


def main():
    folder = Path(__file__).parent / f"format{FORMAT_VERSION}"
    (folder / "geometries").mkdir(parents=True)
    os.chdir(folder)
    for name, make in MAKERS.items():
        kg.save(make(), f"geometries/{name.replace(' ', '_')}.kgeo")
    for name, model in networks():
        if model.compiled:
            y = normal(4, *model.output_shape[1:])
            y = y.argmax(-1) if model.layers[-1].name == "probabilities" else y
            model.fit(normal(4, *model.input_shape[1:]), y, epochs=3, verbose=0)
        model.save(f"{name}.keras")
    X, y = motifs(24, 32)
    classifier = kg.GeoClassifier("circle(32)", paths="geometric", width=0.01, random_state=0)
    kg.save(classifier.fit(X, np.array(["slow", "fast"])[y]), "classifier.kgeo")
    network = kg.GeoClassifier("line(32)", paths="network", depth=1, random_state=0)
    kg.save(network.fit(X, y), "network.kgeo")
    unequal = kg.GeoClassifier(paths="plain", width=0.01, random_state=0)
    kg.save(unequal.fit([row[k % 5 :] for k, row in enumerate(X)], y), "unequal.kgeo")
    X, y = shifted(16, 4)
    table = pd.DataFrame(X, columns=list("abcd")).round(2)
    regressor = kg.GeoRegressor(kg.Mapper(resolution=2), width=0.01, random_state=0)
    kg.save(regressor.fit(table, X[:, :2]), "regressor.kgeo")
    table.assign(state=np.array(["ill", "well"])[y]).to_csv("rows.csv", index_label="id")
    fit = "fit rows.csv --target state --quick --out command_line"
    CliRunner().invoke(cli, fit.split(), catch_exceptions=False)
    np.savez_compressed("answers.npz", **dict(answers(folder)))


if __name__ == "__main__":
    main()
