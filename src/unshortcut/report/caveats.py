"""Reasons not to take the numbers at face value. Each has a code that scripts can test for."""

from collections.abc import Iterator

from unshortcut.core.errors import code, counted
from unshortcut.core.flags import flag
from unshortcut.core.results import Results
from unshortcut.core.results.base import Caveat
from unshortcut.core.results.models import SMALLEST_GROUP, TestResult
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST
from unshortcut.report.wording import codes, gain_with_interval, joined, percent, signed

_COLLAPSED = 0.98
_DECIDES = 0.98
_FLAT_AUC = 0.002
_SHIFT_IN_CALLS = 0.03
_SHIFT_IN_RANDOM_PAIRS = 0.05

Found = Iterator[tuple[str, str]]
"""The code and the text of each warning."""


def caveats(results: Results) -> Iterator[Caveat]:
    yield from (Caveat(code=kind, text=text) for kind, text in _about_data(results))
    has_challenge = any(test.challenge for test in results.tests.values())
    for name, rows in results.repeats.test_overlap.items() if results.repeats else ():
        if rows:
            text = f"The training data also has {counted(rows, 'row')} of {code(name)}, which flatters scores there."
            yield Caveat(code="test_overlap", text=text, test=name)
    for name, near in results.repeats.test_near_overlap.items() if results.repeats else ():
        if near:
            text = (
                f"The training data has near-copies of {counted(len(near), 'row')} of {code(name)}: rows "
                f"{joined(list(map(str, near)))}."
            )
            yield Caveat(code="test_near_overlap", text=text, test=name)
    for name, test in results.tests.items():
        checks = [_about_rows(test), _about_models(test), _about_unused_classes(test, results)]
        if results.compared_with and "debiased" in test.models:
            checks.append(_about_threshold(test, results.compared_with))
            if test.challenge or not has_challenge:
                checks += [_about_gain(test), _about_free_fix(name, results)]
        for kind, text in (found for check in checks for found in check):
            yield Caveat(code=kind, text=f"On {code(name)}, {text}", test=name)
    yield from (Caveat(code=kind, text=text) for kind, text in _about_random_pairs(results))


def _about_data(results: Results) -> Found:
    for shortcut in results.shortcuts:
        name = code(shortcut.name)
        if results.kind not in ("audit", "clean") and not shortcut.found:
            yield "shortcut_not_found", f"{name} was not found in this data: {shortcut.reason}."
        if results.training and shortcut.lead > _DECIDES:
            yield "shortcut_decides", f"{name} all but decides the label, leaving few rows to learn the real task from."
        if shortcut.too_rare:
            yield "rare_words", f"Too rare to judge: {codes(shortcut.too_rare, 30)}."
    if hidden := {name: rows for name, rows in results.hidden_differences.items() if rows}:
        where = joined([f"{counted(rows, 'row')} of {code(name)}" for name, rows in hidden.items()])
        text = "The model sees them as the same, so it can neither learn from those rows nor get them right."
        yield (
            "hidden_by_truncation",
            f"In {where}, two choices differ only past {flag('--max-length', code=True)}. {text}",
        )
    for name, rows in results.unanswered.items():
        yield (
            "unanswered",
            f"The model gave no answer to {counted(rows, 'row')} of {code(name)}. The scores leave those out.",
        )
    repeats = results.repeats
    if repeats is None:
        return
    if lone := [name for name, rows in results.classes.items() if rows == 1 and results.task != "choice"]:
        text = "One row is too few to learn a class and test it: check the spelling, or add rows."
        yield "single_row_class", f"Only one row is labelled {'each of ' if len(lone) > 1 else ''}{codes(lone)}. {text}"
    if results.kind == "audit" and repeats.duplicate_rows:
        yield "duplicates", f"Repeats of an earlier row's input: {counted(repeats.duplicate_rows, 'row')}."
    if results.kind == "audit" and repeats.near_copy_rows:
        example = joined(list(map(str, repeats.near_copies[0])), 3)
        yield (
            "near_copies",
            f"Near-copies of another row: {counted(repeats.near_copy_rows, 'row')}, such as rows {example}.",
        )
    if results.kind == "audit" and repeats.conflicting_rows:
        yield "conflicting_labels", f"{repeats.conflicting_rows:,} rows share their input with a row of another label."


def _about_rows(test: TestResult) -> Found:
    if merged := [f"as {code(label)} if it is any of {codes(classes)}" for label, classes in test.label_map.items()]:
        yield "label_map", f"a prediction counts {joined(merged)}."
    if small := test.small_groups:
        text = f"groups of under {SMALLEST_GROUP} rows are too small to count as the worst group: {codes(small)}."
        yield "small_groups", text


