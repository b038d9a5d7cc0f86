"""The stored form of a wiring: plain JSON, with a format version."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from keras_geo._checks import check_size
from keras_geo._packing import pack, unpack
from keras_geo.geometry._wiring import ProductWiring, Wiring

FORMAT_VERSION = 1


def wiring_to_config(wiring: Wiring) -> dict[str, Any]:
    return {"version": FORMAT_VERSION, "factors": [_write(part) for part in wiring.factors]}


def wiring_from_config(config: dict[str, Any]) -> Wiring:
    if config["version"] != FORMAT_VERSION:
        raise ValueError(
            f"This wiring is stored in format {config['version']!r}, and this keras_geo reads "
            f"format {FORMAT_VERSION}. Upgrade keras_geo to open it."
        )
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


def _read(config: dict[str, Any]) -> Wiring:
    count, weights, taps = config["num_edges"], config["weights"], config["taps"]
    check_size("The stored wiring", edges=count)
    return Wiring(
        np.cumsum(unpack(config["inputs"], "<i4", count)),
        np.cumsum(unpack(config["outputs"], "<i4", count)),
        shape=tuple(config["shape"]),
        weights=None if weights is None else unpack(weights, "<f4", count),
        taps=None if taps is None else unpack(taps, "<i4", count),
    )
