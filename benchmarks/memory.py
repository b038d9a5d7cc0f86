"""Does memory follow the edges? The peak resident memory of training, each in a new process."""

import multiprocessing
import resource
import sys

import numpy as np

from benchmarks import timing
from benchmarks.masked.workloads import hubs, nearest, our_model

CHANNELS, BATCH = 4, 32
GRAPHS = {"hubs": hubs, "6-NN": lambda nodes: nearest(nodes, 6)}


def peak_megabytes(kind, nodes):
    geometry = GRAPHS[kind](nodes)
    X = np.ones((3 * BATCH, nodes, CHANNELS), "float32")
    our_model(geometry, CHANNELS).fit(X, X[:, 0, 0], batch_size=BATCH, verbose=0)
    wiring, unit = geometry.neighbors(), 1e6 if sys.platform == "darwin" else 1e3
    return wiring.num_edges, wiring.degrees.max(), resource.getrusage(0).ru_maxrss / unit


def main():
    timing.print_machine()
    cases = [(kind, nodes) for kind in GRAPHS for nodes in (10_000, 100_000)]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        (_, _, base), *results = pool.starmap(peak_megabytes, [("6-NN", 1_000), *cases], 1)
    print(f"Megabytes above the {base:,.0f} that a graph of 1,000 nodes takes:")
    rows = [
        [kind, *(f"{value:,.0f}" for value in (nodes, edges, degree, peak - base))]
        for (kind, nodes), (edges, degree, peak) in zip(cases, results, strict=True)
    ]
    timing.print_table(["Graph", "Nodes", "Edges", "Largest degree", "MB"], rows)


if __name__ == "__main__":
    main()
