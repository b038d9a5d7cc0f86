"""A time series: a pattern counts wherever it occurs. The signals are simulated."""

import numpy as np

import keras_geo as kg

# Each recording has one burst between samples 100 and 220. A worn bearing rings faster.
rng = np.random.default_rng(0)
y = rng.choice(["sound", "worn"], 160)
X = rng.normal(0, 0.5, (160, 256))
for row, state in zip(X, y, strict=True):
    start, pitch = rng.integers(100, 190), 0.9 if state == "worn" else 0.5
    row[start : start + 30] += (
        2 * np.hanning(30) * np.sin(pitch * np.arange(30) + rng.uniform(0, 7))
    )

# On a line the filters are shared between places. For a closed outline, use a circle.
labels = (y == "worn").astype(int)
model = kg.build_model(kg.Line(256), depth=3, num_classes=2, seed=0)
model.fit(X[:80], labels[:80], epochs=30, verbose=0)
print(f"network: accuracy {model.evaluate(X[80:], labels[80:], verbose=0)[1]:.0%}")

kg.plot.network(model).savefig("series_network.png")
kg.plot.importance(kg.explain(model, X[80:])).savefig("series.png")

# Without the geometry, no single column says which bearing it is.
classifier = kg.GeoClassifier("line(256)", paths="plain", random_state=0).fit(X[:80], y[:80])
print(f"columns alone: accuracy {classifier.score(X[80:], y[80:]):.0%}")
