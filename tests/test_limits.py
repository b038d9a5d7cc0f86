"""Input past a limit is refused before its memory is taken."""

import sys

import pytest

from tests.support import run_python

CODE = """
import base64, json, re, resource, zipfile, zlib
import numpy as np
from scipy import sparse
import keras_geo as kg
from keras_geo.layers import FixedFilters, MaskedDense

def zeros(megabytes):
    packer = zlib.compressobj()
    first = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    again = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    return base64.b64encode(first + again * (megabytes - 1)).decode()

def stored(shape, edges, factors=1):
    part = dict(shape=shape, num_edges=edges, inputs=bomb, outputs=bomb, weights=None, taps=None)
    return MaskedDense.from_config({"mask": {"version": 1, "factors": [part] * factors}})

bomb, points = zeros(4_000), np.random.default_rng(0).random((1_000_000, 2))
filters = {"version": 1, "shape": [999, 999, 999], "dtype": "<f4", "values": bomb}
star = kg.Graph.from_edges([(0, leaf) for leaf in range(1, 30_000)], hops=2)
path = kg.Graph(sparse.eye_array(100_000, k=1), hops=2_000)
clump, full = points * (points[:, :1] > 0.025), np.ones((15_000, 15_000), bool)
with zipfile.ZipFile("bomb.kgeo", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
    archive.writestr("keras_geo.json", bytes(300_000_000))
kg.Points(points[:99])
kg.build_model("line(9)", 1)

taken = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (taken + 250_000_000,) * 2)
for case in CASES:
    try:
        eval(case)
        print("accepted")
    except ValueError as error:
        print(error)
"""
CASES = {
    'kg.build_model("grid(100000, 100000)", 2)': "limit is 20,000,000",
    'kg.build_model("line(1000000, radius=1000000)", 1)': "limit is 200,000,000",
    'kg.build_model("grid(2000, 2000, radius=20)", 1, share_weights=False)': "limit is 200,000,000",
    'kg.build_model("line(9)", 10**9)': "limit is 100",
    'kg.build_model("line(9)", 1, channels=10**9)': "weights",
    'kg.as_geometry("line(2) * " * 10**6)': "limit is 500",
    "kg.Points(points, radius=2)": "limit is 200,000,000",
    "kg.Points(points, num_neighbors=999_999)": "limit is 200,000,000",
    'kg.Points(points, metric="cosine")': "50,000 points",
    "kg.Sphere(lat=points[:, 0], lon=points[:, 1], radius=90)": "limit is 200,000,000",
    "kg.Line.from_positions(points[:, 0], radius=2)": "limit is 200,000,000",
    "kg.KleinBottle(10**6, 10**6)": "limit is 20,000,000",
    "kg.Graph.from_edges([(0, 10**12)])": "limit is 20,000,000",
    "path.neighbors()": "limit is 200,000,000",
    "kg.Points(clump, radius=1e-4)": "limit is 200,000,000",
    "MaskedDense(full)": "limit is 200,000,000",
    "star.neighbors()": "limit is 200,000,000",
    "kg.Groups({k: [0] for k in range(30_000)}).neighbors()": "limit is 200,000,000",
    "stored([10**6, 10**6], 10**9)": "limit is 200,000,000",
    "stored([9, 9], 10**8)": "damaged",
    "stored([9, 9], 9)": "damaged",
    "stored([10**6, 10**6], 10**8, factors=3)": "limit is 20,000,000",
    'FixedFilters.from_config({"filters": filters})': "limit is 200,000,000",
    'kg.load("bomb.kgeo")': "unpacks to 300,000,000",
}


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_refusals_under_a_memory_cap(tmp_path):
    printed = run_python(f"CASES = {list(CASES)!r}{CODE}", cwd=tmp_path).splitlines()
    for (case, expected), message in zip(CASES.items(), printed, strict=True):
        assert expected in message, case
