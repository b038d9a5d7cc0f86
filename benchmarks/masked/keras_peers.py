"""Other ways to write the masked layer in Keras. Each starts from our layer's weights."""

import keras
import numpy as np
from keras import ops

import keras_geo as kg

MAX_VALUES = 150_000_000
"""A peer whose largest weight or intermediate tensor would pass this is not run."""


def scalar_edges(wiring, channels):
    """Returns the flat input and output of each entry of an `(edges, c, c)` kernel."""
    channel = np.arange(channels)
    inputs = wiring.edges.inputs[:, None, None] * channels + channel[:, None]
    outputs = wiring.edges.outputs[:, None, None] * channels + channel
    return [array.ravel() for array in np.broadcast_arrays(inputs, outputs)]


class Peer(keras.layers.Layer):
    @staticmethod
    def xla_options():
        return (False, True) if keras.backend.backend() == "tensorflow" else (True,)

    def __init__(self, ours):
        super().__init__()
        self.wiring, self.channels = ours.wiring, ours.channels
        self.nodes = self.wiring.shape[0]
        self.kernel = keras.Variable(self.arrange(ours.kernel.numpy()), dtype="float32")
        self.bias = keras.Variable(ours.bias.numpy())
        self.built = True

    def call(self, x):
        return ops.relu(ops.reshape(self.multiply(x), (-1, self.nodes, self.channels)) + self.bias)

    def compute_output_shape(self, shape):
        return shape


class DenseTimesMask(Peer):
    @staticmethod
    def suits(wiring, channels, batch):
        # Its kernel has a mask, a gradient and Adam's state beside it.
        return (wiring.shape[0] * channels) ** 2 <= MAX_VALUES / 4

    def arrange(self, kernel):
        places = tuple(scalar_edges(self.wiring, self.channels))
        dense = np.zeros((self.nodes * self.channels,) * 2, "float32")
        dense[places] = 1
        self.mask = keras.Variable(dense.copy(), trainable=False)
        dense[places] = kernel.ravel()
        return dense

    def multiply(self, x):
        return ops.reshape(x, (-1, self.nodes * self.channels)) @ (self.kernel * self.mask)


class SparseMatmul(Peer):
    @staticmethod
    def xla_options():
        return (False,)  # XLA has no kernel for this product.

    @staticmethod
    def suits(wiring, channels, batch):
        return keras.backend.backend() == "tensorflow"

    def arrange(self, kernel):
        inputs, outputs = scalar_edges(self.wiring, self.channels)
        order = np.lexsort((inputs, outputs))
        self.indices = np.stack([outputs, inputs], axis=1)[order].astype("int64")
        return kernel.ravel()[order]

    def multiply(self, x):
        import tensorflow as tf

        size = self.nodes * self.channels
        matrix = tf.SparseTensor(self.indices, ops.convert_to_tensor(self.kernel), (size, size))
        columns = tf.transpose(tf.reshape(x, (-1, size)))
        return tf.transpose(tf.sparse.sparse_dense_matmul(matrix, columns))


class GatherEinsum(Peer):
    @staticmethod
    def suits(wiring, channels, batch):
        return wiring.shape[0] * wiring.degrees.max() * channels * batch <= MAX_VALUES

    def arrange(self, kernel):
        inputs, outputs = self.wiring.edges[:2]
        slots = np.arange(len(inputs)) - np.searchsorted(outputs, outputs)
        self.table = np.full((self.nodes, slots.max() + 1), self.nodes, "int32")
        self.table[outputs, slots] = inputs
        padded = np.zeros(self.table.shape + kernel.shape[1:], "float32")
        padded[outputs, slots] = kernel
        return padded

    def multiply(self, x):
        rows = ops.take(ops.pad(x, ((0, 0), (0, 1), (0, 0))), self.table, axis=1)
        return ops.einsum("bnki,nkio->bno", rows, self.kernel)


def replace_layers(ours, peer):
    """Returns our model's function, with `peer` for each masked layer."""
    masked = [layer for layer in ours.layers if isinstance(layer, kg.layers.MaskedDense)]
    model = keras.Sequential(
        [
            keras.Input(ours.input_shape[1:]),
            keras.layers.Reshape(masked[0].input.shape[1:]),
            *map(peer, masked),
            keras.layers.Flatten(),
            keras.layers.Dense(1),
        ]
    )
    model.layers[-1].set_weights(ours.layers[-1].get_weights())
    return model


def locally_connected(geometry, channels, depth):
    """Yields Keras 2's layer in each mode that can express the geometry and is worth a try."""
    lines = all(isinstance(factor, kg.Line) for factor in geometry.factors)
    if not lines or len(geometry.shape) > 2 or keras.backend.backend() != "tensorflow":
        return
    import tf_keras

    rank, radius = len(geometry.shape), geometry.factors[0].radius
    pad = getattr(tf_keras.layers, f"ZeroPadding{rank}D")
    local = getattr(tf_keras.layers, f"LocallyConnected{rank}D")
    # Mode 1 traces an operation per node. Mode 2 is Dense times a mask, which has its own column.
    for mode in (1, 3) if geometry.num_nodes <= 1_000 else (3,):
        for xla in (False, True) if mode == 1 else (False,):
            model = tf_keras.Sequential([tf_keras.Input((*geometry.shape, channels))])
            for _ in range(depth):
                model.add(pad(radius))
                model.add(local(channels, 2 * radius + 1, activation="relu", implementation=mode))
            model.add(tf_keras.layers.Flatten())
            model.add(tf_keras.layers.Dense(1))
            yield model, xla
