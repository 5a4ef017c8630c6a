"""The verdict, on logits made to flatter."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import unshortcut
from unshortcut.core.flags import Options
from unshortcut.core.options import DataOptions
from unshortcut.core.results import Results
from unshortcut.core.results.base import Estimate, Verdict
from unshortcut.core.results.models import FreeFix
from unshortcut.evaluation import scores
from unshortcut.evaluation.compare import Corrections, compare, compare_random_pairs
from unshortcut.generation.results import Augmentation
from unshortcut.generation.verdict import of_augmentation
from unshortcut.jobs.next_step import predict_command
from unshortcut.report import terminal
from unshortcut.report.caveats import caveats
from unshortcut.report.verdict import verdict_on
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.loading import load_examples
from unshortcut.tasks.targets import OneOf

LABELS = np.arange(2000) % 2
CORRECTIONS = Corrections(class_shares=(0.5, 0.5), prior="train")


def logits(skill, seed=0, shift=0.0):
    margin = np.random.default_rng(seed).normal(skill * (2 * LABELS - 1), 1) + shift
    return np.c_[np.zeros(len(LABELS)), margin]


def codes(baseline, debiased, random_pairs=None):
    data = load_examples(pd.DataFrame({"text": range(len(LABELS)), "label": LABELS}), DataOptions())
    test = compare(scores.TestSet(data), {"baseline": baseline, "debiased": debiased}, CORRECTIONS, None)
    results = Results(
        kind="train",
        **data.described(),
        shortcuts=[],
        tests={"test": test},
        compared_with="baseline",
        random_pairs=random_pairs,
    )
    return {caveat.code for caveat in caveats(results)}


@pytest.mark.parametrize(
    ("baseline", "debiased", "expected"),
    [
        ([logits(0.5)], [logits(1.5)], set()),
        ([logits(1)], [logits(1, seed=1)], {"inside_interval"}),
        ([logits(1, shift=1.5)], [logits(1)], {"threshold_only"}),
        ([logits(1)], [logits(1, shift=9)], {"collapsed", "never_predicted", "worse", "threshold_only"}),
        (
            [logits(0.5)] * 3,
            [logits(2), logits(2), logits(2, shift=9)],
            {"collapsed", "never_predicted", "seeds_disagree"},
        ),
        ([logits(0)], [logits(1)], {"at_chance"}),
    ],
)
def test_each_flattery_is_named(baseline, debiased, expected):
    assert codes(baseline, debiased) == expected


@pytest.mark.parametrize(("shift", "expected"), [(-1.9, set()), (-0.6, {"random_pairs_shifted"})])
def test_a_shift_in_random_pairs_is_named(shift, expected):
    on_random_pairs = {"baseline": [logits(0, shift=-1.9)], "debiased": [logits(0, seed=1, shift=shift)]}
    assert (
        codes([logits(0.5)], [logits(1.5)], compare_random_pairs(on_random_pairs, CORRECTIONS, OneOf.of("01")))
        == expected
    )


def trained(run, baseline, debiased, *, challenge=True, strength=0.5):
    """A real run's results, with one test set on which the models have these logits."""
    data = load_examples(pd.DataFrame({"text": range(len(LABELS)), "label": LABELS}), DataOptions())
    rows = scores.TestSet(data, shortcut=np.full((len(LABELS), 2), 0.5))
    test = compare(
        rows, {"baseline": [baseline], "debiased": [debiased]}, replace(CORRECTIONS, strength=strength), None
    )
    tests = {"new": replace(test, challenge=challenge)}
    return replace(run.results, tests=tests, free_fix=[], repeats=None, random_pairs=None, command="unshortcut predict")


def accuracy(margins):
    return f"{100 * np.mean(margins.argmax(axis=1) == LABELS):.1f} %"


@pytest.mark.parametrize(
    ("debiased", "challenge", "headline", "verb", "is_advised"),
    [
        (logits(2), True, "Debiasing helped", "rose", True),
        (logits(2), False, "no test set here can confirm it", "rose", True),
        (logits(0.5), True, "made the model worse", "fell", False),
        (logits(1, shift=9), True, "does not clearly beat guessing", "fell", False),
    ],
)
def test_the_verdict_says_which_way_it_went_and_advises_only_a_better_model(
    run, debiased, challenge, headline, verb, is_advised
):
    verdict = verdict_on(trained(run, logits(1), debiased, challenge=challenge))
    assert headline in verdict.headline
    assert f"{verb} from {accuracy(logits(1))} to {accuracy(debiased)}" in verdict.sections["What changed"][-1]
    assert verdict.next_step.startswith("If the shortcut should not decide the label") == is_advised


