import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from keras_geo._data import find_copies, make_splits
from tests.support import normal


@given(st.integers(0, 999), st.integers(2, 60), st.integers(2, 10), st.booleans())
def test_no_group_is_on_both_sides_and_time_runs_forward(seed, rows, count, ordered):
    rng = np.random.default_rng(seed)
    y, groups = rng.integers(3, size=rows), np.append([0, 1], rng.integers(rows, size=rows - 2))
    splits = make_splits(y, count, rng, groups=groups, time_ordered=ordered)
    for train, held in splits:
        assert set(groups[train]).isdisjoint(groups[held])
        assert not ordered or train.max() < held.min()
    assert ordered or sorted(np.concatenate([held for _, held in splits])) == list(range(rows))


def test_classes_of_five_rows_reach_every_fold():
    y = np.repeat(np.arange(7), 5)
    for _, held in make_splits(y, 5, np.random.default_rng(0)):
        assert sorted(y[held]) == list(range(7))


@given(st.integers(0, 999), st.booleans(), st.booleans())
def test_copies_are_never_on_both_sides(seed, grouped, ordered):
    rng = np.random.default_rng(seed)
    y, copies = rng.integers(3, size=80), rng.integers(50, size=80)
    groups = np.arange(80) // 8 if grouped else None
    splits = make_splits(y, 4, rng, groups=groups, copies=copies, time_ordered=ordered)
    assert len(splits) == 4
    assert all(set(copies[train]).isdisjoint(copies[held]) for train, held in splits)


DESIGN = np.indices((4, 3, 5)).reshape(3, -1).T * 0.1
WORDS = np.random.default_rng(0).random((300, 2_000)) < 0.002


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("distinct", "repeats", "expected"),
    [
        (normal(40, 1), 2, True),
        (normal(40, 9), 20, True),
        (np.where(normal(40, 9) > 1, np.nan, normal(40, 9)), 2, True),
        (WORDS * 1.0, 2, True),
        (normal(40, 9), 1, False),
        (normal(4, 9), 20, False),
        (np.arange(30.0)[:, None], 10, False),
        (np.eye(200), 3, False),
        (DESIGN, 2, False),
    ],
)
def test_copies_are_told_from_settings(distinct, repeats, expected, form):
    numbers, are_copies = find_copies(form(np.tile(distinct, (repeats, 1))))
    assert are_copies == expected
    assert not np.ptp(numbers.reshape(repeats, -1), axis=0).any()
