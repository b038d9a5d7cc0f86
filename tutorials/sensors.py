"""Sensors on a map: neighbours by distance on the globe. The readings are simulated."""

import numpy as np
import pandas as pd

import keras_geo as kg

rng = np.random.default_rng(0)
names = [f"gauge{number}" for number in range(80)]
lat, lon = pd.Series(rng.uniform(47, 50, 80), names), rng.uniform(-5, 0, 80)

# Each day has a shower somewhere, which every gauge measures with noise. The river rises with
# the rain near (49, -1.5).
centres = rng.uniform([47, -5], [50, 0], (300, 1, 2))
rain = 10 * np.exp(-np.sum((centres - np.column_stack([lat, lon])) ** 2, axis=2))
river = rain[:, np.hypot(lat - 49, lon + 1.5) < 0.8].mean(axis=1)
X = pd.DataFrame(rain + rng.normal(0, 2, rain.shape), columns=names)

# The stations are matched to the columns by name. Inner splits train on the past.
stations = kg.Sphere(lat=lat, lon=lon, num_neighbors=5)
regressor = kg.GeoRegressor(stations, time_ordered=True, random_state=0).fit(X[:200], river[:200])
print(f"R² on later days: {regressor.score(X[200:], river[200:]):.2f}")

kg.plot.importance(kg.explain(regressor, X)).savefig("sensors.png")
