"""Rows without a target help to learn the geometry, the scaling and the leading components."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import keras_geo as kg
from benchmarks.planted import field
from tests.support import normal


def topics(rows, seed):
    """Rare words, of which each class uses one half five times as often."""
    y = np.arange(rows) % 2
    rates = np.where(y[:, None] == np.arange(400) % 2, 0.05, 0.01)
    return np.random.default_rng(seed).poisson(rates).astype("float32"), y


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_unlabelled_rows_halve_the_error_on_rare_words(form):
    (X, y), (others, _), (new, truth) = topics(20, 0), topics(1_000, 1), topics(500, 2)
    classifier = kg.GeoClassifier("channels(400)", preprocessing=None, random_state=0)
    errors = [
        1 - classifier.fit(form(X), y, unlabeled=rows).score(form(new), truth)
        for rows in (None, others)
    ]
    assert errors[1] < errors[0] / 2


def test_the_geometry_is_learned_from_all_rows_whose_columns_are_matched_by_name():
    frame = (
        pd.DataFrame(field(200, 24, periodic=True))
        .add_prefix("x")
        .sample(frac=1, axis=1, random_state=0)
    )
    X, others = frame[:8], frame[8:].sort_index(axis=1)
    regressor = kg.GeoRegressor(paths="plain", random_state=0).fit(X, X["x0"], unlabeled=others)
    assert regressor.geometry_.lattice == kg.Circle(24)
    filled = regressor.model_.get_layer("impute").fill.numpy()
    np.testing.assert_allclose(filled, frame.mean(), atol=1e-5)


@pytest.mark.parametrize(
    ("others", "message"),
    [(normal(5, 3), r"shape \(3,\), but X has \(4,\)"), ([[np.inf] * 4], "In `unlabeled`: .*inf")],
)
def test_bad_unlabelled_rows_are_explained(others, message):
    with pytest.raises(ValueError, match=message):
        kg.GeoRegressor().fit(normal(10, 4), np.arange(10.0), unlabeled=others)


def test_rows_with_no_target_in_a_file_reach_every_fold(tmp_path):
    frame = pd.DataFrame(field(100, 24, periodic=True)).add_prefix("gene")
    frame.assign(y=frame["gene0"][:8]).to_csv(tmp_path / "data.csv", index=False)
    data = kg.read_data(tmp_path / "data.csv", target="y")
    np.testing.assert_allclose(data.unlabeled, frame[8:], atol=1e-6)
    assert len(data.X) == 8

    seen = []

    def lens(column):
        seen.append(len(column))
        return column[0]

    options = {"geometry": kg.Mapper(lens=lens), "paths": "plain", "baselines": False}
    kg.compare(data.X, data.y, unlabeled=data.unlabeled, cv=2, **options)
    assert set(seen) == {4 + 92}


@pytest.mark.parametrize("rest", ["1,2,\n" * 3, "1,2,\n" * 30 + "1,failed,\n"])
def test_a_few_or_faulty_rows_with_no_target_are_only_left_out(rest, tmp_path):
    (tmp_path / "data.csv").write_text("a,b,y\n1.5,2,0\n" + rest + "3,4.5,1\n")
    data = kg.read_data(tmp_path / "data.csv", target="y")
    assert (len(data.X), data.unlabeled) == (2, None)
