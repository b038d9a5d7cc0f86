import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import keras_geo as kg
from keras_geo.geometry import as_geometry
from tests.support import dense


@given(st.integers(1, 12), st.integers(0, 14))
def test_neighbours_are_those_within_the_radius(n, radius):
    apart = abs(np.subtract.outer(np.arange(n), np.arange(n)))
    assert (dense(kg.Line(n, radius=radius).neighbors()) == (apart <= radius)).all()
    along_arc = np.minimum(apart, n - apart)
    assert (dense(kg.Circle(n, radius=radius).neighbors()) == (along_arc <= radius)).all()


def test_one_axis_wraps_and_the_other_does_not():
    wiring = kg.Grid(4, 5, periodic=(True, False)).neighbors()
    cells = np.argwhere(dense(wiring)[:, 0].reshape(4, 5)).tolist()
    assert cells == [[0, 0], [0, 1], [1, 0], [1, 1], [3, 0], [3, 1]]
    assert wiring.num_edges == 156
    assert wiring == (kg.Circle(4) * kg.Line(5)).neighbors()


def test_an_odd_axis_pools_in_pairs_and_leaves_the_last_alone():
    coarse, pooling = kg.Circle(5, radius=2).coarsen()
    assert coarse == kg.Circle(3, radius=2)
    assert pooling.edges.outputs.tolist() == [0, 0, 1, 1, 2]


def test_positions_in_any_order_are_joined_but_never_across_a_gap():
    line = kg.Line.from_positions([903, 400, 405, 900, 402])
    pairs = np.argwhere(np.triu(dense(line.neighbors()), 1)).tolist()
    assert pairs == [[0, 3], [1, 4], [2, 4]]
    children = [np.flatnonzero(parent).tolist() for parent in dense(line.coarsen()[1]).T]
    assert children == [[1, 4], [2], [0, 3]]


@given(st.lists(st.integers(0, 60), min_size=1, max_size=15), st.integers(1, 20))
def test_a_radius_is_in_the_units_of_the_positions(positions, radius):
    wiring = kg.Line.from_positions(positions, radius=radius).neighbors()
    assert (dense(wiring) == (abs(np.subtract.outer(positions, positions)) <= radius)).all()


def test_even_positions_give_a_plain_line():
    assert kg.Line.from_positions(np.arange(1100, 1200, 2.0)) == kg.Line(50)
    assert kg.Line.from_positions(np.linspace(1, 0, 11), radius=0.3) == kg.Line(11, radius=3)


@given(
    st.lists(
        st.tuples(st.integers(1, 20), st.integers(0, 3), st.booleans()), min_size=1, max_size=3
    )
)
def test_a_lattice_is_described_by_its_repr(axes):
    factors = [(kg.Circle if wraps else kg.Line)(n, radius=r) for n, r, wraps in axes]
    geometry = factors[0]
    for factor in factors[1:]:
        geometry = geometry * factor
    assert as_geometry(repr(geometry)) == geometry


def test_a_description_may_have_any_case_and_spacing():
    assert as_geometry(" GRID( 4,5, periodic=(true, FALSE) )\n") == kg.Circle(4) * kg.Line(5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gird(28, 28)", "did you mean 'grid'"),
        ("grid(28, 28", "never closed"),
        ("line(5, radios=2)", "radios"),
        ("line(2.5)", "2.5"),
        ("line(0)", "at least 1"),
        ("line(2 ** 8)", "not a number"),
        ("line", "with its size"),
        ("", "Write it like"),
        ("line(2)" + " * line(1)" * 100, "limit is 500"),
        ("grid(100000, 100000)", "10,000,000,000 nodes"),
    ],
)
def test_a_bad_description_is_explained(text, message):
    with pytest.raises(ValueError, match=message):
        as_geometry(text)


def test_a_description_is_never_evaluated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="not a number"):
        as_geometry("line(open('marker', 'w').write('abc'))")
    assert not list(tmp_path.iterdir())


WORDS = [
    "line(",
    "circle(",
    "grid(",
    "1e9",
    "radius=",
    "periodic=",
    "n=",
    "true",
    *"))),*130-(['\0é",
]
TEMPLATES = st.builds(
    "{}({}, {})".format,
    st.sampled_from(["line", "grid"]),
    *[
        st.sampled_from(
            [
                "3",
                "-1",
                "2.5",
                "true",
                "()",
                "{1}",
                "1j",
                "...",
                "'a'",
                "9" * 99,
                "periodic=[1, [2]]",
                "**{}",
            ]
        )
    ]
    * 2,
)


@settings(max_examples=500)
@example("line(" + "-" * 490 + "1)")
@example("(" * 240 + ")" * 240)
@example("line(1)" + "*1" * 240)
@given(st.text(max_size=9) | st.lists(st.sampled_from(WORDS), max_size=9).map("".join) | TEMPLATES)
def test_any_text_gives_a_geometry_or_a_value_error(text):
    try:
        geometry = as_geometry(text)
    except ValueError:
        return
    assert geometry.is_lattice


def test_periodic_needs_one_flag_per_axis():
    with pytest.raises(ValueError, match=r"`periodic` is \(True,\), and there are 2 axes"):
        kg.Grid(3, 3, periodic=(True,))
