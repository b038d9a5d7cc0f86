"""`Channels` and `a + b`, from the geometry to networks, estimators and stored files."""

import keras
import numpy as np
import pytest
from scipy import linalg, ndimage

import keras_geo as kg
from keras_geo.learn import find_axes
from tests.support import assert_all_close, built, dense, normal, pathways, star
from tests.tables import spectra


def coupled(rows, seed=0):
    """White noise on 16 channels. The class is the sign of the correlation of two of them."""
    X, y = normal(rows, 16, 64, seed=seed), np.arange(rows) % 2
    X[:, 13] = 0.7 * X[:, 13] + 0.7 * X[:, 2] * (2 * y[:, None] - 1)
    return X, y


def with_covariates(rows, seed=0):
    """A spectrum, and three covariates in other units. The second adds to the target."""
    X, y = spectra(rows, seed=seed)
    extra = normal(rows, 3, seed=seed + 9)
    return np.hstack([X, 500 + 100 * extra]).astype("float32"), y + y.std() * extra[:, 1]


def test_a_sum_keeps_each_block_to_itself():
    blocks = [kg.Line(5), pathways(), kg.Circle(3) * star(4)]
    total = blocks[0] + blocks[1] + blocks[2]
    assert total == blocks[0] + (blocks[1] + blocks[2]) != blocks[1] + blocks[0] + blocks[2]
    for wiring in (lambda g: g.neighbors(), lambda g: g.coarsen()[1]):
        expected = linalg.block_diag(*(dense(wiring(block)) for block in blocks))
        np.testing.assert_array_equal(dense(wiring(total)), expected)
    assert total.input_shape == (5 + blocks[1].input_shape[0] + 12,)


@pytest.mark.parametrize(
    "text", ["channels(8) * line(12)", "line(7) + channels(3)", "(line(7) + grid(2, 3)) * line(2)"]
)
def test_descriptions_and_files_round_trip(text, tmp_path):
    geometry = kg.as_geometry(text)
    assert repr(geometry).lower() == text
    kg.save(geometry, tmp_path / "g.kgeo")
    assert kg.load(tmp_path / "g.kgeo") == geometry


def test_auto_finds_the_ordered_axes_in_either_layout():
    walks = normal(40, 12, 20).cumsum(axis=2)
    images = ndimage.gaussian_filter(normal(40, 12, 20), (0, 1.5, 1.5))
    assert find_axes(walks) == kg.Channels(12) * kg.Line(20)
    assert find_axes(walks.swapaxes(1, 2)) == kg.Line(20) * kg.Channels(12)
    assert find_axes(normal(40, 30, 10).cumsum(axis=2)).shape == (30, 10)
    assert find_axes(images) == find_axes(normal(40, 12, 20)) == kg.Grid(12, 20)
    assert find_axes(np.stack([images] * 3, 1)) == kg.Channels(3) * kg.Grid(12, 20)
    assert find_axes(np.stack([images] * 3, 3)) == kg.Grid(12, 20)


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)])
def test_distant_channels_are_read_together(axes):
    (X, y), (new, truth) = coupled(60), coupled(100, seed=1)
    estimator = kg.GeoClassifier(width=0.25, random_state=0).fit(X.transpose(axes), y)
    assert estimator.score(new.transpose(axes), truth) == 1


@pytest.mark.parametrize("head", ["auto", "per_feature"])
def test_a_channels_factor_is_the_same_as_input_channels(head):
    X = normal(5, 3, 20)
    X[0, 1, 4] = np.nan
    factor = built("channels(3) * line(20)", 2, head=head, seed=0)
    outputs = 3 if head == "per_feature" else None
    last = built("line(20)", 2, input_channels=3, head=head, num_outputs=outputs, seed=0)
    expected = np.asarray(last(X.swapaxes(1, 2)))
    assert np.ptp(expected) > 0.01
    assert_all_close([factor(X)], [expected.swapaxes(1, 2) if outputs else expected])


def test_a_per_feature_head_keeps_each_block_at_its_columns():
    model, X = built("line(6) + channels(2) * line(4)", 1, head="per_feature"), normal(1, 14)
    moved = X + (np.arange(14) == 7)
    changed = np.asarray(model(moved) != model(X))[0]
    assert not changed[:6].any()
    assert changed[[7, 11]].all()


def test_effects_of_blocks_add_up_in_the_estimator(tmp_path):
    (X, y), (new, truth) = with_covariates(60), with_covariates(100, seed=1)
    geometry = kg.Line(120) + kg.Channels(3)
    options = {"width": 0.25, "random_state": 0, "preprocessing": "derivative"}
    estimator = kg.GeoRegressor(geometry, **options).fit(X, y)
    assert estimator.score(new, truth) > 0.9
    assert "all blocks" in estimator.paths_["path"][0]
    kg.save(estimator, tmp_path / "e.kgeo")
    assert_all_close([kg.load(tmp_path / "e.kgeo").predict(new)], [estimator.predict(new)])


def test_a_network_starts_at_the_ridge_of_all_blocks(tmp_path):
    (X, y), (new, truth) = with_covariates(60), with_covariates(100, seed=1)
    model = kg.build_model("line(120) + channels(3)", 2, adapt_to=(X, y), seed=0)
    model.fit(X, y, epochs=3, verbose=0)
    predicted = model.predict(new, verbose=0)
    assert np.mean((predicted[:, 0] - truth) ** 2) < 0.1 * truth.var()
    model.save(tmp_path / "m.keras")
    assert_all_close([keras.saving.load_model(tmp_path / "m.keras")(new)], [predicted])


def test_blocks_interact_in_a_network():
    X = normal(800, 26)
    X[:, :24] += 2 * (level := normal(800, 1, seed=1))
    y = (level[:, 0] * X[:, 25] > 0).astype(int)
    model = kg.build_model("line(24) + channels(2)", 2, num_classes=2, seed=0)
    model.fit(X[:600], y[:600], epochs=20, verbose=0)
    assert np.mean(model.predict(X[600:], verbose=0).argmax(axis=1) == y[600:]) > 0.85


def test_targets_of_any_shape_in_a_network():
    X, y = normal(40, 10), normal(40, 3, 2, seed=1)
    model = kg.build_model("line(10)", 1, num_outputs=(3, 2), adapt_to=(X, y))
    model.fit(X, y, verbose=0)
    assert model.predict(X, verbose=0).shape == y.shape
