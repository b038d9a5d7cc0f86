"""Times `fit` and `predict` of the masked layer and of its peers, in one interleaved run."""

import argparse
import gc
import importlib.util
import statistics

import keras
import numpy as np

from benchmarks import timing
from benchmarks.masked import keras_peers
from benchmarks.masked.workloads import CORE, DEPTH, WORKLOADS, our_model

OURS, OURS_BATCHED, HAND = "keras_geo", "keras_geo, 16 steps a call", "gather + einsum"
PUBLISHED = ("Dense x mask", "tf.sparse", "LocallyConnected", "PyTorch index_add")
KERAS_PEERS = {
    "Dense x mask": keras_peers.DenseTimesMask,
    "tf.sparse": keras_peers.SparseMatmul,
    HAND: keras_peers.GatherEinsum,
}
STEPS_PER_EXECUTION = 16
MAX_STEPS = 256
MAX_INPUT_VALUES = 60_000_000


def models(geometry, channels, batch, sample):
    """Yields each contender's name and model, having checked that it computes our function."""
    ours = our_model(geometry, channels)
    expected = np.asarray(ours(sample))

    def check(outputs):
        np.testing.assert_allclose(outputs, expected, atol=2e-2 * np.abs(expected).max())

    def compiled(model, xla):
        model.compile("adam", "mse", jit_compile=xla, steps_per_execution=STEPS_PER_EXECUTION)
        return model

    # Peers copy our starting weights, so ours is handed over, and trained, last.
    for name, peer in KERAS_PEERS.items():
        if peer.suits(geometry.neighbors(), channels, batch):
            for xla in peer.xla_options():
                model = keras_peers.replace_layers(ours, peer)
                check(model(sample))
                yield name, compiled(model, xla)
    if importlib.util.find_spec("tf_keras"):
        for model, xla in keras_peers.locally_connected(geometry, channels, DEPTH):
            yield "LocallyConnected", compiled(model, xla)
    if importlib.util.find_spec("torch"):
        from benchmarks.masked import torch_peer

        model = torch_peer.replace_layers(ours)
        check(torch_peer.predict(model, sample))
        yield "PyTorch index_add", model
    yield OURS_BATCHED, compiled(our_model(geometry, channels), ours.jit_compile)
    yield OURS, ours


def measure(workload, rounds):
    """Returns milliseconds per step by interface and contender, and our first call's seconds."""
    geometry, channels, batch = workload.make_geometry(), workload.channels, workload.batch
    steps = int(np.clip(MAX_INPUT_VALUES // (geometry.num_nodes * channels * batch), 16, MAX_STEPS))
    rng = np.random.default_rng(0)
    X = rng.standard_normal((steps * batch, *geometry.shape, channels), "float32")
    y = rng.standard_normal((len(X), 1), "float32")
    contenders = {"fit": [], "predict": []}
    for name, model in models(geometry, channels, batch, X[:2]):
        if hasattr(model, "fit"):
            runs = timing.keras_runs(model, X, y, batch)
        else:
            runs = importlib.import_module("benchmarks.masked.torch_peer").runs(model, X, y, batch)
        for interface, run in runs.items():
            contenders[interface].append(timing.Contender(name, run, max_steps=steps))
    times = {interface: timing.race(group, rounds) for interface, group in contenders.items()}
    return times, contenders["fit"][-1].first_call


def report(interface, results):
    names = (OURS, OURS_BATCHED, *PUBLISHED, HAND)
    rows, against_hand = [], {}
    for workload, times in results.items():
        published = min((times[name] for name in PUBLISHED if name in times), default=np.nan)
        ratios = [published / times[OURS], times.get(HAND, np.nan) / times[OURS]]
        against_hand[workload] = ratios[1]
        cells = [
            f"{times[name]:,.{times[name] < 100:d}f}" if name in times else "" for name in names
        ]
        label = "{}; {w.channels} ch., batch {w.batch}".format(workload, w=WORKLOADS[workload])
        rows.append([label, *cells, *("" if np.isnan(r) else f"{r:.1f}x" for r in ratios)])
    timing.print_table([f"{interface}, ms a step", *names, "vs published", "vs hand"], rows)
    for label, group in (("the first four", CORE), ("all", WORKLOADS)):
        ratios = [r for name, r in against_hand.items() if name in group and not np.isnan(r)]
        if ratios:
            mean = statistics.geometric_mean(ratios)
            print(f"Against {HAND}, geometric mean of {label}: {mean:.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the workloads whose names start with these")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    timing.print_machine()
    results = {"fit": {}, "predict": {}}
    for name, workload in WORKLOADS.items():
        if name.startswith(tuple(arguments.only or [""])):
            times, first_call = measure(workload, arguments.rounds)
            print(f"{name}: our first training step took {first_call:.1f} s", flush=True)
            for interface in results:
                results[interface][name] = times[interface]
            keras.backend.clear_session()
            gc.collect()
    for interface, table in results.items():
        report(interface, table)


if __name__ == "__main__":
    main()
