"""Trains `build_model`'s network as an estimator's model."""

import math

import keras
import numpy as np
import pandas as pd

from keras_geo._data import as_dense
from keras_geo.estimators._assembly import Ensemble
from keras_geo.estimators._search import Options
from keras_geo.geometry import Geometry
from keras_geo.linear import Targets
from keras_geo.networks import TrainingData, build_model

_BATCH = 32
# As many epochs as show the network this many rows, within these limits.
_ROWS_SEEN, _FEWEST_EPOCHS, _MOST_EPOCHS = 75_000, 3, 100


def fit_network(
    geometry: Geometry,
    depth: int,
    data: TrainingData,
    targets: Targets,
    options: Options,
    random: np.random.Generator,
) -> Ensemble:
    """Builds the default network on the data's plan, and trains it on all the plan's rows."""
    plan, y = data.plan, targets.values.astype(np.float32)
    assert plan is not None
    model = build_model(
        geometry,
        depth,
        num_classes=targets.classes,
        num_outputs=y.shape[1] if y.shape[1] > 1 else None,
        adapt_to=data,
        preprocessing="auto" if options.steps is None else options.steps,
        seed=int(random.integers(2**31)),
    )
    weights = (plan.weights / plan.weights[plan.rows].mean()).astype(np.float32)
    epochs = int(np.clip(_ROWS_SEEN / len(plan.rows), _FEWEST_EPOCHS, _MOST_EPOCHS))

    steps, curve = math.ceil(len(plan.rows) / _BATCH), []
    # `fit` would shuffle by a global seed, and copy a sparse table whole.
    for epoch in range(1, epochs + 1):
        options.progress(f"network, epoch {epoch} of {epochs}")
        model.reset_metrics()
        for rows in np.array_split(random.permutation(plan.rows), steps):
            X = as_dense(data.table.rows[rows]).reshape(-1, *data.layout.shape)
            logs = model.train_on_batch(X, y[rows], weights[rows], return_dict=True)
        curve.append([epoch, float(logs["loss"])])
    model.optimizer.finalize_variable_values(model.trainable_weights)
    last = model.get_layer(f"local_{depth}")
    path = {"path": f"network of depth {depth}", "share": 1.0, "geometric": True}
    return Ensemble(
        keras.Model(model.input, model.output, name=model.name),
        keras.Model(model.input, last.output, name=last.name),
        pd.DataFrame([{**path, "loss": math.nan, "penalty": math.nan, "curve": curve}]),
    )
