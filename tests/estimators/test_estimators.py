"""What the estimators take, and what they give."""

import tracemalloc

import keras
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import keras_geo as kg
from keras_geo._data import _rows
from tests.support import cloud, needs_tensorflow, normal, pathways
from tests.tables import motifs, people, shifted


def classifier(geometry="auto", **options):
    return kg.GeoClassifier(geometry, **{"random_state": 0, "width": 0.25, **options})


def regressor(geometry="auto", **options):
    return kg.GeoRegressor(geometry, **{"random_state": 0, "width": 0.25, **options})


def frame(X):
    return pd.DataFrame(X, columns=[f"p{i}" for i in range(X.shape[1])])


@pytest.mark.parametrize(
    ("geometry", "shape"),
    [
        ("mapper", (40,)),
        ("neighbors", (40,)),
        (kg.Mapper(lens="target"), (40,)),
        ("auto", (6, 7)),
        ("auto", (5, 6, 3)),
        ("grid(6, 7)", (42,)),
        ("grid(3, 4, 4, periodic=True)", (3, 4, 4)),
        ("line(14)", (14, 3)),
        ("circle(5)", (5,)),
        (kg.Line.from_positions(np.arange(40)[::-1] ** 1.5), (40,)),
        (cloud(6) * kg.Line(10), (6, 10)),
        (kg.Line(4) * pathways(), (4, 15)),
        (cloud(5) * cloud(6), (5, 6, 2)),
        (kg.KleinBottle(4, 4), (16,)),
        (pathways(), (15,)),
    ],
    ids=repr,
)
def test_every_kind_of_geometry_gives_one_model_that_saves_whole(geometry, shape, tmp_path):
    X, y = shifted(80, np.prod(shape), gap=6)
    X = X.reshape(-1, *shape)
    fitted = classifier(geometry, paths="geometric").fit(X[:50], y[:50])
    assert fitted.paths_["geometric"].all()
    assert fitted.paths_["share"].sum() == pytest.approx(1)
    assert np.ptp(fitted.transform(X), axis=0).any()
    assert len(set(fitted.get_feature_names_out())) == fitted.transform(X).shape[1]
    assert kg.explain(fitted, X).features["importance"].gt(0).any()
    fitted.model_.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded(X), fitted.predict_proba(X), atol=1e-4)
    assert classifier(geometry).fit(X[:50], y[:50]).score(X[50:], y[50:]) > 0.9


def test_a_pattern_anywhere_is_found_only_through_the_geometry():
    (X, y), (new, truth) = motifs(50), motifs(100, seed=1)
    assert classifier("line(96)").fit(X, y).score(new, truth) > 0.95
    assert classifier("line(96)", paths="plain").fit(X, y).score(new, truth) < 0.8


def test_a_few_rows_find_a_few_of_many_columns():
    X, y = shifted(122, 20_000, gap=7)
    fitted = classifier(kg.Groups({"all": range(20_000)})).fit(X[:22], y[:22])
    assert fitted.score(X[22:], y[22:]) > 0.95


def test_columns_are_matched_by_name_to_the_geometry_and_to_fit():
    X, y = shifted(columns=15)
    table, labels = frame(X), np.array(["=ill", "well"])[y]
    fitted = classifier(pathways()).fit(table.iloc[:, ::-1], labels)
    assert fitted.get_feature_names_out()[:2].tolist() == ["g0", "g1"]
    means = fitted.transform(table.assign(extra="text"))
    assert np.corrcoef(means[:, 5], X[:, 10:13].mean(axis=1))[0, 1] > 0.99
    assert (fitted.predict(table) == labels).mean() > 0.95
    with pytest.raises(ValueError, match=r"lacks 1 of the columns.*'p3'"):
        fitted.predict(table.drop(columns="p3"))
    with pytest.raises(ValueError, match=r"lacks 1 of the geometry's features: 'p3'"):
        classifier(pathways()).fit(table.drop(columns="p3"), y)


def test_missing_values_without_neighbours_get_the_training_mean_inside_the_model():
    X, y = shifted()
    X[::3, 5], X[:, 6] = np.nan, np.nan
    fitted = classifier(kg.Graph(np.eye(12))).fit(frame(X).astype("Float32"), y)
    filled = np.where(np.isnan(X), np.nanmean(X[:, 5]), X)
    np.testing.assert_allclose(fitted.model_(X), fitted.predict_proba(filled), atol=1e-4)


