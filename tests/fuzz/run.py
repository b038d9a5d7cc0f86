"""Fuzzes one parser with atheris: `python -m tests.fuzz.run table 60`, for 60 seconds.

It stops at the first input that crashes, takes 20 seconds or needs 4 GB, and prints it.
"""

import contextlib
import sys
import tempfile
import warnings
from pathlib import Path


def main(name, seconds="60"):
    import atheris

    packages = ["keras_geo.files", "keras_geo.geometry", "keras_geo.saving", "keras_geo._formats"]
    with atheris.instrument_imports(include=packages):
        from tests.fuzz import parsers
    parse = getattr(parsers, name)
    warnings.simplefilter("ignore")

    def run(data):
        with contextlib.suppress(ValueError):
            parse(data)

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(parsers.SEEDS[parse]):
            Path(corpus, str(number)).write_bytes(seed)
        limits = [f"-max_total_time={seconds}", "-timeout=20", "-rss_limit_mb=4000"]
        atheris.Setup([name, corpus, *limits, f"-artifact_prefix={corpus}/"], run)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
