"""Spectra: a line with wavelengths, and preprocessing inside the model. They are simulated."""

import numpy as np

import keras_geo as kg

# Three constituents absorb in bands. Each sample also has its own offset and slope.
rng = np.random.default_rng(0)
wavelengths = np.linspace(1100, 2500, 200)
bands = np.exp(-(((wavelengths - np.array([[1450], [1730], [2100]])) / 45) ** 2))
amounts = rng.uniform(0, 1, (120, 3))
baselines = rng.normal(0, 0.3, (120, 2)) @ [np.ones(200), np.linspace(0, 1, 200)]
X = np.log1p(amounts @ bands) + baselines + rng.normal(0, 0.004, (120, 200))
fat = 40 * amounts[:, 1]

# Given the training rows, a network tries the standard normal variate and Savitzky-Golay
# derivatives, and starts as the best linear calibration.
line = kg.Line.from_positions(wavelengths)
model = kg.build_model(line, depth=3, adapt_to=(X[:80], fat[:80]), seed=0)
model.fit(X[:80], fat[:80], epochs=30, verbose=0)
print(f"network: RMSE {model.evaluate(X[80:], fat[80:], verbose=0)[1]:.2f}")

# The estimator blends fixed paths instead, in a second or two.
regressor = kg.GeoRegressor(line, random_state=0)
regressor.fit(X[:80], fat[:80])
print(kg.score(regressor, X[80:], fat[80:]))
print(regressor.paths_[["path", "share"]].head(3))

kg.plot.importance(kg.explain(regressor, X)).savefig("spectra.png")
