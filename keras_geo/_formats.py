"""The version that every stored form carries, its migration, and arrays as compact text."""

import base64
import contextlib
import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_geo._checks import check_count, check_size

FORMAT_VERSION = 2

Config = dict[str, Any]
Migrations = Mapping[int, Callable[[Config], Config]]
"""For each version after which a form changed, the step from it to the next."""

_REMEDY = "The file is damaged: restore it from a copy, or save it again."


@contextlib.contextmanager
def reading(what: str, config: Any, migrations: Migrations | None = None) -> Iterator[Config]:
    """Yields a stored form in today's format, and explains a part that is missing or misshapen."""
    try:
        version = config["version"]
        if version not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"{what} is in format {version!r}, and this keras_geo reads formats up to "
                f"{FORMAT_VERSION}. Upgrade keras_geo to open it."
            )
        for old, migrate in sorted((migrations or {}).items()):
            config = migrate(config) if old >= version else config
        yield config
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"{what} cannot be read ({error!r}). {_REMEDY}") from error


def check_intact(sound: Any, fault: str) -> None:
    if not sound:
        raise ValueError(f"{fault}. {_REMEDY}")


def array_to_config(values: NDArray) -> dict[str, Any]:
    """Stores floats, in single precision if that is what they have."""
    dtype = "<f4" if values.dtype == np.float32 else "<f8"
    shape, text = list(values.shape), pack(values, dtype)
    return {"version": FORMAT_VERSION, "shape": shape, "dtype": dtype, "values": text}


def array_from_config(config: dict[str, Any]) -> NDArray[np.floating]:
    with reading("A stored array", config):
        shape = [check_count("shape", size, minimum=0) for size in config["shape"]]
        check_intact(config["dtype"] in ("<f4", "<f8"), "A stored array does not hold floats")
        return unpack(config["values"], config["dtype"], math.prod(shape)).reshape(shape)


def pack(values: ArrayLike, dtype: str) -> str:
    """Returns the values, flattened and cast to `dtype`, as zlib and base64."""
    return base64.b64encode(zlib.compress(np.asarray(values, dtype).tobytes(), 3)).decode()


def unpack(text: str, dtype: str, count: int) -> NDArray:
    """Reverses `pack`, and never inflates more than the `count` values expected."""
    check_size("A stored table", edges=count)
    size = count * np.dtype(dtype).itemsize
    inflater = zlib.decompressobj()
    try:
        raw = inflater.decompress(base64.b64decode(text), size + 1)
    except (ValueError, zlib.error):
        raw = b""
    whole = len(raw) == size and inflater.eof
    check_intact(whole, f"A stored table does not hold the {count:,} values that it should")
    return np.frombuffer(raw, dtype)
