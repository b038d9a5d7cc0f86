"""`explain`, `activations`, `weights` and `plot.network` on networks and estimators alike."""

import keras
import numpy as np
import pandas as pd
import pytest

import keras_geo as kg
from tests.support import assert_all_close, cloud, normal, pathways, star
from tests.tables import motifs, shifted


@pytest.mark.parametrize(
    ("geometry", "shared"),
    [(kg.Line(7), True), (star(7), False), (star(7), True), (cloud(4) * kg.Circle(3), "auto")],
    ids=str,
)
def test_the_listed_weights_compute_the_layer(geometry, shared):
    options = {"share_weights": shared, "activation": None, "blocks": "plain", "seed": 0}
    model = kg.build_model(geometry, 1, input_channels=2, channels=3, **options)
    X = normal(5, *geometry.input_shape, 2)
    links, found = kg.weights(model), kg.activations(model, X)
    read = X.reshape(5, -1, 2)[:, links["input"].cat.codes, links["input_channel"]]
    names = links["output"].astype(str) + "_" + links["output_channel"].astype(str)
    expected = pd.DataFrame(read * links["weight"].to_numpy()).T.groupby(names).sum().T
    assert_all_close([found], [expected[found.columns]])


def test_a_saved_model_names_its_columns_and_nodes(tmp_path):
    geometry = pathways()
    frame = pd.DataFrame(normal(6, 15), list("abcdef"), geometry.feature_names)
    kg.build_model(geometry, 1, channels=1, seed=0).save(tmp_path / "model.keras")
    model = keras.models.load_model(tmp_path / "model.keras")
    links, found = kg.weights(model), kg.activations(model, frame.iloc[:, ::-1])
    assert list(links) == ["input", "output", "weight"]
    assert list(links[links["output"] == "g1"]["input"]) == ["p2", "p3", "p4"]
    assert (list(found.index), tuple(found)) == (list("abcdef"), geometry.node_names)
    assert_all_close([found], [kg.activations(model, frame.to_numpy())])


def test_pooled_nodes_are_named_by_their_span_in_the_lines_order():
    line = kg.Line.from_positions([41.0, 30, 20, 10])
    frame = pd.DataFrame(normal(3, 4), columns=["41", "30", "20", "10"])
    model = kg.build_model(line, 2, channels=1, pool_size=2, adapt_to=frame)
    assert list(kg.activations(model, frame)) == ["10..20", "30..41"]


@pytest.mark.parametrize("options", [{}, {"adapt": True}, {"blocks": "plain"}], ids=str)
def test_explain_finds_what_a_network_relies_on(options):
    X, y = shifted(640, 12)
    options = {"adapt_to": (X, y)} if "adapt" in options else options
    model = kg.build_model(cloud(12), 1, num_classes=2, seed=0, **options)
    model.fit(X, y, epochs=5, verbose=0)
    if "blocks" not in options:
        X[::7, 5] = np.nan
    explanation = kg.explain(model, X)
    assert set(explanation.features.index[:2]) == {"x0", "x1"}
    assert np.isfinite(explanation.features["importance"]).all()


def test_a_picture_has_a_row_for_each_path_and_draws_the_true_edges():
    picture = kg.plot.network(kg.build_model(pathways(), 1, seed=0))
    local, linear = picture.axes
    assert {"p0", "p14"} <= {text.get_text() for text in linear.texts}
    lines = [part for part in local.collections if hasattr(part, "get_segments")]
    assert len(lines[0].get_segments()) == pathways().membership.num_edges


def test_an_estimator_is_inspected_as_a_network_is():
    X, y = motifs(24, 40)
    fitted = kg.GeoClassifier("line(40)", width=0.02, random_state=0).fit(X, y)
    assert_all_close([kg.activations(fitted, X)], [fitted.transform(X)])
    titles = [axes.get_title("left") for axes in kg.plot.network(fitted).axes]
    assert fitted.paths_["path"][0] in titles[0]
    assert len(kg.plot.network(fitted.model_).axes) == len(titles)


def test_mistakes_are_explained():
    model = kg.build_model("line(8)", 1)
    with pytest.raises(ValueError, match=r"no layer 'local_9'.*local_1"):
        kg.weights(model, "local_9")
    with pytest.raises(ValueError, match="has no connections"):
        kg.weights(model, "scaling")
    with pytest.raises(ValueError, match=r"samples of shape \(8,\)"):
        kg.activations(model, normal(2, 9))
    with pytest.raises(TypeError, match="takes a model from `build_model`"):
        kg.weights("model.keras")
