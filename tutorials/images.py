"""Images with circle features: an edge's direction is a point on a circle."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import keras_geo as kg

digits = load_digits()
X, y = digits.images.astype("float32"), digits.target

# Fixed filters turn each pixel into one response per direction.
responses = np.asarray(kg.layers.FixedFilters(kg.Circle(8), activation="relu")(X[:1]))[0]
figure = Figure(figsize=(9, 1.3), layout="constrained")
titles = ["image", *(f"{45 * step}°" for step in range(8))]
for axes, image, title in zip(
    figure.subplots(1, 9), [X[0], *responses.transpose(2, 0, 1)], titles, strict=True
):
    axes.imshow(image, "gray_r")
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("images.png")

# With `filters`, the network is local in the grid and in the circle, and pools both.
for filters in (None, kg.Circle(16)):
    model = kg.build_model(
        kg.Grid(8, 8), 2, num_classes=10, filters=filters, adapt_to=X[:1200], seed=0
    )
    model.fit(X[:1200], y[:1200], epochs=1, verbose=0)
    accuracy = model.evaluate(X[1200:], y[1200:], verbose=0)[1]
    print(f"filters={filters}: accuracy {accuracy:.0%} after one epoch")
