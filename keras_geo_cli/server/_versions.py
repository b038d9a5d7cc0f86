"""Keeps the latest version of a folder loaded."""

import threading
from pathlib import Path

import click

from keras_geo.saving import LoadedVersion, latest_export

_POLL_SECONDS = 1.0


class Latest:
    """A new version replaces `model` once it has answered, so no request waits for one.

    Attributes:
        name: The model's: that of the folder of versions.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder = folder.absolute()
        version = latest_export(folder)
        self._tried, self._problem = _files(version), ""
        self.model = LoadedVersion(version)
        named = folder.resolve() if folder.name == ".." else folder
        self.name = (named.parent if version == folder and named.name.isdecimal() else named).name

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(_POLL_SECONDS):
            try:
                self._refresh()
            except (ValueError, OSError) as error:
                if self._problem != str(error):
                    click.echo(f"Warning: {error} Version {self.model.number} goes on.", err=True)
                self._problem = str(error)

    def _refresh(self) -> None:
        # A version that is being copied in fails, and is tried again when its files change.
        version = latest_export(self._folder)
        if (files := _files(version)) != self._tried:
            self._tried = files
            self.model, self._problem = LoadedVersion(version), ""
            click.echo(f"Serving version {self.model.number}.", err=True)


def _files(version: Path) -> set[tuple[Path, int, int]]:
    patterns = ("saved_model.pb", "variables/*", "assets.extra/*", "fit.json")
    found = ((path, path.stat()) for pattern in patterns for path in version.rglob(pattern))
    return {(path, status.st_size, status.st_mtime_ns) for path, status in found}