def test_sparse_rows_give_the_dense_result_and_are_never_dense_together():
    X = sparse.random_array((2_000, 40_000), density=0.0005, rng=0, dtype="float32").tolil()
    y = np.arange(2_000) % 2
    X[:, :2] = np.eye(2)[y]
    X, geometry = X.tocsr(), kg.Groups({k: range(k, 40_000, 50) for k in range(50)})
    tracemalloc.start()
    fitted = classifier(geometry, preprocessing="log", width=0.05).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000 * 40_000 * 4
    assert fitted.score(X, y) == 1
    small = X[:40, :30]
    thin, full = (
        regressor("line(30)", preprocessing=None, paths="plain").fit(t, y[:40])
        for t in (small, small.toarray())
    )
    np.testing.assert_allclose(thin.predict(small), full.predict(small.toarray()), atol=1e-3)


def test_several_targets_keep_their_own_units_and_classes():
    X, y = shifted(90, classes=3)
    quantities = np.column_stack([1e6 + 1e3 * X[:, 4], 1e-3 * X[:, 5]])
    errors = regressor().fit(X, quantities).predict(X) - quantities
    assert np.all(errors.std(axis=0) < 0.02 * quantities.std(axis=0))
    labels = np.column_stack([np.array(["a", "b", "c"])[y], np.where(y == 0, "yes", "no")])
    fitted = classifier().fit(X, labels)
    assert [p.shape for p in fitted.predict_proba(X)] == [(90, 3), (90, 2)]
    assert (fitted.predict(X) == labels).mean() > 0.95


def test_probabilities_are_near_the_true_ones():
    X = normal(2_600, 6)
    true = special.softmax(1.2 * X[:, :3] + [1, 0, -1], axis=1)
    y = (np.random.default_rng(1).random((len(X), 1)) > true.cumsum(axis=1)).sum(axis=1)
    chances = classifier().fit(X[:600], y[:600]).predict_proba(X[600:])
    assert np.abs(chances - true[600:]).mean() < 0.05
    assert chances.max(axis=1).mean() == pytest.approx(
        np.mean(chances.argmax(1) == y[600:]), abs=0.04
    )


def test_weights_move_the_answer_where_the_features_say_nothing():
    X, y = normal(200, 4), (np.arange(200) % 5 == 0).astype(int)

    def rare(fitted):
        return fitted.predict_proba(X)[:, 1].mean()

    assert rare(classifier().fit(X, y)) == pytest.approx(0.2, abs=0.04)
    assert rare(classifier(class_weight="balanced").fit(X, y)) == pytest.approx(0.5, abs=0.06)
    assert rare(classifier().fit(X, y, sample_weight=1 + 15 * y)) == pytest.approx(0.8, abs=0.06)


def test_groups_and_time_order_stop_a_fingerprint_from_looking_like_skill():
    X, y, groups = people(24)
    assert classifier().fit(X, y).paths_["loss"].min() < 0.3
    assert classifier().fit(X, y, groups=groups).paths_["loss"].min() > 0.7
    assert classifier(time_ordered=True).fit(X, y).paths_["loss"].min() > 0.45


def test_random_labels_give_chance_and_no_confidence():
    X, y = normal(460, 500), np.arange(460) % 2
    fitted = classifier().fit(np.tile(X[:60], (2, 1)), np.tile(y[:60], 2))
    assert 0.4 < fitted.score(X[60:], y[60:]) < 0.6
    assert fitted.predict_proba(X[60:]).max(axis=1).mean() < 0.7


def test_rows_past_one_chunk_all_count(monkeypatch):
    monkeypatch.setattr(_rows, "_SAMPLED_ROWS", 100)
    X = normal(2_000, 10)
    signal = X.sum(axis=1)
    fitted = regressor().fit(X, signal + 3 * normal(2_000, seed=1))
    # One chunk alone would leave an error of 3 * sqrt(10 / 100).
    assert np.std(fitted.predict(X) - signal) < 0.6


@pytest.mark.parametrize("geometry", ["auto", "line"])
@pytest.mark.parametrize(
    "X",
    [
        normal(12, 1),
        normal(12, 2) * 1e30,
        normal(12, 40) * 1e-30,
        normal(12, 40) > 0,
        (normal(12, 40) * 100).astype("int8"),
        np.ones((12, 40)),
        np.full((12, 3), np.nan),
        np.repeat(normal(12, 1), 40, axis=1),
        np.exp(normal(12, 40) * 20),
        normal(2, 40),
    ],
    ids=[
        "one",
        "huge",
        "tiny",
        "bool",
        "int8",
        "constant",
        "missing",
        "copies",
        "skewed",
        "two-rows",
    ],
)
def test_degenerate_tables_give_finite_answers(X, geometry):
    geometry = kg.Line(X.shape[1]) if geometry == "line" else geometry
    chances = classifier(geometry, width=0.1).fit(X, np.arange(len(X)) % 2).predict_proba(X)
    np.testing.assert_allclose(chances.sum(axis=1), 1)