@pytest.mark.parametrize(
    ("strength", "above", "warnings", "is_advised"),
    [(0, -0.1, [], False), (0.5, -0.1, ["adjusted_wins"], True), (0.5, -0.01, [], True), (0.5, 0.1, [], False)],
)
def test_the_free_fix_is_advised_where_it_does_as_well(run, strength, above, warnings, is_advised):
    results = trained(run, logits(1), logits(2))
    (test,) = results.tests
    about = {"test": test, "ordinary_test": test, "metric": "accuracy", "ordinary_metric": "accuracy", "curve": []}
    free = FreeFix(**about, strength=strength, score=0.8, above=Estimate(above, (above - 0.05, above + 0.05)))
    results = replace(results, free_fix=[free])
    assert [caveat.code for caveat in caveats(results)] == warnings
    assert ("--subtract 0.5" in predict_command(RunFolder(run), "a.csv", Options(), results)) == is_advised
    assert ("subtract" in verdict_on(results).headline) == is_advised


def test_fewer_flagged_rows_are_named_as_a_moved_threshold_unless_the_ranking_improved(run):
    before, moved, better = logits(1, shift=0.4), logits(1, shift=-0.4), logits(2, shift=-0.4)
    [warning] = [each for each in caveats(trained(run, before, moved)) if each.code == "threshold_only"]
    shares = [f"{100 * each.argmax(axis=1).mean():.1f} %" for each in (moved, before)]
    assert "calls fewer rows `1` ({}, down from {})".format(*shares) in warning.text
    assert not list(caveats(trained(run, before, better)))


def test_a_class_that_is_never_predicted_is_named_with_the_remedy():
    rows = pd.DataFrame({"text": range(211), "label": ["a", "b"] * 100 + ["rare"] * 11})
    predictions = rows.assign(prediction=rows["label"].replace("rare", "a"))
    [warning] = unshortcut.evaluate(predictions, rows, inputs="text", label="label").verdict.warnings
    assert warning.code == "never_predicted"
    assert "never predicts `rare`, and so misses 11 rows" in warning.text
    assert "prior='uniform'" in warning.text


def test_a_class_with_one_row_is_named_in_an_audit_and_a_training(run):
    rows = pd.DataFrame({"text": range(61), "label": ["spam", "ham"] * 30 + ["spma"]})
    audited = unshortcut.audit(rows, inputs="text")
    for results in (audited, replace(run.results, classes=audited.classes)):
        [warning] = [each for each in caveats(results) if each.code == "single_row_class"]
        assert warning.text.startswith("Only one row is labelled `spma`.")


def test_an_audit_gives_classes_and_base_rates_and_no_accuracy_that_contradicts_it(capsys):
    # `web` doubles the odds of spam, yet ham stays the best guess everywhere.
    sources, labels = np.repeat(["web", "mail"], 1000), np.repeat(["spam", "ham"] * 2, [400, 600, 100, 900])
    rows = pd.DataFrame({"text": range(2000), "source": sources, "label": labels})
    terminal.show(unshortcut.audit(rows, inputs="text", shortcuts="column:source"))
    shown = " ".join(capsys.readouterr().out.split())

    assert "2,000 rows in 2 classes: `ham` (1,500) and `spam` (500)" in shown
    assert "Found 1 possible shortcut" in shown
    assert "shifts the odds of the label" in shown
    assert "spam 1,000 40.0 % 25.0 %" in shown
    assert "bits" not in shown


def test_the_terminal_explains_each_term_and_ends_with_the_verdict(run, capsys):
    terminal.show(run.results)
    tables, verdict = capsys.readouterr().out.split("Verdict: ")
    lines = tables.splitlines()
    measures = re.split(r"\s{2,}", next(line.strip() for line in lines if line.lstrip().startswith("model")))[1:]
    assert len(measures) == 6
    for term in [*measures, *run.results.tests["shifted"].models]:
        assert any(re.fullmatch(rf"{term}\s+[A-Z].*\.", line) for line in lines), term
    assert re.findall(r"^(What [\w ]+|How [\w ]+):", verdict, re.MULTILINE) == [
        "What was found",
        "What changed",
        "What it cost",
        "How sure this is",
    ]


def test_the_free_corrections_follow_bayes_rule():
    shares, shortcut, signal = np.array([0.8, 0.2]), np.array([[0.95, 0.05]]), np.array([[0.3, 0.7]])
    plain = np.log(shortcut * signal / shares)
    for prior, expected in (("train", signal), ("uniform", signal / shares)):
        adjusted = Corrections(class_shares=tuple(shares), prior=prior).adjusted(plain, shortcut, strength=1)
        np.testing.assert_allclose(np.diff(adjusted), np.diff(np.log(expected)))


@pytest.mark.parametrize(("rare", "codes"), [(0, ["label_missing"]), (3, ["uneven_labels"]), (6, [])])
def test_new_rows_that_favour_a_label_are_flagged(rare, codes):
    by_label = {"common": {"kept": 80, "rejected": 20}, "rare": {"kept": rare, "rejected": 10 - rare}}
    counts = {"rows": 110, "asked": 110, "kept": 80 + rare, "dropped": {"rejected": 30 - rare}}
    verdict = Verdict.listing(of_augmentation(Augmentation(data="in.csv", out="out.csv", by_label=by_label, **counts)))

    assert [caveat.code for caveat in verdict.warnings] == codes
