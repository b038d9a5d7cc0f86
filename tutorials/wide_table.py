"""A wide table: Mapper finds groups of columns, which become derived features.

The counts are simulated. For your own, see `kg.read_data`.
"""

import numpy as np
import pandas as pd

import keras_geo as kg

# 1,200 genes follow 20 programmes, each a little like the last. Two differ in the disease.
rng = np.random.default_rng(0)
y = np.tile(["healthy", "ill"], 50)
programmes = rng.normal(size=(100, 22))
programmes = programmes[:, 2:] + programmes[:, 1:-1] + programmes[:, :-2]
programmes[y == "ill", 4:6] += 3
levels = 0.4 * np.repeat(programmes, 60, axis=1) + rng.normal(4, 0.5, (100, 1200))
X = pd.DataFrame(rng.poisson(np.exp(levels))).add_prefix("gene")

# The geometry is learned from the training rows only. "log_cpm" becomes a layer of the model.
classifier = kg.GeoClassifier("mapper", preprocessing="log_cpm", random_state=0)
classifier.fit(X[:60], y[:60])
print(classifier.geometry_)
print(f"accuracy {classifier.score(X[60:], y[60:]):.0%}")

# One column per node, for any other model or plot.
derived = classifier.set_output(transform="pandas").transform(X[60:])
print(derived.iloc[:3, :4])

explanation = kg.explain(classifier, X)
print(explanation)
kg.plot.nodes(explanation, color="activation").savefig("wide_table.png")
