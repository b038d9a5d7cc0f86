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

# With `filters`, a network is local in the grid and in the circle, and pools both.
model = kg.build_model(kg.Grid(8, 8), 2, num_classes=10, filters=kg.Circle(16), seed=0)
model.fit(X[:900], y[:900], epochs=10, verbose=0)
print(f"trained network: accuracy {model.evaluate(X[900:], y[900:], verbose=0)[1]:.0%}")

# The classifier tries the same features by itself, as its "edges" paths.
classifier = kg.GeoClassifier(kg.Grid(8, 8), random_state=0).fit(X[:900], y[:900])
print(f"classifier: accuracy {classifier.score(X[900:], y[900:]):.0%}")
print(classifier.paths_[["path", "share"]].head(3))
