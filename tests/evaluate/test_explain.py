"""`explain` recovers what was planted."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import keras_geo as kg
from keras_geo.evaluate import _attribution
from tests.support import normal
from tests.tables import motifs, shifted


def test_each_class_points_to_its_own_gene_and_pathway():
    X, y = shifted(90, 60, classes=3)
    X = pd.DataFrame(X, columns=[f"gene{i}" for i in range(60)])
    sets = {f"set{k}": list(X.columns[k::10]) for k in range(10)}
    fitted = kg.GeoClassifier(kg.Groups(sets), random_state=0).fit(X, np.array(list("abc"))[y])
    found = kg.explain(fitted, X.iloc[:, ::-1])
    assert set(found.features.index[:3]) == {"gene0", "gene1", "gene2"}
    assert found.features[list("abc")].idxmax().tolist() == ["gene0", "gene1", "gene2"]
    assert found.nodes[list("abc")].idxmax().tolist() == ["set0", "set1", "set2"]
    assert found.nodes["members"].to_dict() == sets
    assert "gene0" in repr(found)


def test_a_linear_target_gives_each_weight_times_the_usual_difference():
    X = normal(256, 8)
    y = 3 * X[:, 2] - X[:, 5]
    features = kg.explain(kg.GeoRegressor(random_state=0).fit(X, y), X).features["importance"]
    expected = np.array([3, 1]) * 2 / np.sqrt(np.pi) / y.std()
    assert features[["x2", "x5"]].tolist() == pytest.approx(expected, rel=0.15)
    assert features.iloc[2] < 0.01


def test_a_pattern_is_traced_to_the_stretch_where_it_occurs():
    X, y = motifs(60, 40)
    X = np.hstack([normal(60, 100) * 0.4, X])
    found = kg.explain(kg.GeoClassifier("line(140)", random_state=0).fit(X, y), X)
    assert found.on_geometry[108:132].mean() > 2 * found.on_geometry[:90].mean()
    assert int(found.nodes["members"].iloc[0][0][1:]) >= 100


def test_effects_have_signs_and_each_rows_contributions_are_its_weighted_values():
    X = normal(32, 6)
    weights = np.array([0, 30, 0, 0, -10, 0])
    fitted = kg.GeoRegressor("line(6)", width=0.1, random_state=0).fit(X, X @ weights)
    found, rows = kg.explain(fitted, X, pairs=100), normal(3, 6, seed=1)
    assert np.sign(found.features["target 0"][["x1", "x4"]]).tolist() == [1, -1]
    np.testing.assert_allclose(found.contributions(rows), (rows - X.mean(0)) * weights, atol=0.5)
    with pytest.raises(ValueError, match="Pass one of 'target 0'"):
        found.contributions(rows, "fat")


def test_a_network_is_rolled_up_to_channels_and_rows_sum_to_their_log_odds():
    X, y = normal(32, 3, 12), np.arange(32) % 2
    X[:, 1] -= 2 * y[:, None]
    model = kg.build_model("grid(3, 12)", 1, num_classes=2, adapt_to=(X, y))
    found = kg.explain(model, X)
    assert found.channels.index[0] == "channel 1"
    assert found.channels[1].iloc[0] < 0 < found.channels[0].iloc[0]
    odds = np.diff(np.log(np.array(model(X))))[:, 0]
    rows = found.contributions(X[:4], by="channel")
    np.testing.assert_allclose(rows.sum(axis=1), odds[:4] - odds.mean(), atol=1e-3)
    assert (rows.abs().idxmax(axis=1) == "channel 1").all()


def test_listed_genes_with_no_effect_rank_like_unlisted_ones():
    X, y = normal(100, 400), np.arange(100) % 2
    X[:, :10] += 1.5 * y[:, None]
    sets = {"planted": range(20), **{f"idle{k}": range(k, k + 4) for k in range(20, 100, 4)}}
    geometry = kg.Groups(sets, feature_names=range(400))
    fitted = kg.GeoClassifier(geometry, paths="geometric", width=0.1, random_state=0).fit(X, y)
    for found in (kg.explain(fitted, X), kg.explain(fitted, X, y)):
        sizes = found.features.sort_values("column")["importance"].to_numpy()
        assert set(found.features["column"][:10]) == set(range(10))
        assert stats.mannwhitneyu(sizes[20:100], sizes[100:]).pvalue > 0.05
        assert found.nodes.index[[0, -1]].tolist() == ["planted", "(ungrouped)"]
    np.testing.assert_allclose(sizes, np.abs(np.corrcoef(y, X.T)[0, 1:]), atol=1e-4)


def test_only_a_true_feature_is_stable_across_folds(tmp_path):
    X, y = normal(45, 30), normal(45, seed=1)
    X = pd.DataFrame(X, columns=["=true", *(f"x{i}" for i in range(29))])
    y = y - 2 * X["=true"]
    result = kg.compare(X, y, geometry="line(30)", cv=3, baselines=False, width=0.1)
    found = kg.explain(result.estimator.fit(X, y), X, comparison=result)
    assert found.features.loc["=true", ["worst_rank", "same_sign"]].tolist() == [1, 1]
    assert found.features["same_sign"][1:].mean() < 0.95
    found.to_csv(tmp_path)
    written = pd.read_csv(tmp_path / "features.csv", index_col=0)
    assert written.index[0] == "'=true"
    np.testing.assert_allclose(written, found.features, 1e-6)
    with pytest.raises(ValueError, match="other rows"):
        kg.explain(result.estimator, X[:20], comparison=result)


def test_many_classes_cost_few_gradients_and_each_gets_its_marker(monkeypatch):
    monkeypatch.setattr(_attribution, "_MOST_GRADIENTS", 60)
    X, y = shifted(160, 40, classes=40, gap=12)
    fitted = kg.GeoClassifier("line(40)", paths="plain", width=0.1, random_state=0).fit(X, y)
    effects = kg.explain(fitted, X).features[list(range(40))]
    assert np.mean(effects.idxmax() == [f"x{k}" for k in range(40)]) > 0.9


def test_blocks_keep_their_own_names_and_get_a_panel_each():
    X, sets = normal(50, 20), kg.Groups({"a": [0, 1, 2], "b": [3, 4, 5]})
    geometry = kg.Line(6) + sets + sets + kg.Channels(2)
    fitted = kg.GeoRegressor(geometry, width=0.1, random_state=0).fit(X, X[:, 15] + X[:, 16])
    found = kg.explain(fitted, X)
    assert found.nodes.index[0] == "b in block 3"
    assert found.channels.index[0].startswith("block 3")
    panels = kg.plot.importance(found).axes
    assert {label.get_text() for label in panels[3].get_yticklabels()} == {"x18", "x19"}
