"""The folder that `fit` writes: numbered versions, each a SavedModel with files beside it."""

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras_geo as kg

FORMAT_VERSION = 1
REPORT = "report.html"

_ESTIMATOR, _RECORD = "estimator.kgeo", "fit.json"


@contextlib.contextmanager
def reserved(folder: Path) -> Iterator[None]:
    """Checks before the work that `folder` can be written, and takes it back if the work fails."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        tempfile.TemporaryFile(dir=folder).close()
        if (folder / _RECORD).exists():
            raise ValueError(f"{folder} is one version of a model. Pass the folder above it.")
        yield
    except BaseException:
        with contextlib.suppress(OSError):
            for path in made:
                path.rmdir()
        raise


def write(
    folder: Path, estimator: Any, record: dict[str, Any], report: Callable[[Path], None]
) -> Path:
    """Adds a version, whole or not at all, and returns its path."""

    def add_files(version: Path) -> None:
        estimator.model_.save(version / "model.keras")
        kg.save(estimator, version / _ESTIMATOR)
        text = json.dumps({"version": FORMAT_VERSION, **record}, indent=2)
        (version / _RECORD).write_text(text, "utf-8")
        report(version / REPORT)

    return kg.export(estimator, folder, add_files=add_files)


def read(folder: Path) -> tuple[Path, Any, dict[str, Any]]:
    """Returns the path, the estimator and the record of a version, or of a folder's latest."""
    versions = [path.parent for path in folder.glob(f"*/{_RECORD}") if path.parent.name.isdecimal()]
    version = max(versions, key=lambda path: int(path.name), default=folder)
    try:
        record = json.loads((version / _RECORD).read_text("utf-8"))
        stored = record["version"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise ValueError(
            f"{version} holds no readable {_RECORD}. Pass a folder that `keras-geo fit` wrote."
        ) from None
    if stored != FORMAT_VERSION:
        raise ValueError(
            f"{version} is in format {stored!r}, and this keras-geo reads format "
            f"{FORMAT_VERSION}. Upgrade keras-geo to open it."
        )
    return version, kg.load(version / _ESTIMATOR), record
