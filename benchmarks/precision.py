"""A training step under each mixed dtype policy, beside the same model in float32."""

import keras
import numpy as np

import keras_geo as kg
from benchmarks import timing
from benchmarks.masked.workloads import nearest

POLICIES, BATCH, STEPS = ("float32", "mixed_bfloat16", "mixed_float16"), 32, 32
GEOMETRIES = {"8-NN 2,000": lambda: nearest(2_000, 8), "grid 32 x 32": lambda: kg.Grid(32, 32)}


def row(name, geometry):
    X, runs = np.random.default_rng(0).random((STEPS * BATCH, *geometry.shape), "float32"), {}
    for policy in POLICIES:
        keras.config.set_dtype_policy(policy)
        runs[policy] = timing.keras_runs(
            kg.build_model(geometry, 3, blocks="plain"), X, np.zeros(len(X)), BATCH
        )
    return [name, *(f"{ms:,.1f}" for ms in timing.race_runs(runs, "fit", STEPS).values())]


def main():
    timing.print_machine()
    rows = (row(name, make()) for name, make in GEOMETRIES.items())
    timing.print_table(["fit, ms a step", *POLICIES], rows)


if __name__ == "__main__":
    main()
