"""Runs a job in a new process, and measures each of its steps."""

import contextlib
import multiprocessing
import os
import tempfile
import threading
import time
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of resident memory, child processes included and mapped files not."""


def megabytes():
    total = 0
    for process in (psutil.Process(), *psutil.Process().children()):
        with contextlib.suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total / 1e6


class Meter:
    """`meter(name, function, ...)` calls the function, records its cost, and returns its result."""

    def __init__(self):
        self.costs = {}

    def __call__(self, name, function, /, *args, **kwargs):
        done, peaks = threading.Event(), [megabytes()]

        def watch():
            while not done.wait(0.1):
                peaks.append(megabytes())

        threading.Thread(target=watch, daemon=True).start()
        start = time.perf_counter()
        result = function(*args, **kwargs)
        seconds = time.perf_counter() - start
        done.set()
        self.costs[name] = Cost(seconds, max(*peaks, megabytes()))
        return result


def measure(job, *arguments):
    """Returns the costs by step of `job(meter, *arguments)`, which runs in an empty folder."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["keras_geo"])
    with context.Pool(1) as pool, tempfile.TemporaryDirectory() as folder:
        # A process that is killed for its memory would otherwise be waited for without end.
        return pool.apply_async(_run, (job, arguments, folder)).get(timeout=1_800)


def _run(job, arguments, folder):
    os.chdir(folder)
    meter = Meter()
    job(meter, *arguments)
    return meter.costs
