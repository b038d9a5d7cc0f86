"""Times the shared, pooling and filter layers inside a model, beside the nearest stock layer."""

from functools import partial

import keras
import numpy as np
from keras import layers

import keras_geo as kg
from benchmarks import timing
from benchmarks.masked.workloads import nearest
from keras_geo.layers import FixedFilters, GeoConv, MaskedDense, Pooling, Unpooling

BATCH, STEPS = 32, 48


def convolution(geometry, channels, **options):
    return lambda: [
        GeoConv(geometry.neighbors(), channels, activation="relu", **options) for _ in "abc"
    ]


def stock_convolution(layer, channels):
    return lambda: [layer(channels, 3, padding="same", activation="relu") for _ in "abc"]


def masked(geometry, channels):
    return lambda: [MaskedDense(geometry.neighbors(), channels, activation="relu") for _ in "abc"]


def down_and_up(geometry, mode):
    """The Dense layer in front makes a gradient pass through the pooling."""
    wiring = geometry.coarsen()[1]
    return lambda: [layers.Dense(16), Pooling(wiring, mode), Unpooling(wiring)]


def stock_down_and_up(pooling, upsampling):
    return lambda: [layers.Dense(16), pooling(2), upsampling(2)]


def cases():
    """Yields a name, our input shape and layers, then the peer's name, shape and layers."""
    line, grid, graph = (2_000, 16), (32, 32, 16), nearest(2_000, 8)
    nodes, electrodes = (1_024, 16), nearest(64, 6) * kg.Line(256)
    conv1, conv2 = (stock_convolution(layer, 16) for layer in (layers.Conv1D, layers.Conv2D))
    yield "line 2,000", line, convolution(kg.Line(2_000), 16), "Conv1D", line, conv1
    yield "circle 2,000", line, convolution(kg.Circle(2_000), 16), "Conv1D", line, conv1
    yield "grid 32 x 32", nodes, convolution(kg.Grid(32, 32), 16), "Conv2D", grid, conv2
    torus = kg.Grid(32, 32, periodic=True)
    yield "torus 32 x 32", nodes, convolution(torus, 16), "Conv2D", grid, conv2
    yield "8-NN 2,000", line, convolution(graph, 16), "MaskedDense", line, masked(graph, 16)
    shape, over_time = (64 * 256, 4), convolution(electrodes, 4, share_weights=(False, True))
    yield "64 points x 256 times", shape, over_time, "MaskedDense", shape, masked(electrodes, 4)
    for mode, pool1, pool2 in (
        ("average", layers.AveragePooling1D, layers.AveragePooling2D),
        ("max", layers.MaxPooling1D, layers.MaxPooling2D),
    ):
        ours, stock = (
            down_and_up(kg.Grid(32, 32), mode),
            stock_down_and_up(pool2, layers.UpSampling2D),
        )
        yield f"{mode} pool, unpool: grid", nodes, ours, pool2.__name__, grid, stock
        ours, stock = down_and_up(graph, mode), stock_down_and_up(pool1, layers.UpSampling1D)
        yield f"{mode} pool, unpool: 8-NN", line, ours, pool1.__name__, line, stock
    frozen = partial(layers.Conv2D, 16, 3, padding="same", use_bias=False, trainable=False)
    filters = partial(FixedFilters, kg.Circle(16))
    yield "16 filters", (64, 64), lambda: [filters()], "Conv2D", (64, 64, 1), lambda: [frozen()]


def runs(shape, make_layers):
    model = keras.Sequential(
        [keras.Input(shape), *make_layers(), layers.Flatten(), layers.Dense(1)]
    )
    model.compile("adam", "mse")
    X = np.random.default_rng(0).standard_normal((STEPS * BATCH, *shape), "float32")
    return timing.keras_runs(model, X, np.zeros(len(X), "float32"), BATCH)


def main():
    timing.print_machine()
    table = []
    for name, shape, make, peer, peer_shape, make_peer in cases():
        both, row = {"ours": runs(shape, make), "peer": runs(peer_shape, make_peer)}, [name, peer]
        for interface in ("fit", "predict"):
            times = timing.race_runs(both, interface, STEPS)
            row += [f"{times['ours']:.1f}", f"{times['ours'] / times['peer']:.2f}x"]
        table.append(row)
    timing.print_table(
        ["Layers", "Peer", "fit, ms", "of the peer's", "predict, ms", "of the peer's"], table
    )


if __name__ == "__main__":
    main()
