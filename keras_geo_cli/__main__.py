"""Runs the command line with a clean stderr, and turns a user's mistake into one message."""

import atexit
import gc
import os
import signal
import sys
import warnings

import click

from keras_geo_cli._options import cli


def main() -> None:
    # Importing and tracing make millions of lasting objects, which the collector would keep
    # scanning: for a third of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # TensorFlow's C++ logs go straight to descriptor 2, and some ignore every setting.
    sys.stderr = open(os.dup(2), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    os.environ["KERAS_BACKEND"] = "tensorflow"
    warnings.simplefilter("ignore")
    warnings.filterwarnings("once", category=UserWarning, module="keras_geo")
    warnings.formatwarning = lambda message, *args, **kwargs: f"Warning: {message}\n"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        cli(prog_name="keras-geo")
    except (ValueError, OSError, ImportError, MemoryError) as error:
        click.echo(f"Error: {str(error) or 'There is not enough memory for this file.'}", err=True)
        sys.exit(1)


if __name__ == "__main__":
    main()
