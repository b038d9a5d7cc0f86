import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from keras_geo.evaluate._splits import make_splits


@given(st.integers(0, 999), st.integers(2, 60), st.integers(2, 10), st.booleans())
def test_no_group_is_on_both_sides_and_time_runs_forward(seed, rows, count, ordered):
    rng = np.random.default_rng(seed)
    y, groups = rng.integers(3, size=rows), np.append([0, 1], rng.integers(rows, size=rows - 2))
    splits = make_splits(y, groups, count, rng, time_ordered=ordered)
    for train, held in splits:
        assert set(groups[train]).isdisjoint(groups[held])
        assert not ordered or train.max() < held.min()
    assert ordered or sorted(np.concatenate([held for _, held in splits])) == list(range(rows))


def test_classes_of_five_rows_reach_every_fold():
    y = np.repeat(np.arange(7), 5)
    for _, held in make_splits(y, None, 5, np.random.default_rng(0)):
        assert sorted(y[held]) == list(range(7))
