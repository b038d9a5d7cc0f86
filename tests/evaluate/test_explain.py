"""`explain` recovers what was planted."""

import numpy as np
import pandas as pd
import pytest

import keras_geo as kg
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
