"""Forecasts six hours of temperature at every weather station: `python forecasting.py [FILE.npz]`.

The file holds `X`, as hours by stations, and `coords`, as latitude and longitude. Without one, the
readings are simulated.
"""

import sys

import numpy as np
from matplotlib import pyplot as plt
from numpy.lib.stride_tricks import sliding_window_view

import keras_geo as kg

if sys.argv[-1].endswith(".npz"):
    readings, coords = (np.load(sys.argv[-1])[name].astype(float) for name in ("X", "coords"))
else:
    # A daily cycle, and weather that drifts east.
    rng = np.random.default_rng(0)
    coords, hours = rng.uniform([47, -5], [49, -2], (20, 2)), np.arange(744)[:, None]
    weather = np.convolve(rng.normal(size=800), np.hanning(12), "same")
    readings = 280 + 2 * np.sin(hours * np.pi / 12) + rng.normal(0, 0.2, (744, 20))
    readings += np.interp(hours - 3 * coords[:, 1], np.arange(800), weather)


def examples(start, stop):
    """Returns `(rows, stations, inputs)` and `(rows, stations, horizon)`, as changes from now."""
    windows = sliding_window_view(readings[start:stop], 12, axis=0)
    now = windows[..., 5:6]
    angle = (start + np.arange(len(windows)))[:, None, None] * np.pi / 12 + 0 * now
    anomaly = now - now.mean(axis=1, keepdims=True)
    inputs = [windows[..., :5] - now, anomaly, np.sin(angle), np.cos(angle)]
    return np.concatenate(inputs, axis=2), windows[..., 6:] - now


# Split by time before making windows, so that no hour is on both sides.
cut = len(readings) - 184
(X, y), (new, truth) = examples(0, cut), examples(cut, None)

stations = kg.Sphere(lat=coords[:, 0], lon=coords[:, 1])
model = kg.build_model(
    stations, 2, input_channels=8, num_outputs=6, head="per_feature", adapt_to=(X, y), seed=0
)
model.fit(X, y, epochs=20, verbose=0)

errors = {"keras_geo": model.predict(new, verbose=0) - truth, "no change": truth}
figure, axes = plt.subplots(figsize=(5, 3.2), layout="constrained")
for name, error in errors.items():
    print(f"RMSE of {name}: {np.sqrt(np.mean(error**2)):.2f}")
    axes.plot(range(1, 7), np.sqrt(np.mean(error**2, axis=(0, 1))), "o-", label=name)
axes.set(xlabel="hours ahead", ylabel="RMSE", ylim=0)
axes.legend()
figure.savefig("forecasting.png")
