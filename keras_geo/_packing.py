"""Arrays as compact text, for the JSON of a Keras config."""

import base64
import zlib

import numpy as np
from numpy.typing import ArrayLike, NDArray


def pack(values: ArrayLike, dtype: str) -> str:
    """Returns the values, flattened and cast to `dtype`, as zlib and base64."""
    return base64.b64encode(zlib.compress(np.asarray(values, dtype).tobytes(), 3)).decode()


def unpack(text: str, dtype: str, count: int) -> NDArray:
    """Reverses `pack`, and never inflates more than the `count` values expected."""
    size = count * np.dtype(dtype).itemsize
    inflater = zlib.decompressobj()
    try:
        raw = inflater.decompress(base64.b64decode(text), size + 1)
    except (ValueError, zlib.error):
        raw = b""
    if len(raw) != size or not inflater.eof:
        raise ValueError(
            f"A stored table does not hold the {count:,} values that it should. "
            "The file is damaged: restore it from a copy, or save it again."
        )
    return np.frombuffer(raw, dtype)