def _about_models(test: TestResult) -> Found:
    for name in (name for name in ("baseline", "debiased") if name in test.models):
        model = test.models[name]
        for label, result in model.classes.items() if model.balanced_accuracy else ():
            share, elsewhere = max(result.predicted_share.by_seed), 1 - result.rows / test.rows
            if share >= _COLLAPSED and 1 - share < elsewhere / 4:
                text = f"it says {code(label)} for {percent(share)} % of the rows."
                yield "collapsed", f"the {name} model collapsed to one class: {text}"
                break
        else:
            if test.challenge and name == "debiased":
                is_chance = (
                    model.auc.interval[0] <= 0.5
                    if test.metric == "auc" and model.auc
                    else model.is_at_chance(test.chance)
                )
                if is_chance:
                    yield "challenge_at_chance", "even the debiased model is not clearly better than chance."
            elif not test.challenge and model.is_at_chance(test.chance):
                rows = "each class" if model.balanced_accuracy else "the rows"
                text = f"guessing gets {percent(test.chance)} % of {rows} right."
                yield "at_chance", f"the {name} model is not clearly better than chance: {text}"


def _about_unused_classes(test: TestResult, results: Results) -> Found:
    name = "debiased" if "debiased" in test.models else "baseline"
    classes = test.models[name].classes
    unused = [label for label, each in classes.items() if each.rows and not min(each.predicted_share.by_seed)]
    if not unused or results.task == "choice":
        return
    if results.task == "many_of":
        advice = "Rare labels need more rows to learn from, or longer training."
    elif name == "debiased" and results.settings.get("prior") == "uniform":
        advice = (
            f"{flag('--prior', 'uniform', code=True)} is already set, so it needs more rows to learn from, or longer "
            "training."
        )
    else:
        advice = f"If rare classes matter as much as common ones, train with {flag('--prior', 'uniform', code=True)}."
    rows = counted(sum(classes[label].rows for label in unused), "row")
    yield "never_predicted", f"the {name} model never predicts {codes(unused)}, and so misses {rows}. {advice}"


def _about_gain(test: TestResult) -> Found:
    rows = test.hard_rows if test.measure_of_gain == "neutral_accuracy" else test.rows
    if rows is not None and rows < FEWEST_ROWS_TO_TEST:
        yield "few_rows", f"the gain rests on only {counted(rows, 'row')}. Test on more."
    gain = getattr(test.models["debiased"], test.measure_of_gain).gain
    if gain.interval[1] < 0:
        yield "worse", f"debiasing made things worse: {gain_with_interval(gain)}."
    elif gain.interval[0] <= 0:
        yield "inside_interval", f"the change may be chance, since its interval includes 0: {gain_with_interval(gain)}."
    elif min(gain.by_seed) <= 0:
        least, most = signed(min(gain.by_seed)), signed(max(gain.by_seed))
        yield "seeds_disagree", f"the trainings disagree: with each seed the change runs from {least} to {most} points."


def _about_free_fix(test: str, results: Results) -> Found:
    for free in results.free_fix:
        if free.test == test and free.strength and free.above.interval[1] < 0:
            yield (
                "adjusted_wins",
                f"just subtracting the shortcut beats the debiased model, by {percent(-free.above.value)} points.",
            )


def _about_threshold(test: TestResult, plain: str) -> Found:
    """A threshold moves accuracy and the number of rows called each class. It cannot move the AUC."""
    model = test.models["debiased"]
    accuracy, auc = model.accuracy.gain, model.auc and model.auc.gain
    if not (accuracy and auc and test.flipped) or (auc.interval[0] > 0 and auc.value >= _FLAT_AUC):
        return
    # With several labels a row, one rule has chosen both models' thresholds.
    if model.micro_f1 or test.metric == "auc":
        return
    shifts = {label: each.predicted_share.gain for label, each in model.classes.items() if each.predicted_share.gain}
    label = min(shifts, key=lambda label: shifts[label].value)
    why = f"may only be a moved threshold, as it ranks the rows no better. AUC changed by {gain_with_interval(auc)}."
    if shifts[label].interval[1] < 0 and -shifts[label].value >= max(_SHIFT_IN_CALLS, test.flipped.value / 2):
        before, after = (percent(each.classes[label].predicted_share) for each in (test.models[plain], model))
        fall = f"the debiased model calls fewer rows {code(label)} ({after} %, down from {before} %)"
        yield "threshold_only", f"{fall}. That {why}"
    elif accuracy.interval[0] > 0:
        yield "threshold_only", f"the debiased model's higher accuracy {why}"


def _about_random_pairs(results: Results) -> Found:
    if results.random_pairs is None or results.compared_with is None:
        return
    models = results.random_pairs.models
    for label, share in models["debiased"].items():
        if share.gain and share.gain.value >= _SHIFT_IN_RANDOM_PAIRS and share.gain.interval[0] > 0:
            before = percent(models[results.compared_with][label])
            text = (
                f"Given two texts paired at random, the debiased model says {code(label)} for {percent(share)} %, up "
                f"from {before} %. If unrelated pairs occur in use, check that this is right for them."
            )
            yield "random_pairs_shifted", text
