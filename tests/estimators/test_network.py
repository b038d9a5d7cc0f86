"""The estimators train `build_model`'s network, and their own models can be trained further."""

import numpy as np
import pandas as pd
import pytest

import keras_geo as kg
from keras_geo.layers import GeoConv
from tests.support import assert_all_close, normal, pathways
from tests.tables import motifs, spectra


def test_the_network_alone_finds_a_motif_and_is_stored(tmp_path):
    X, y = motifs(130, 48)
    labels = np.array(["slow", "fast"])[y]
    fitted = kg.GeoClassifier("line(48)", paths="network", depth=2, random_state=0)
    fitted.fit(X[:30], labels[:30])
    assert sum(isinstance(layer, GeoConv) for layer in fitted.model_.layers) == 2
    assert fitted.score(X[30:], labels[30:]) > 0.9
    kg.save(fitted, tmp_path / "network.kgeo")
    loaded = kg.load(tmp_path / "network.kgeo")
    assert_all_close([loaded.predict_proba(X)], [fitted.predict_proba(X)], 0)
    assert kg.plot.training(loaded).axes[0].get_xlabel() == "epoch"


def test_the_network_matches_columns_by_name_and_repeats_under_a_seed():
    frame = pd.DataFrame(normal(30, 16), columns=["extra", *pathways().feature_names[::-1]])
    y = frame[["p3", "p9"]].to_numpy() * [1, 100]
    a, b = (
        kg.GeoRegressor(pathways(), paths="network", depth=1, random_state=0).fit(frame, y)
        for _ in range(2)
    )
    assert a.score(frame, y) > 0.99
    assert_all_close([a.predict(frame)], [b.predict(frame)], 0)
    links = kg.weights(a)
    assert set(links[links["output"] == "g1"]["input"]) == {"p2", "p3", "p4"}


def test_five_epochs_of_adam_do_a_classifier_no_harm():
    X, y = motifs(300)
    fitted = kg.GeoClassifier("line(96)", width=0.3, random_state=0).fit(X[:100], y[:100])
    before, weights = fitted.score(X[100:], y[100:]), fitted.model_.trainable_weights[0].numpy()
    fitted.model_.compile("adam", "sparse_categorical_crossentropy")
    fitted.model_.fit(X[:100], y[:100], epochs=5, verbose=0)
    assert fitted.score(X[100:], y[100:]) >= before > 0.95
    assert np.any(fitted.model_.trainable_weights[0].numpy() != weights)


@pytest.mark.parametrize(("bias", "epochs"), [(0, 5), (0.3, 80)])
def test_a_regressor_keeps_its_accuracy_and_follows_another_instrument(bias, epochs):
    X, y = spectra(300, 60)
    fitted = kg.GeoRegressor("line(60)", width=0.05, random_state=0).fit(X[:80], y[:80])
    before = np.sqrt(np.mean((fitted.predict(X[110:]) - y[110:]) ** 2))
    fitted.model_.compile("adam", "mse")
    fitted.model_.fit(
        np.tile(X[80:110], (epochs, 1)), np.tile(y[80:110] + bias, epochs), 30, verbose=0
    )
    assert np.sqrt(np.mean((fitted.predict(X[110:]) - y[110:] - bias) ** 2)) < 1.3 * before < 0.15
