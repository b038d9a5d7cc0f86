"""The examples in the README and the docs run, each page from top to bottom."""

import re
import runpy
from pathlib import Path

import pytest

from tests.support import needs_tensorflow

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: code
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if (code := "".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)))
}


@needs_tensorflow
@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(EXAMPLES[page], page, "exec"), {})


def test_the_api_reference_is_current():
    page = runpy.run_path(ROOT / "docs" / "build_api.py")["page"]()
    assert page == (ROOT / "docs" / "api.md").read_text("utf-8"), "Run `make api`."
