"""The `serve` command: a SavedModel behind TensorFlow Serving's REST protocol."""

from importlib.util import find_spec

if not (find_spec("starlette") and find_spec("uvicorn")):
    raise ImportError(
        '`serve` needs Starlette and Uvicorn. Install the `serve` extra: `pip install ".[serve]"`.'
    )

from keras_geo_cli.server._http import serve

__all__ = ["serve"]
