import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import keras_geo as kg
from keras_geo._formats import pack
from keras_geo.geometry._storage import wiring_from_config, wiring_to_config
from tests.support import dense, masks, pathways


@given(masks())
def test_a_mask_survives_as_sorted_edges_and_as_json(mask):
    wiring = kg.Wiring.from_mask(mask)
    assert (dense(wiring) == mask).all()
    assert (dense(wiring.transpose()) == mask.T).all()
    np.testing.assert_array_equal(wiring.edges[1::-1], np.nonzero(mask.T))
    assert wiring_from_config(json.loads(json.dumps(wiring_to_config(wiring)))) == wiring


def test_factors_weights_and_taps_are_stored():
    geometry = pathways() * kg.Circle(5)
    for wiring in (geometry.neighbors(), geometry.coarsen()[1]):
        assert wiring_from_config(wiring_to_config(wiring)).factors == wiring.factors


def test_a_stored_zero_is_no_edge_and_the_callers_matrix_is_left_alone():
    matrix = sparse.csr_matrix(([1.0, 0.0], ([0, 1], [0, 1])))
    assert kg.Wiring.from_mask(matrix).num_edges == 1
    assert matrix.nnz == 2


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [([0, 3], [0, 1], "holds 3"), ([0, -1], [0, 1], "holds -1"), ([1, 1], [0, 0], "twice")],
)
def test_bad_edges_are_refused(inputs, outputs, message):
    with pytest.raises(ValueError, match=message):
        kg.Wiring(inputs, outputs, shape=(3, 2))


def test_a_newer_or_damaged_file_is_refused():
    config = wiring_to_config(kg.Line(50).neighbors())
    with pytest.raises(ValueError, match="Upgrade keras_geo"):
        wiring_from_config({**config, "version": 999})
    config["factors"][0]["inputs"] = config["factors"][0]["inputs"][:-8]
    with pytest.raises(ValueError, match="damaged"):
        wiring_from_config(config)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-3, 9)
    | st.integers()
    | st.floats()
    | st.text(max_size=4),
    lambda parts: (
        st.lists(parts, max_size=3) | st.dictionaries(st.text(max_size=2), parts, max_size=2)
    ),
    max_leaves=4,
)
TABLES = st.lists(st.integers(-2, 3) | st.integers(-(2**31), 2**31 - 1), min_size=7, max_size=7)


@settings(max_examples=500)
@given(st.data(), JSON | TABLES.map(lambda values: pack(values, "<i4")))
def test_any_change_to_a_stored_wiring_gives_a_sound_one_or_a_value_error(data, value):
    config = wiring_to_config(kg.Line(3).neighbors())
    part = data.draw(st.sampled_from([config, config["factors"][0]]))
    part[data.draw(st.sampled_from(sorted(part)))] = value
    try:
        wiring = wiring_from_config(config)
    except ValueError:
        return
    edges = np.transpose(wiring.edges[:2])
    assert np.all((edges >= 0) & (edges < wiring.shape))
    assert len(np.unique(edges, axis=0)) == wiring.num_edges
