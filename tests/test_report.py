"""The reports, in a real browser."""

import pandas as pd
import pytest

import unshortcut

HOSTILE = "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"


@pytest.fixture(params=["audit", "evaluate"])
def report(request, run, tickets, tmp_path):
    rows = pd.read_csv(tickets / "shifted.csv").assign(region=HOSTILE)
    if request.param == "audit":
        rows = pd.read_csv(tickets / "ordinary.csv")
        rows = rows.assign(message=rows["message"] + HOSTILE + "x" * 300, label=rows["label"] + HOSTILE)
        unshortcut.audit(rows, inputs=["message", "footer"], out=tmp_path)
    else:
        unshortcut.evaluate(
            run, {HOSTILE: rows.assign(message=rows["message"] + " " + HOSTILE)}, groups="region", out=tmp_path
        )
    return tmp_path / "report.html"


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
    assert page.evaluate("document.images.length > 2 && [...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator(".verdict").bounding_box()["y"] < 250


def test_results_show_themselves_in_a_notebook(run, tickets):
    results = unshortcut.evaluate(run, {HOSTILE: tickets / "shifted.csv"})
    assert "<script>" not in results._repr_html_()
    assert (
        results.to_frame().loc[(HOSTILE, "debiased"), "accuracy"]
        == results.tests[HOSTILE].models["debiased"].accuracy.value
    )