def test_one_row_per_class_is_recalled_and_a_constant_target_kept():
    X = normal(4, 10)
    assert classifier().fit(X, list("abcd")).predict(X).tolist() == list("abcd")
    np.testing.assert_allclose(regressor().fit(X, [7.0] * 4).predict(-X), 7)


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"geometry": "grid(3, 5)"}, {}, r"shape \(12,\), but Grid\(3, 5\)"),
        ({"preprocessing": "msc"}, {}, "cannot be 'msc'"),
        ({"preprocessing": "log_cpm"}, {}, "takes counts"),
        ({"preprocessing": "derivative"}, {}, r"line\(12\)"),
        ({}, {"y": np.zeros(60)}, "one class"),
        ({}, {"y": np.linspace(0, 1, 60)}, "GeoRegressor"),
        ({}, {"y": ["a", None] * 30}, "row 1"),
        ({}, {"groups": np.zeros(60)}, "one group"),
        ({}, {"X": frame(shifted()[0]).assign(p3="n/a")}, "'p3' of X holds 'n/a'"),
        ({}, {"X": frame(shifted()[0]).assign(p3=np.inf)}, "inf in row 0 of column 'p3'"),
    ],
)
def test_bad_input_is_named(options, change, message):
    X, y = shifted()
    with pytest.raises(ValueError, match=message):
        classifier(**options).fit(**{"X": X, "y": y, **change})


def test_progress_goes_to_stderr(capsys):
    classifier(verbose=True).fit(*shifted())
    printed = capsys.readouterr()
    assert "paths" in printed.err
    assert not printed.out


@needs_tensorflow
def test_an_export_takes_raw_rows_and_names_the_classes(tmp_path):
    import tensorflow as tf

    X, y = motifs(40)
    X[0, 3] = np.nan
    fitted = classifier("line(96)", preprocessing=["snv", "derivative"])
    fitted.fit(X, np.array(["längs", "quer"])[y])
    saved = tf.saved_model.load(kg.export(fitted, tmp_path))
    served = saved.signatures["serving_default"](features=X)
    np.testing.assert_allclose(served["probabilities"], fitted.predict_proba(X), atol=1e-5)
    assert [name.decode() for name in served["classes"].numpy()[0]] == ["längs", "quer"]
    assert [name.decode() for name in served["labels"].numpy()] == fitted.predict(X).tolist()


def test_a_skewed_target_is_fitted_through_its_root():
    X = normal(260, 3)
    y = np.maximum(X[:, 0] + 1.5, 0) ** 2
    fitted = regressor().fit(X[:60], y[:60])
    assert fitted.paths_["path"][0].endswith("root of the target")
    assert np.median(np.abs(fitted.predict(X[60:]) - y[60:])) < 0.1


def test_a_mixed_precision_policy_is_left_alone_and_costs_no_digits():
    X = normal(40, 5)
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        assert regressor().fit(X + 1000, X[:, 0]).score(X + 1000, X[:, 0]) > 0.999
        assert keras.config.dtype_policy().name == "mixed_bfloat16"
    finally:
        keras.config.set_dtype_policy("float32")


def test_numbered_columns_are_matched_too():
    X = pd.DataFrame(normal(30, 4))
    assert regressor().fit(X, X[0]).score(X.iloc[:, ::-1], X[0]) > 0.999


def test_a_lens_that_reads_random_labels_does_not_flatter_its_paths():
    X, y = normal(60, 1_500), np.arange(60) % 2
    fitted = kg.GeoClassifier(kg.Mapper(lens="target"), width=0.1, random_state=0).fit(X, y)
    assert fitted.paths_["loss"].min() > 0.7


def test_sparse_rows_past_one_chunk_give_the_dense_result(monkeypatch):
    monkeypatch.setattr(_rows, "_SAMPLED_ROWS", 100)
    X = normal(300, 20) * (normal(300, 20, seed=1) > 1.2)
    options = {"paths": "plain", "preprocessing": None, "width": 0.01, "random_state": 0}
    first, second = (
        kg.GeoRegressor("line(20)", **options).fit(table, X.sum(axis=1) + 3).predict(X)
        for table in (X, sparse.csr_array(X))
    )
    np.testing.assert_allclose(first, second, atol=0.02)
