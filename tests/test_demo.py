"""The demos are a newcomer's first run, so each must be a clean success."""

import shlex

import pytest

import unshortcut

pytestmark = pytest.mark.slow

PLANTED = {"office", "phone", "laptop"}


@pytest.mark.parametrize("kind", ["text", "images", "preferences", "labels"])
def test_a_demo_succeeds_offline_and_its_next_command_runs(cli, tmp_path, kind):
    results = cli("demo", kind, "--out", tmp_path, "--json")
    verdict = results["verdict"]
    assert verdict["headline"] == "Debiasing helped where the shortcut fails."
    assert "made up" in verdict["summary"][0]
    assert results["notes"] == []
    assert [each["code"] for each in verdict["warnings"]] == (["still_fails"] if kind == "text" else [])
    assert results["tests"]["shifted"]["models"]["debiased"]["accuracy"]["gain"]["interval"][0] > 0
    assert f"Wrote {results['tests']['shifted']['rows']:,} rows" in cli(*shlex.split(results["command"])[1:])
    if kind == "labels":
        assert "the F1 of `billing` fell" in verdict["sections"]["What it cost"][-1]
    if kind == "text":
        assert {cue["cue"] for cue in results["shortcuts"][0]["cues"]} == PLANTED
        audited = unshortcut.audit(tmp_path / "data" / "train.csv", shortcuts="only:text")
        assert audited.verdict.warnings == []
        assert {cue.cue for cue in audited.shortcuts[0].cues[:3]} == PLANTED
