"""The folder that `keras-geo fit` writes: numbered versions, each a SavedModel and more files.

A version for several targets holds such a folder for each, so that each can be served alone.
"""

import contextlib
import errno
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from keras_geo._formats import FORMAT_VERSION, check_intact, reading
from keras_geo.saving._archive import load, save
from keras_geo.saving._export import _publish, export
from keras_geo.saving._migrations import RECORD

REPORT = "report.html"

RECORD_FILE, _ESTIMATOR = "fit.json", "estimator.kgeo"
# What a record from format 1 lacks.
_DEFAULTS = {"target": None, "header": None}

Fitted = tuple[Any, dict[str, Any], Callable[[Path], None]]
"""An estimator, its record, and what writes its report to a path."""


@contextlib.contextmanager
def reserved(folder: Path) -> Iterator[None]:
    """Checks before the work that `folder` can be written, and takes it back if the work fails."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        tempfile.TemporaryFile(dir=folder).close()
        if (folder / RECORD_FILE).exists():
            raise ValueError(f"{folder} is one version of a model. Pass the folder above it.")
        yield
    except BaseException:
        with contextlib.suppress(OSError):
            for path in made:
                path.rmdir()
        raise


def write_version(folder: Path, models: dict[str, Fitted]) -> list[Path]:
    """Adds a version with a model for each target, whole or not at all. Returns their folders."""
    try:
        return _write_models(folder, models)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(
            f"{folder} cannot be written: {os.strerror(error.errno)}. Free some space, or choose "
            "another folder."
        ) from error


def read_version(folder: Path) -> list[tuple[Path, Any, dict[str, Any]]]:
    """Returns each target's folder, estimator and record, in a version or in a folder's latest."""
    versions = [
        path.parent for path in folder.glob(f"*/{RECORD_FILE}") if path.parent.name.isdecimal()
    ]
    version = max(versions, key=lambda path: int(path.name), default=folder)
    with _record(version) as record:
        if "models" not in record:
            return [(version, load(version / _ESTIMATOR), {**_DEFAULTS, **record})]
    return [model for target in target_folders(version) for model in read_version(target)]


def target_folders(version: Path) -> list[Path]:
    """Returns the folder of each target, in a version for several."""
    with _record(version) as record:
        names = record["models"]
        is_sound = names and all(re.fullmatch(r"\w+", name) for name in names)
        check_intact(is_sound, f"{version} lists no folders of its own")
        return [version / name for name in names]


def _record(version: Path) -> contextlib.AbstractContextManager[dict[str, Any]]:
    try:
        stored = json.loads((version / RECORD_FILE).read_text("utf-8"))
    except (FileNotFoundError, ValueError):
        raise ValueError(
            f"{version} holds no readable {RECORD_FILE}. Pass a folder that `keras-geo fit` wrote."
        ) from None
    return reading(str(version), stored, RECORD)


def _write_models(folder: Path, models: dict[str, Fitted]) -> list[Path]:
    if len(models) == 1:
        return [_write_model(folder, *model) for model in models.values()]
    names = [re.sub(r"\W+", "_", target).strip("_")[:60] for target in models]
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        names = [f"{number}_{name}" for number, name in enumerate(names, 1)]
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as scratch:
        draft = Path(scratch, "version")
        parts = zip(names, models.values(), strict=True)
        paths = [_write_model(draft / name, *model).relative_to(draft) for name, model in parts]
        _write_record(draft, {"models": names})
        version = _publish(draft, folder)
    return [version / path for path in paths]


def _write_model(
    folder: Path, estimator: Any, record: dict[str, Any], report: Callable[[Path], None]
) -> Path:
    def add_files(version: Path) -> None:
        estimator.model_.save(version / "model.keras")
        save(estimator, version / _ESTIMATOR)
        _write_record(version, record)
        report(version / REPORT)

    return export(estimator, folder, add_files=add_files)


def _write_record(version: Path, record: dict[str, Any]) -> None:
    text = json.dumps({"version": FORMAT_VERSION, **record}, indent=2)
    (version / RECORD_FILE).write_text(text, "utf-8")
