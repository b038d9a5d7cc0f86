"""Interleaved timing, and the tables that the benchmarks print."""

import os
import platform
import statistics
import time
from importlib import metadata
from pathlib import Path

import keras

ROUND_SECONDS = 0.4
# A step that takes longer than this is timed once.
SLOW_SECONDS = 1.0


class Contender:
    """Something to time. `run(steps)` does that many steps and returns the seconds taken."""

    def __init__(self, name, run, *, max_steps):
        self.name, self.run = name, run
        self.first_call = run(1)
        # The second call gives the pace, and the third corrects it for fixed costs.
        self.steps = 1
        for _ in range(2):
            self.pace = run(self.steps) / self.steps
            self.steps = min(max_steps, max(1, round(ROUND_SECONDS / self.pace)))
            if self.pace > SLOW_SECONDS:
                break


def race(contenders, rounds):
    """Returns each name's median milliseconds per step, for the best contender of that name.

    The contenders take turns, so that a slow spell of the machine hits them all.
    """
    best = {}
    for contender in contenders:
        best[contender.name] = min(contender.pace, best.get(contender.name, float("inf")))
    times = {c: [] for c in contenders if c.pace < 1.5 * best[c.name]}
    for _ in range(rounds):
        for contender, samples in times.items():
            slow = contender.pace > SLOW_SECONDS
            pace = contender.pace if slow else contender.run(contender.steps) / contender.steps
            samples.append(1e3 * pace)
    return {
        name: min(statistics.median(t) for c, t in times.items() if c.name == name) for name in best
    }


def race_runs(runs, interface, max_steps):
    """Races one interface of each name's `run` functions."""
    return race([Contender(n, own[interface], max_steps=max_steps) for n, own in runs.items()], 3)


def seconds(function, *args, **kwargs):
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def keras_runs(model, X, y, batch):
    """Returns the `run` functions of `fit` and of `predict`, on NumPy rows."""

    def fit(steps):
        rows = steps * batch
        # Keras 2 and Keras 3 each take only their own callbacks.
        library = keras if isinstance(model, keras.Model) else __import__("tf_keras")
        marks = []
        clock = library.callbacks.LambdaCallback(
            on_epoch_begin=lambda *_: marks.append(time.perf_counter()),
            on_epoch_end=lambda *_: marks.append(time.perf_counter()),
        )
        model.fit(X[:rows], y[:rows], batch_size=batch, verbose=0, callbacks=[clock])
        return marks[1] - marks[0]

    def predict(steps):
        # Several steps a call help training, and slow prediction down.
        grouped, model.steps_per_execution = int(model.steps_per_execution), 1
        taken = seconds(model.predict, X[: steps * batch], batch_size=batch, verbose=0)
        model.steps_per_execution = grouped
        return taken

    return {"fit": fit, "predict": predict}


def print_table(header, rows):
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)


def print_machine():
    backend = keras.backend.backend()
    device = platform.machine()
    if Path("/proc/cpuinfo").exists():
        names = [s for s in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in s]
        device = names[0].split(": ")[1] if names else device
    devices = keras.distribution.list_devices() if backend == "jax" else ""
    print(
        f"{device}, {os.cpu_count()} cores; Keras {keras.__version__} on {backend} "
        f"{metadata.version(backend)} {devices}",
        flush=True,
    )
