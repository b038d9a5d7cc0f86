"""The stored form of a wiring: plain JSON, with a format version."""

import hashlib
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from keras_geo._checks import check_count, check_size
from keras_geo._formats import FORMAT_VERSION, check_intact, pack, reading, unpack
from keras_geo.geometry._wiring import ProductWiring, Wiring


def wiring_to_config(wiring: Wiring) -> dict[str, Any]:
    return {"version": FORMAT_VERSION, "factors": [_write(part) for part in wiring.factors]}


def wiring_from_config(config: dict[str, Any]) -> Wiring:
    with reading("This wiring", config):
        _check_sizes(config["factors"])
        factors = [_read(part) for part in config["factors"]]
    return factors[0] if len(factors) == 1 else ProductWiring(factors)


def fingerprint(tables: Iterable[Any]) -> bytes:
    """Returns a digest of integer tables that is the same on every machine."""
    digest = hashlib.sha256()
    for table in tables:
        digest.update(np.asarray([np.size(table)], "<i4").tobytes())
        digest.update(np.asarray(table, "<i4").tobytes())
    return digest.digest()


def _write(wiring: Wiring) -> dict[str, Any]:
    inputs, outputs, weights, taps = wiring.edges
    return {
        "shape": list(wiring.shape),
        "num_edges": wiring.num_edges,
        # Differences repeat far more often than indices do, so they compress better.
        "inputs": pack(np.diff(inputs, prepend=0), "<i4"),
        "outputs": pack(np.diff(outputs, prepend=0), "<i4"),
        "weights": None if weights is None else pack(weights, "<f4"),
        "taps": None if taps is None else pack(taps, "<i4"),
    }


def _check_sizes(factors: list[dict[str, Any]]) -> None:
    """Refuses what the sizes alone rule out, before any table is unpacked."""
    shapes = [[check_count("shape", size) for size in part["shape"]] for part in factors]
    counts = [check_count("num_edges", part["num_edges"], minimum=0) for part in factors]
    check_intact({len(shape) for shape in shapes} == {2}, "A stored wiring has no shape")
    nodes = max(map(math.prod, zip(*shapes, strict=True)))
    check_size("The stored wiring", nodes=nodes, edges=sum(counts))
    for count, shape in zip(counts, shapes, strict=True):
        check_intact(count <= math.prod(shape), f"A wiring of shape {shape} has {count:,} edges")


def _read(config: dict[str, Any]) -> Wiring:
    count, weights, taps = config["num_edges"], config["weights"], config["taps"]
    return Wiring(
        np.cumsum(unpack(config["inputs"], "<i4", count)),
        np.cumsum(unpack(config["outputs"], "<i4", count)),
        shape=tuple(config["shape"]),
        weights=None if weights is None else unpack(weights, "<f4", count),
        taps=None if taps is None else unpack(taps, "<i4", count),
    )
