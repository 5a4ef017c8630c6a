"""Studies that the first release built, with simulated ratings given through its pages and scored by its `tally`."""

import json
from pathlib import Path

import pytest

import unshortcut

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"


def assert_same_but_for_intervals(now, then):
    if isinstance(then, dict):
        for key in then.keys() - {"format", "interval", "verdict"}:
            assert_same_but_for_intervals(now[key], then[key])
    else:
        assert now == pytest.approx(then)


@pytest.mark.parametrize("kind", ["label", "caption"])
def test_a_format_1_study_tallies_as_it_did(kind):
    answers = sorted((FORMAT_1 / f"{kind}-study-simulated-answers").iterdir())
    now = unshortcut.study.tally(FORMAT_1 / f"{kind}-study", answers).to_dict()
    assert_same_but_for_intervals(now, json.loads((FORMAT_1 / f"{kind}-study-tally.json").read_text()))
