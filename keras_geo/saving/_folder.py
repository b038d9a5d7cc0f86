"""The folder that `keras-geo fit` writes: numbered versions, each a SavedModel and more files."""

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from keras_geo._formats import FORMAT_VERSION, reading
from keras_geo.saving._archive import load, save
from keras_geo.saving._export import export
from keras_geo.saving._migrations import RECORD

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


def write_version(
    folder: Path, estimator: Any, record: dict[str, Any], report: Callable[[Path], None]
) -> Path:
    """Adds a version, whole or not at all, and returns its path."""

    def add_files(version: Path) -> None:
        estimator.model_.save(version / "model.keras")
        save(estimator, version / _ESTIMATOR)
        text = json.dumps({"version": FORMAT_VERSION, **record}, indent=2)
        (version / _RECORD).write_text(text, "utf-8")
        report(version / REPORT)

    return export(estimator, folder, add_files=add_files)


def read_version(folder: Path) -> tuple[Path, Any, dict[str, Any]]:
    """Returns the path, the estimator and the record of a version, or of a folder's latest."""
    versions = [path.parent for path in folder.glob(f"*/{_RECORD}") if path.parent.name.isdecimal()]
    version = max(versions, key=lambda path: int(path.name), default=folder)
    try:
        stored = json.loads((version / _RECORD).read_text("utf-8"))
    except (FileNotFoundError, ValueError):
        raise ValueError(
            f"{version} holds no readable {_RECORD}. Pass a folder that `keras-geo fit` wrote."
        ) from None
    with reading(str(version), stored, RECORD) as record:
        return version, load(version / _ESTIMATOR), record
