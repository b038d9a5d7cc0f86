"""One row through `predict`, and `keras-geo serve` on loopback under a bounded load."""

import http.client
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np

import keras_geo as kg
from benchmarks import timing

SECONDS = 5
LOADS = [(1, 1), (8, 1), (8, 32)]
"""Clients, each of which waits for its answer, and rows in a request."""


def client(url, body):
    """Returns the seconds that each of its requests took."""
    connection, taken = http.client.HTTPConnection(url.hostname, url.port), []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        connection.request("POST", f"{url.path}:predict", body)
        response = connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer
        taken.append(time.perf_counter() - start)
    connection.close()
    return taken


def loads(url, X):
    for clients, rows in LOADS:
        body = json.dumps({"instances": X[:rows].tolist()}).encode()
        with ThreadPoolExecutor(clients) as pool:
            taken = np.concatenate(list(pool.map(client, [url] * clients, [body] * clients)))
        milliseconds = (f"{1000 * value:.1f}" for value in np.quantile(taken, [0.5, 0.99]))
        yield [clients, rows, round(clients / taken.mean()), *milliseconds]


def main():
    timing.print_machine()
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 200)).cumsum(axis=1).round(4)
    regressor = kg.GeoRegressor("line(200)", random_state=0).fit(X, X[:, 120] - X[:, 80])
    first, *later = (timing.seconds(regressor.predict, X[:1]) for _ in range(100))
    print(f"One row through predict: {first:.2f} s at first, then {1e3 * np.median(later):.1f} ms")
    with tempfile.TemporaryDirectory() as folder:
        kg.export(regressor, folder)
        command = [sys.executable, "-m", "keras_geo_cli", "serve", folder, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = urlsplit(server.stdout.readline().split()[-1])
                header = ["Clients", "Rows", "Requests a second", "Median, ms", "99%, ms"]
                timing.print_table(header, loads(url, X))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
