"""The reports, in a real browser."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import unshortcut
from unshortcut.generation import TEMPLATES
from unshortcut.report.page import render

pytestmark = pytest.mark.slow

HOSTILE = "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"


@pytest.fixture(scope="module", params=["audit", "evaluate"])
def report(request, run, tickets, tmp_path_factory):
    rows, out = pd.read_csv(tickets / "shifted.csv").assign(region=HOSTILE), tmp_path_factory.mktemp("report")
    if request.param == "audit":
        rows = pd.read_csv(tickets / "ordinary.csv")
        rows = rows.assign(message=rows["message"] + HOSTILE + "x" * 300, label=rows["label"] + HOSTILE)
        unshortcut.audit(rows, inputs=["message", "footer"], out=out)
    else:
        unshortcut.evaluate(
            run, {HOSTILE: rows.assign(message=rows["message"] + " " + HOSTILE)}, groups="region", out=out
        )
    return out / "report.html"


@pytest.fixture
def show(browser):
    """Open a page's HTML with everything unfolded."""
    pages = []

    def opened(html, width=360, height=740, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": height}, **options))
        page.set_content(html)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        return page

    yield opened
    for page in pages:
        page.close()


def cut_off(page):
    """The cells that reach beyond the screen, or whose text reaches beyond the cell."""
    return page.evaluate(
        """[...document.querySelectorAll('th, td')]
        .filter(cell => cell.getBoundingClientRect().right > innerWidth || cell.scrollWidth > cell.clientWidth + 1)
        .map(cell => cell.innerText)"""
    )


def test_a_report_is_offline_fits_a_phone_and_shows_markup_as_text(browser, report):
    page = browser.new_page(viewport={"width": 360, "height": 740})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")

    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert page.locator("script, [onerror]").count() == 0
    assert HOSTILE in " ".join(page.locator(".row bdi").all_inner_texts())
    assert page.inner_text(".verdict code >> nth=0").startswith("only:")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert cut_off(page) == []
    assert page.evaluate("document.images.length > 2 && [...document.images].every(image => image.naturalWidth > 0)")


@pytest.mark.parametrize("kind", ["audit", "pictures", "generator", "captions"])
def test_no_table_is_cut_off_at_any_width_in_the_report_of_an_earlier_run(show, kind):
    own = TEMPLATES / f"{kind}.html"
    page = show(render(unshortcut.load(FORMAT_1 / kind).results, own if own.exists() else None))
    assert page.locator("td").count() > 5
    for width in (320, 710, 1100):
        page.set_viewport_size({"width": width, "height": 740})
        assert cut_off(page) == []


def test_the_first_screen_holds_the_whole_verdict_and_nothing_else(show, run):
    page = show((run.path / "report.html").read_text(), 1280, 800)
    headings = ["What was found", "What changed", "Beyond the free fix", "What it cost", "How sure this is"]
    assert page.locator(".verdict h2").all_inner_texts()[:5] == headings
    verdict = page.locator(".verdict").bounding_box()
    assert verdict["y"] + verdict["height"] <= 800 <= page.locator("main > h2").first.bounding_box()["y"]


def test_the_dark_theme_has_light_text_and_plots_on_a_dark_page(show, run):
    page = show((run.path / "report.html").read_text(), 1000)
    for scheme, is_dark in (("light", False), ("dark", True)):
        page.emulate_media(color_scheme=scheme)
        for part in (".verdict", "table", "figure img"):
            grey = np.array(Image.open(io.BytesIO(page.locator(part).first.screenshot())).convert("L"))
            assert (np.median(grey) < 60) == is_dark
            assert np.ptp(grey) > 180


def test_odd_names_long_cues_and_row_numbers_are_shown_as_they_are(show):
    labels, word = ["`a` b", "c`"] * 50, "w" * 200
    texts = [f"{word if label == 'c`' else 'short'} {number}" for number, label in enumerate(labels)]
    rows = pd.DataFrame({"te`xt": texts, "other": range(100), "label": labels})
    page = show(render(unshortcut.audit(rows, inputs=["te`xt", "other"], shortcuts="only:te`xt")))

    assert page.inner_text("h1") == "Found 1 possible shortcut: only:te`xt."
    assert page.locator(".verdict code").all_inner_texts()[:3] == ["only:te`xt", "`a` b", "c`"]
    assert page.inner_text("tr:has-text('www')").split() == ["w" * 39 + "…" + "w" * 20, "c`", "50", "100.0", "50.0"]
    assert "row 0 (counting from 0)" in page.inner_text(".row:has-text('short 0')")


def test_results_show_themselves_in_a_notebook(run, tickets):
    results = unshortcut.evaluate(run, {HOSTILE: tickets / "shifted.csv"})
    assert "<script>" not in results._repr_html_()
    assert (
        results.to_frame().loc[(HOSTILE, "debiased"), "accuracy"]
        == results.tests[HOSTILE].models["debiased"].accuracy.value
    )
