"""Sparse matrices, memory maps and datasets are never held as one dense table."""

import tracemalloc

import keras
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import keras_geo as kg
from keras_geo._data import _sampling, read_table
from keras_geo.files import _matrices
from keras_geo.learn import _summary
from tests.support import assert_all_close, grouped_columns, needs_tensorflow, normal


def peak_bytes(function, *arguments):
    tracemalloc.start()
    try:
        return function(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def joined_groups(geometry, size):
    inputs, outputs = geometry.neighbors().edges[:2]
    return np.any(inputs // size != outputs // size)


@pytest.mark.parametrize("metric", ["correlation", "cosine", "euclidean"])
def test_rare_sparse_columns_find_their_twins_from_a_summary(metric, monkeypatch):
    monkeypatch.setattr(_summary, "_SPARSE_VALUES", 100_000)
    X = sparse.random_array((50_000, 100), density=1e-4 * 2, format="csc", rng=0)
    X = X[:, np.arange(200) // 2]
    geometry, peak = peak_bytes(lambda: kg.from_neighbors(X, metric=metric, num_neighbors=1))
    assert geometry.neighbors().degrees.tolist() == [2] * 200
    assert not joined_groups(geometry, 2)
    assert peak < np.prod(X.shape)


def test_a_summary_keeps_correlations_whatever_the_means(monkeypatch):
    monkeypatch.setattr(_summary, "_SPARSE_VALUES", 12 * 2_000)
    X = grouped_columns(8_000, 3, 4) + np.arange(12) * 10
    summary = _summary.summarize(sparse.csr_array(X), mix=True, center=True).values
    assert len(summary) == 2_000
    assert_all_close([np.corrcoef(summary.T)], [np.corrcoef(X.T)], 0.08)


def test_a_memory_map_is_sampled_and_the_target_lens_reads_the_same_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(_summary, "_MOST_ROWS", 200)
    monkeypatch.setattr("keras_geo._data._tables._BLOCK_VALUES", 100_000)
    np.save(tmp_path / "X.npy", grouped_columns(40_000, 3, 20))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    geometry, peak = peak_bytes(kg.from_neighbors, X)
    assert not joined_groups(geometry, 20)
    assert peak < X.nbytes / 4
    table = _summary.summarize(X)
    np.testing.assert_array_equal(table.reader @ X[:, 0], table.values[:, 0])
    assert kg.from_mapper(X, X[:, 0], lens="target").num_nodes >= 3


class Batches(keras.utils.PyDataset):
    def __init__(self, X):
        super().__init__()
        self.X = X

    def __len__(self):
        return len(self.X) // 50

    def __getitem__(self, number):
        rows = self.X[50 * number : 50 * number + 50]
        return rows, rows[:, 0]


def test_a_sample_of_batches_is_even_and_keeps_rows_with_their_targets(monkeypatch):
    monkeypatch.setattr(_sampling, "_DATASET_VALUES", 2_000)
    X, y = _sampling.sample_batches(Batches(np.arange(40_000.0).reshape(-1, 2)))
    assert 700 <= len(np.unique(y)) <= 1_000
    np.testing.assert_array_equal(X[:, 0], y)
    assert np.histogram(y, 4, (0, 40_000))[0] / len(y) == pytest.approx([0.25] * 4, abs=0.05)


@needs_tensorflow
def test_a_dataset_gives_the_scaling_and_the_geometry_of_its_arrays():
    import tensorflow as tf

    X, y = grouped_columns(60, 3, 10) * 5 + 2, normal(60) * 9
    rows = tf.data.Dataset.from_tensor_slices((X, y))
    geometry = kg.from_neighbors(rows.batch(7))
    assert geometry == kg.from_neighbors(X)
    first, second = (
        kg.build_model(geometry, 1, adapt_to=a, seed=0) for a in (rows.batch(7), (X, y))
    )
    assert_all_close([first(X)], [second(X)])
    for wrong, message in ((rows, "Batch it"), (rows.batch(7).repeat(), "never ends")):
        with pytest.raises(ValueError, match=message):
            kg.build_model(geometry, 1, adapt_to=wrong)


@pytest.mark.parametrize("ending", ["h5ad", "npz"])
def test_a_large_sparse_file_reads_as_a_small_one_does_and_stays_sparse(
    ending, tmp_path, monkeypatch
):
    X, path = (
        sparse.csr_matrix(normal(20, 9) * (normal(20, 9, seed=1) > 0)),
        tmp_path / f"a.{ending}",
    )
    if ending == "npz":
        sparse.save_npz(path, X)
        options = {"target": "x4", "drop": ["x0", "x7"]}
    else:
        about = pd.DataFrame({"kind": ["a", "b", None, "a"] * 5}, [f"c{k}" for k in range(20)])
        pytest.importorskip("anndata").AnnData(X, about).write_h5ad(path)
        options = {"target": "kind", "drop": ["3"]}
    small = kg.read_data(path, **options)
    monkeypatch.setattr(_matrices, "_DENSE_CELLS", 0)
    large = kg.read_data(path, **options)
    pd.testing.assert_frame_equal(large.X.sparse.to_dense(), small.X)
    assert (large.y.tolist(), large.notes) == (small.y.tolist(), small.notes)
    assert sparse.issparse(read_table(large.X).rows)


def test_channels_shrink_where_the_nodes_alone_would_fill_the_memory():
    model = kg.build_model(kg.Grid(1_000, 1_000), 2)
    assert [model.get_layer(f"local_{k}").channels for k in (1, 2)] == [4, 8]
