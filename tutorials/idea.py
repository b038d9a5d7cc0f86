"""The idea in five minutes: say which features are neighbours, and ask whether it helped."""

import numpy as np
from sklearn.datasets import load_digits

import keras_geo as kg

# Handwritten digits of 8 x 8 pixels, each dropped somewhere on a page of 12 x 12.
digits, rng = load_digits(), np.random.default_rng(0)
margins = rng.integers(5, size=(250, 2))
pages = [np.pad(image, np.c_[m, 4 - m]) for image, m in zip(digits.images, margins, strict=False)]
X, y = np.reshape(pages, (250, 144)), digits.target[:250]

# On this geometry a neuron reads 3 x 3 of the 144 columns, and no others.
grid = kg.Grid(12, 12)
kg.plot.geometry(grid).savefig("idea_geometry.png")

# Pooling moves to a coarser grid, so that the next layer sees further.
kg.plot.levels(grid, 3).savefig("idea_levels.png")

# The same folds score the model, the model with its pixels shuffled, and the usual baselines.
result = kg.compare(X, y, geometry=grid)
print(result)
kg.plot.comparison(result).savefig("idea_comparison.png")
