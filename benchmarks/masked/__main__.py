"""Times the masked layer and its peers in `fit`, `predict` and serving, in one interleaved run."""

import argparse
import gc
import importlib.util
import statistics
from collections import defaultdict

import keras
import numpy as np

from benchmarks import timing
from benchmarks.masked import keras_peers, serving
from benchmarks.masked.workloads import CORE, DEPTH, WORKLOADS, our_model

OURS, HAND, FLOOR = "keras_geo", "gather + einsum", "head alone"
TORCH = "PyTorch index_add"
PUBLISHED = ("Dense x mask", "tf.sparse", "LocallyConnected", TORCH)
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

    def compiled(model, xla, steps=STEPS_PER_EXECUTION):
        model.compile("adam", "mse", jit_compile=xla, steps_per_execution=steps)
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
        check(torch_peer.server(model)(sample))
        yield TORCH, model
    head = [keras.Input(sample.shape[1:]), keras.layers.Flatten(), keras.layers.Dense(1)]
    yield FLOOR, compiled(keras.Sequential(head), "auto", 1)
    yield OURS, ours


def fits_in_memory(name, wiring, channels, batch):
    if name == TORCH:
        return wiring.num_edges * channels**2 * batch <= keras_peers.MAX_VALUES
    return name not in KERAS_PEERS or KERAS_PEERS[name].suits(wiring, channels, batch)


def measure(workload, rounds):
    """Returns milliseconds per step by interface and contender, and our first call's seconds."""
    geometry, channels, batch = workload.make_geometry(), workload.channels, workload.batch
    steps = int(np.clip(MAX_INPUT_VALUES // (geometry.num_nodes * channels * batch), 16, MAX_STEPS))
    rng = np.random.default_rng(0)
    X = rng.standard_normal((steps * batch, *geometry.shape, channels), "float32")
    y = rng.standard_normal((len(X), 1), "float32")
    contenders = defaultdict(list)
    for name, model in models(geometry, channels, batch, X[:2]):
        if name == TORCH:
            runs = importlib.import_module("benchmarks.masked.torch_peer").runs(model, X, y, batch)
        else:
            runs = timing.keras_runs(model, X, y, batch)
        # A SavedModel is the same whether or not its model trained under XLA.
        if serving.is_possible() and (name == OURS or not getattr(model, "jit_compile", False)):
            for size, run in serving.runs(model, X.shape[1:]).items():
                if fits_in_memory(name, geometry.neighbors(), channels, size):
                    runs[f"SavedModel, batch {size}"] = run
        for interface, run in runs.items():
            contenders[interface].append(timing.Contender(name, run, max_steps=steps))
    times = {interface: timing.race(group, rounds) for interface, group in contenders.items()}
    return times, contenders["fit"][-1].first_call


def machine_limits():
    """Returns the operations of a large dense product, and the bytes of a long sum, per second."""
    matrix, vector = keras.ops.ones((2_048, 2_048)), keras.ops.ones((2**27,))

    def least(function):
        return min(timing.seconds(function) for _ in range(8))

    return {
        "arithmetic": 2 * 2_048**3 / least(lambda: float((matrix @ matrix)[0, 0])),
        "memory": 4 * 2**27 / least(lambda: float(keras.ops.sum(vector))),
    }


def least_work(workload, interface):
    """Counts a step's operations on real edges, and the bytes that it must read and write.

    A layer reads its input and weights and writes its output. In training it also reads the input,
    the weights and a gradient, writes another, and reads and writes the weights and Adam's state.
    The first layer's input needs no gradient.
    """
    batch = int(interface.split()[-1]) if "batch" in interface else workload.batch
    wiring, channels = workload.make_geometry().neighbors(), workload.channels
    weights, values = wiring.num_edges * channels**2, wiring.shape[0] * channels * batch
    products, moved = DEPTH, DEPTH * (weights + 2 * values)
    if interface == "fit":
        products, moved = 3 * DEPTH - 1, DEPTH * (7 * weights + 5 * values) - values
    return {"arithmetic": 2 * weights * batch * products, "memory": 4 * moved}


def share_of_limit(workload, interface, ms, limits):
    work = least_work(workload, interface)
    share, name = max((1e3 * work[name] / limit / ms, name) for name, limit in limits.items())
    return f"{share:.0%} of {name}"


def milliseconds(value):
    return f"{value:,.{(value < 100) + (value < 1)}f}"


def report(interface, results, limits):
    rows, against_hand = [], {}
    for name, times in results.items():
        workload, ours = WORKLOADS[name], times[OURS]
        best = min((peer for peer in PUBLISHED if peer in times), key=times.get, default=None)
        if HAND in times:
            against_hand[name] = times[HAND] / ours
        rows.append(
            [
                f"{name}; {workload.channels} ch., batch {workload.batch}",
                milliseconds(ours),
                milliseconds(times[FLOOR]),
                f"{times[best] / ours:.1f}x ({best})" if best else "",
                f"{against_hand[name]:.1f}x" if name in against_hand else "",
                share_of_limit(workload, interface, ours, limits),
            ]
        )
    header = [interface, "ms", "Head alone, ms", "vs published", "vs hand", "Nearer limit"]
    timing.print_table(header, rows)
    groups = {"the first four": CORE, "all but the hubs": set(WORKLOADS) - {"hubs 2,000"}}
    for label, group in groups.items():
        if ratios := [ratio for name, ratio in against_hand.items() if name in group]:
            mean = statistics.geometric_mean(ratios)
            print(f"Against {HAND}, geometric mean of {label}: {mean:.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the workloads whose names start with these")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    timing.print_machine()
    limits, results = machine_limits(), defaultdict(dict)
    print(f"Limits: {limits['arithmetic'] / 1e9:.0f} GFLOP/s and {limits['memory'] / 1e9:.0f} GB/s")
    for name, workload in WORKLOADS.items():
        if name.startswith(tuple(arguments.only or [""])):
            times, first_call = measure(workload, arguments.rounds)
            print(f"{name}: our first training step took {first_call:.1f} s", flush=True)
            for interface, own in times.items():
                results[interface][name] = own
                cells = ", ".join(f"{peer} {milliseconds(ms)}" for peer, ms in own.items())
                print(f"    {interface}, ms: {cells}", flush=True)
            keras.backend.clear_session()
            gc.collect()
    for interface, table in results.items():
        report(interface, table, limits)


if __name__ == "__main__":
    main()
