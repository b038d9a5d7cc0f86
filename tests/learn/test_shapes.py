"""`discover` finds volumes, tori, channels by time and blocks, and no shape that is not there."""

import numpy as np
import pytest

import keras_geo as kg
from benchmarks.planted import channels, field
from keras_geo.learn import find_lattice
from tests.learn.test_discovery import shuffled
from tests.support import dense, normal

CASES = {
    "volume": (lambda: field(500, 7, 9, 6), kg.Grid(7, 9, 6)),
    "torus": (lambda: field(300, 10, 14, periodic=True), kg.Grid(10, 14, periodic=True)),
    "cylinder": (lambda: field(300, 12, 9, periodic=(True, False)), kg.Circle(12) * kg.Line(9)),
    "channels": (lambda: channels(300, 4, 40, seed=2), kg.Channels(4) * kg.Line(40)),
    "close channels": (lambda: channels(300, 6, 40, mixing=3), kg.Channels(6) * kg.Line(40)),
    "spectrum": (
        lambda: np.hstack([field(100, 80, smoothness=3), normal(100, 120, seed=5)]),
        kg.Line(80) + kg.Channels(120),
    ),
    "blocks": (
        lambda: np.hstack(
            [field(200, 50), field(200, 70, periodic=True, seed=2), normal(200, 3, seed=5)]
        ),
        kg.Line(50) + kg.Circle(70) + kg.Channels(3),
    ),
}


@pytest.mark.parametrize(("make", "shape"), CASES.values(), ids=CASES)
def test_a_shape_is_found_in_its_given_order_and_in_any_other(make, shape):
    found = kg.discover(make())
    assert (found.lattice, found.reordered) == (shape, False)
    X, order = shuffled(make())
    found = kg.discover(X)
    members = dense(found.membership)
    near = members @ dense(found.neighbors()) @ members.T
    np.testing.assert_array_equal(near, dense(shape.neighbors())[np.ix_(order, order)])
    assert sorted(found.shape) == sorted(shape.shape)


def test_shuffled_channels_all_run_the_same_way():
    X, order = shuffled(channels(300, 4, 40, seed=2))
    steps = (order[kg.discover(X).membership.edges.inputs] % 40).reshape(4, 40)
    assert (steps == steps[0]).all()


def test_unrelated_series_are_not_given_a_common_time():
    found = kg.discover(shuffled(channels(300, 3, 40, mixing=0))[0])
    assert found.lattice == kg.Line(40) + kg.Line(40) + kg.Line(40)


def test_channels_may_take_turns_column_by_column():
    X = channels(100, 3, 40, mixing=0).reshape(100, 3, 40)
    flat = X.swapaxes(1, 2).reshape(100, -1)
    found = kg.discover(flat)
    assert found.lattice == kg.Channels(3) * kg.Line(40)
    np.testing.assert_array_equal(flat @ dense(found.membership), X.reshape(100, -1))


def test_a_seam_between_two_detectors_does_not_cut_a_spectrum():
    X = field(100, 200, smoothness=10, noise=0.01)
    X[:, 100:] += 0.2 * normal(100, 1, seed=5)
    assert kg.discover(X).lattice == kg.Line(200)


@pytest.mark.parametrize(("shape", "periodic"), [((12, 14), True), ((7, 9, 6), False)])
@pytest.mark.parametrize(("rows", "noise"), [(40, 0.05), (90, 0.2), (300, 0.5)])
def test_a_shape_that_is_too_faint_is_not_called_a_simpler_one(shape, periodic, rows, noise):
    found = find_lattice(shuffled(field(rows, *shape, periodic=periodic, noise=noise))[0])
    assert found is None or sorted(found.shape) == sorted(shape)


@pytest.mark.parametrize("case", ["channels", "spectrum"])
def test_a_network_on_a_found_shape_equals_one_on_the_columns_put_in_order(case, tmp_path):
    X = shuffled(CASES[case][0]())[0]
    kg.save(kg.discover(X), tmp_path / "found.kgeo")
    found = kg.load(tmp_path / "found.kgeo")
    ordered = (X @ dense(found.membership)).reshape(-1, *found.lattice.input_shape)
    pairs = ((found, X), (found.lattice, ordered))
    models = [(kg.build_model(g, 1, adapt_to=rows, seed=0), rows[:5]) for g, rows in pairs]
    first, second = (kg.activations(model, rows).to_numpy() for model, rows in models)
    assert first.std() > 0.01
    np.testing.assert_allclose(first, second, atol=1e-4)
