"""Every tutorial runs, and draws the pictures that the gallery shows for it."""

import runpy
from pathlib import Path

import pytest

from tests.support import needs_tensorflow

FOLDER = Path(__file__).parents[1] / "tutorials"
# `make demo` runs the digits.
NAMES = sorted({path.stem for path in FOLDER.glob("*.py")} - {"digits"})


@pytest.mark.slow
@needs_tensorflow
@pytest.mark.parametrize("name", NAMES)
def test_a_tutorial_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(FOLDER / f"{name}.py"))
    drawn, gallery = (
        {path.name for path in tmp_path.glob("*.png")},
        (FOLDER / "README.md").read_text("utf-8"),
    )
    assert drawn == {path.name for path in FOLDER.glob(f"pictures/{name}*.png")}
    assert all(link in gallery for link in (f"({name}.py)", *drawn))
