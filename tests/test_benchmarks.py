"""The results page, the result files and the measuring scripts agree. Nothing is measured here."""

import sys
from importlib import import_module
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture(scope="module")
def script():
    """Imports a script as running it would, beside the others."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        yield import_module
    for path in BENCHMARKS.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_the_page_shows_each_result_file_once_and_as_it_is(script):
    page = script("page")
    text = page.PAGE.read_text(encoding="utf-8")
    assert text == page.filled(text), "Run benchmarks/page.py."
    shown = sorted(name for _, name, _ in page.MARKED.findall(text))
    assert shown == sorted(page.TABLES) == sorted(path.stem for path in script("store").RESULTS.iterdir())


def test_only_the_figures_that_a_table_shows_are_stored(script):
    page = script("page")
    for name, table in page.TABLES.items():
        used = page.fields("".join(each for column in table.columns.values() for each in page.templates_of(column)))
        assert {key for row in script("store").read(name) for key in row} - used - {"run"} == {"machine"}, name


def test_each_stored_run_is_one_that_its_script_measures(script):
    for name, table in script("layout").TABLES.items():
        runs = script(table.script).tables(None)[name]
        assert list(dict.fromkeys(row["run"] for row in script("store").read(name))) == list(runs), name


def test_a_cell_shows_the_figures_that_its_row_has(script):
    column, cell = ("{x:pct}", " ± {sd:pct}", " ({gain:gain} of {rows:n})"), script("page").cell
    assert cell(column, {"x": "0.9146", "sd": "0.002"}) == "91.5 ± 0.2"
    assert cell(column, {"x": "0.5", "gain": "-0.013", "rows": "5000"}) == "50.0 (−1.3 of 5,000)"


def test_measuring_resumes_with_the_runs_that_are_missing(script, tmp_path):
    def interrupted():
        yield {"x": 0.0}
        raise KeyboardInterrupt

    def again():
        pytest.fail("measured twice")

    complete = script("common").complete
    with pytest.raises(KeyboardInterrupt):
        complete("table", {"kept": lambda: [{"x": 1 / 3}], "broken": interrupted}, tmp_path)
    complete("table", {"broken": lambda: [{"x": 2}, {"y": 3}], "kept": again}, tmp_path)
    rows = [(row["run"], row.get("x"), row.get("y")) for row in script("store").read("table", tmp_path)]
    assert rows == [("broken", "2", None), ("broken", None, "3"), ("kept", "0.333333", None)]
