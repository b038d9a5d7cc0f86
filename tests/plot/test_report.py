"""The report works offline in a browser, with 40,000 features whose names are hostile."""

import base64
import os
import re
import shutil
from xml.etree import ElementTree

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
    sets = {f"経路{k}": names[k::400] for k in range(400)}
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
        sections = page.evaluate("[...document.querySelectorAll('section')].map(own => own.id)")
        assert sections == ["score", "reliance", "verdict", "internals"]
        accuracy = np.mean(result.predictions["prediction"] == y)
        assert page.inner_text(".answer strong") == f"{accuracy:.1%}"
        assert "No verdict" in page.inner_text("#verdict")
        assert page.locator("svg text").first.text_content() == found.nodes.index[0]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        )

        def listed():
            return page.locator("#members li").all_text_contents()

        for rank in (7, found.nodes.index.get_loc("経路0")):
            page.hover(f"[data-node='{rank}']")
            assert sorted(listed()) == sorted(sets[found.nodes.index[rank]])
        assert listed()[0] == HOSTILE
        page.click("[data-node='3']")
        page.hover("[data-node='9']")
        assert page.inner_text("#name") == found.nodes.index[3]
        assert not events
    with pytest.raises(FileExistsError):
        kg.plot.report(path, fitted, result, found)


def test_a_calibration_names_its_worst_sample_in_the_table_and_the_picture(tmp_path):
    X, _ = shifted(30, 6)
    y = pd.Series(X[:, 2] + 5 * (np.arange(30) == 4), [f"عينة<\x01${i}$" for i in range(30)])
    result = kg.compare(X, y, geometry="line(6)", cv=2, baselines=False, width=0.1)
    fitted = result.estimator.fit(X, y)
    kg.plot.report(tmp_path / "a.html", fitted, result, kg.explain(fitted, X, comparison=result))
    page = (tmp_path / "a.html").read_text("utf-8")
    assert re.search(r"The worst rows.*?\$(\d+)\$", page, re.DOTALL)[1] == "4"
    assert "worst rank in a fold" in page
    picture = ElementTree.fromstring(base64.b64decode(re.search('base64,(.*?)"', page)[1]))
    assert "عينة< $4$" in list(picture.itertext())
