"""The report works offline in a browser, with 40,000 features whose names are hostile."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import keras_geo as kg
from tests.tables import shifted

HOSTILE = "</script><img src=x onerror=alert(1)>"
CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_nodes_list_their_columns_in_a_browser(tmp_path):
    X, y = shifted(20, 40_000, gap=12)
    names = [HOSTILE, *(f"gene{i}" for i in range(1, 40_000))]
    X, y = pd.DataFrame(X, columns=names), np.array([HOSTILE, "well"])[y]
    sets = {f"set{k}": names[k::400] for k in range(400)}
    result = kg.compare(X, y, geometry=kg.Groups(sets), cv=2, baselines=False, width=0.1)
    fitted, path = result.estimator.fit(X, y), tmp_path / "report.html"
    found = kg.explain(fitted, X)
    kg.plot.report(path, fitted, result, found, title=HOSTILE, notes=[HOSTILE])
    assert path.stat().st_size < 2_000_000

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, chromium_sandbox=os.geteuid() != 0
        )
        page, events = browser.new_context(offline=True).new_page(), []
        for event in ("pageerror", "dialog", "requestfailed", "console"):
            page.on(event, lambda what: events.append(what))
        page.goto(path.as_uri())
        assert page.inner_text("h1") == HOSTILE
        assert page.locator("h2").first.inner_text().startswith("No verdict")
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        )

        def listed():
            return page.locator("#members li").all_text_contents()

        for rank in (7, found.nodes.index.get_loc("set0")):
            page.hover(f"[data-node='{rank}']")
            assert sorted(listed()) == sorted(sets[found.nodes.index[rank]])
        assert listed()[0] == HOSTILE
        page.click("[data-node='3']")
        page.hover("[data-node='9']")
        assert page.inner_text("#name") == found.nodes.index[3]
        assert not events
    with pytest.raises(FileExistsError):
        kg.plot.report(path, fitted, result, found)
