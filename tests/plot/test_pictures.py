"""Pictures show the numbers that they are given, in the right places."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import auc

import keras_geo as kg
from keras_geo.plot._canvas import new_picture
from tests.support import cloud, dense, normal, pathways
from tests.tables import shifted


def explained(geometry, *shape):
    """Explains a target that is the fourth column."""
    X = normal(60, *shape)
    fitted = kg.GeoRegressor(geometry, width=0.1, random_state=0).fit(X, X.reshape(60, -1)[:, 3])
    return kg.explain(fitted, X)


def test_importance_lies_at_the_wavelength_the_pixel_and_the_sensor():
    line = kg.plot.importance(explained(kg.Line.from_positions([9, 1, 4, 7.5, 2, 3]), 6))
    outline = line.axes[0].collections[0].get_paths()[0].vertices
    assert set(outline[outline[:, 1] == outline[:, 1].max(), 0]) == {(4 + 7.5) / 2, (7.5 + 9) / 2}
    image = kg.plot.importance(explained("grid(5, 2)", 5, 2)).axes[0].images[0].get_array()
    assert image[1, 1] == image.max()
    sensors = cloud(7)
    dots = kg.plot.importance(explained(sensors * kg.Line(2), 7, 2)).axes[0].collections[1]
    np.testing.assert_allclose(dots.get_offsets()[dots.get_array().argmax()], sensors.coords[1])


def test_nodes_are_coloured_by_importance_activation_and_class():
    X, y = shifted(90, 15, classes=2, gap=8)
    X = pd.DataFrame(X[:, [0, *range(2, 12), 1, 12, 13, 14]], columns=pathways().feature_names)
    fitted = kg.GeoClassifier(pathways(), width=0.1, random_state=0)
    found = kg.explain(fitted.fit(X, np.array([r"$\bad$", "well"])[y]), X)
    dots = {}
    for color in ("importance", "activation", "class"):
        picture = kg.plot.nodes(found, color)
        assert picture._repr_png_().startswith(b"\x89PNG")
        dots[color] = picture.axes[0].collections[1]
    first, second = (found.nodes.index.get_loc(name) for name in ("g0", "g5"))
    assert {first, second} == set(np.argsort(dots["importance"].get_array())[-2:])
    assert dots["activation"].get_array()[first] < 0 < dots["activation"].get_array()[second]
    assert not np.array_equal(*dots["class"].get_facecolors()[[first, second]])
    assert kg.plot.importance(found).axes[0].get_yticklabels()[-1].get_text() in ("p0", "p11")


def test_intervals_and_curves_are_the_tables():
    X, y = shifted(gap=1)
    result = kg.compare(X, y, baselines=False, cv=2, width=0.1)
    bars = kg.plot.comparison(result).axes[0].collections[0].get_segments()
    np.testing.assert_allclose([bar[:, 0] for bar in bars[::-1]], result.table[["low", "high"]])
    fitted = result.estimator.fit(X, y)
    curve = kg.plot.training(fitted).axes[0].lines[0].get_xydata()
    np.testing.assert_allclose(curve, fitted.paths_["curve"][0])


def test_a_large_mask_is_drawn_in_blocks_that_miss_no_edge():
    geometry = kg.Circle(30) * kg.Line(20)
    blocks = dense(geometry.neighbors()).reshape(300, 2, 300, 2).any(axis=(1, 3))
    np.testing.assert_array_equal(kg.plot.geometry(geometry).axes[1].images[0].get_array(), blocks)
    assert "15,625 nodes" in kg.plot.geometry("grid(1000, 1000)").axes[0].get_title()


def test_a_notebook_shows_names_as_text():
    assert "&lt;b&gt;" in kg.Graph.from_edges([("<b>", "c")])._repr_html_()


def test_signs_are_coloured_under_the_mean_spectrum():
    X = normal(60, 6) + np.arange(6)
    fitted = kg.GeoRegressor("line(6)", width=0.1, random_state=0).fit(X, X[:, 1] - 2 * X[:, 4])
    axes, behind = kg.plot.importance(kg.explain(fitted, X)).axes
    np.testing.assert_allclose(behind.lines[0].get_ydata(), X.mean(axis=0), 1e-4)
    signed, raising = (own.get_paths()[0].vertices for own in axes.collections[1:])
    assert (
        abs(signed[signed[:, 1].argmax(), 0] - 4)
        == abs(raising[raising[:, 1].argmax(), 0] - 1)
        == 0.5
    )


def test_the_confusion_matrix_and_the_roc_curve_are_the_scores():
    X, y = shifted(41, gap=1)
    result = kg.compare(X, y, geometry="line(12)", baselines=False, cv=2, width=0.1).score
    left, middle, _ = kg.plot.score(result).axes
    counts = {text.get_position()[::-1]: int(text.get_text()) for text in left.texts}
    assert counts == result.predictions.value_counts(["measured", "prediction"]).to_dict()
    assert auc(*middle.lines[0].get_data()) == pytest.approx(result.table["value"]["AUC"])


@pytest.mark.filterwarnings("error:Glyph")
def test_a_character_that_the_usual_font_lacks_is_found_in_another():
    picture, (axes,) = new_picture(1, 2, 2)
    axes.set_title("\N{SCRIPT SMALL G}")  # In the STIX fonts that come with Matplotlib.
    picture._repr_png_()
    assert len(axes.title.get_fontfamily()) == 2
