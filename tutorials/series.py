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
for paths in ("plain", "all"):
    classifier = kg.GeoClassifier("line(256)", paths=paths, random_state=0).fit(X[:80], y[:80])
    print(f"{paths} paths: accuracy {classifier.score(X[80:], y[80:]):.0%}")

kg.plot.importance(kg.explain(classifier, X[80:])).savefig("series.png")
