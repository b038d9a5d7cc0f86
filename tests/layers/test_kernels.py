"""Every way of computing the sparse product, against a dense mask."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops

import keras_geo as kg
from keras_geo.layers.kernels import SparseProduct, _product
from tests.support import assert_all_close, cloud, masks, normal, star, value_and_gradients

WIRINGS = {
    "line": kg.Line(131, radius=2).neighbors(),
    "torus": kg.Grid(7, 9, periodic=True).neighbors(),
    "points": cloud(150).neighbors(),
    "star": star(70).neighbors(),
    "rectangle": kg.Wiring.from_mask(normal(40, 90) > 1.6),
}


def dense_reference(wiring, x, kernel):
    """Returns the values and gradients of `x @ (kernel * mask)`, in node-major form."""
    full = np.zeros(wiring.shape + kernel.shape[1:], "float32")
    full[wiring.edges[:2]] = kernel
    y = np.einsum("icb,iocd->odb", x, full)
    dy = normal(*y.shape, seed=9)
    dx = np.einsum("odb,iocd->icb", dy, full)
    return y, dx, np.einsum("icb,odb->iocd", x, dy)[wiring.edges[:2]]


def check(wiring, product, c_in=2, c_out=3, batch=5, **options):
    x, kernel = normal(wiring.shape[0], c_in, batch), normal(wiring.num_edges, c_in, c_out, seed=1)
    actual = value_and_gradients(product, x, kernel, **options)
    assert_all_close(actual, dense_reference(wiring, x, kernel))


@pytest.mark.parametrize("size", [1, 2, 4, 8, 16, 32, 64, None])
@pytest.mark.parametrize("name", WIRINGS)
def test_every_tile_size(name, size):
    check(WIRINGS[name], SparseProduct(WIRINGS[name], tile_size=size))


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("name", WIRINGS)
def test_many_chunks_and_buckets_under_xla(name, size, monkeypatch):
    monkeypatch.setattr(_product, "_CHUNK_VALUES", 600)
    product = SparseProduct(WIRINGS[name], tile_size=size)
    check(WIRINGS[name], product, xla=True)
    assert size > 1 or len(product.tiling(2, 3, 5).buckets) > 1


@pytest.mark.parametrize("name", WIRINGS)
def test_automatic_differentiation(name):
    product = SparseProduct(WIRINGS[name], tile_size=4)
    check(WIRINGS[name], lambda x, kernel: product(x, kernel, fast_gradient=False))


@given(masks(), st.sampled_from([1, 2, 8]), st.integers(1, 3), st.integers(1, 3), st.integers(1, 4))
def test_any_mask(mask, size, c_in, c_out, batch):
    wiring = kg.Wiring.from_mask(mask)
    check(wiring, SparseProduct(wiring, tile_size=size), c_in, c_out, batch)


def test_a_hub_pads_nothing_but_itself():
    wiring = star(20_000).neighbors()
    for channels in (1, 8):
        buckets = SparseProduct(wiring).tiling(channels, channels, 32).buckets
        assert sum(bucket.edges.size for bucket in buckets) < 8 * wiring.num_edges


def test_padding_does_not_spread_a_nan_from_the_first_input():
    wiring = kg.Line(200).neighbors()
    x = normal(200, 1, 2)
    x[0, 0, 0] = np.nan
    product = SparseProduct(wiring, tile_size=8)
    y = np.asarray(product(ops.convert_to_tensor(x), ops.ones((wiring.num_edges, 1, 1))))
    assert np.isnan(y[:2, 0, 0]).all()
    assert np.isfinite(y[8:]).all()
    assert np.isfinite(y[..., 1]).all()
