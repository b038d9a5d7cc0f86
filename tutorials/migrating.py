"""Moving from a hand-masked Dense layer, or from Keras 2's LocallyConnected1D."""

import keras
import numpy as np

import keras_geo as kg

rng = np.random.default_rng(0)

# A hand-masked layer computes `x @ (kernel * mask) + bias`. Keep the mask, and the weights that
# it allows, sorted by (output, input).
mask, kernel, bias = rng.random((200, 30)) < 0.1, rng.normal(size=(200, 30)), rng.normal(size=30)
x = rng.normal(size=(5, 200))

model = keras.Sequential([keras.Input((200,)), kg.layers.MaskedDense(mask)])
model.set_weights([kernel.T[mask.T].reshape(-1, 1, 1), bias])
np.testing.assert_allclose(model(x), x @ (kernel * mask) + bias, atol=1e-4)
print(f"{model.count_params():,} weights in place of {kernel.size + bias.size:,}")

# LocallyConnected1D(filters=4, kernel_size=5, strides=2) is a band. With its default
# `implementation=1`, its kernel is (outputs, kernel_size * channels, filters).
length, channels, size, stride, outputs = 41, 3, 5, 2, 19
offsets = np.arange(length)[:, None] - stride * np.arange(outputs)
band = (offsets >= 0) & (offsets < size)
kernel, bias = rng.normal(size=(outputs, size * channels, 4)), rng.normal(size=(outputs, 4))
x = rng.normal(size=(5, length, channels))

model = keras.Sequential([keras.Input((length, channels)), kg.layers.MaskedDense(band, channels=4)])
model.set_weights([kernel.reshape(-1, channels, 4), bias])
windows = [x[:, stride * j : stride * j + size].reshape(5, -1) @ kernel[j] for j in range(outputs)]
np.testing.assert_allclose(model(x), np.stack(windows, axis=1) + bias, atol=1e-4)

# For a 3 x 3 LocallyConnected2D with padding, the mask is a grid's neighbours.
layer = kg.layers.MaskedDense(kg.Grid(6, 6).neighbors(), channels=4)
print(layer(rng.normal(size=(5, 36, 3))).shape)
kg.plot.geometry("grid(6, 6)").savefig("migrating.png")
