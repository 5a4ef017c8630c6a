"""Reasons not to take the numbers at face value. Each has a code that scripts can test for."""

from collections.abc import Iterator

from unshortcut.errors import listed
from unshortcut.report.numbers import counted, gain_with_interval, percent, signed
from unshortcut.results import Caveat, Results, TestResult

_COLLAPSED = 0.98
_DECIDES = 0.98
_FLAT_AUC = 0.002
_SHIFT_IN_RANDOM_PAIRS = 0.05


def caveats(results: Results) -> Iterator[Caveat]:
    yield from _about_data(results)
    has_challenge = any(test.challenge for test in results.tests.values())
    for name, test in results.tests.items():
        checks = [_about_models(test)]
        if results.compared_with and "debiased" in test.models:
            checks.append(_about_threshold(test))
            if test.challenge or not has_challenge:
                checks += [_about_gain(test), _about_adjusted(test, results)]
        for code, text in (found for check in checks for found in check):
            yield Caveat(code=code, text=f"On {name}, {text}", test=name)
    yield from _about_random_pairs(results)


def _about_data(results: Results) -> Iterator[Caveat]:
    for shortcut in results.shortcuts:
        if results.kind != "audit" and not shortcut.found:
            yield Caveat(
                code="shortcut_not_found", text=f"`{shortcut.name}` was not found in this data: {shortcut.reason}."
            )
        if results.training and shortcut.lead > _DECIDES:
            text = f"`{shortcut.name}` all but decides the label, which leaves few rows to learn the real task from."
            yield Caveat(code="shortcut_decides", text=text)
        if shortcut.too_rare:
            yield Caveat(code="rare_words", text=f"Too rare to judge: {listed(shortcut.too_rare, 30)}.")
    if (repeats := results.repeats) is None:
        return
    if results.kind == "audit" and repeats.duplicate_rows:
        yield Caveat(
            code="duplicates", text=f"Repeats of an earlier row's input: {counted(repeats.duplicate_rows, 'row')}."
        )
    if results.kind == "audit" and repeats.conflicting_rows:
        yield Caveat(
            code="conflicting_labels",
            text=f"{repeats.conflicting_rows:,} rows share their input with a row of another label.",
        )
    for name, rows in repeats.test_overlap.items():
        if rows:
            yield Caveat(
                code="test_overlap", text=f"The training data also has {counted(rows, 'row')} of {name}.", test=name
            )


def _about_models(test: TestResult) -> Iterator[tuple[str, str]]:
    for label, classes in test.label_map.items():
        yield "label_map", f"a prediction counts as {label!r} if its top class is any of {listed(classes)}."
    for name in (name for name in ("baseline", "debiased") if name in test.models):
        model = test.models[name]
        for label, result in model.classes.items():
            share, elsewhere = max(result.predicted_share.by_seed), 1 - result.rows / test.rows
            if share >= _COLLAPSED and 1 - share < elsewhere / 4:
                yield (
                    "collapsed",
                    f"the {name} model collapsed to one class: it says {label!r} for {percent(share)} % of the rows.",
                )
                break
        else:
            if not test.challenge and test.chance < 1 and model.balanced_accuracy.interval[0] <= test.chance:
                yield (
                    "at_chance",
                    f"the {name} model is no better than chance ({percent(test.chance)} % balanced accuracy).",
                )


def _measure_of_gain(test: TestResult) -> str:
    return "accuracy" if test.challenge or test.hard_rows is None else "neutral_accuracy"


def _about_gain(test: TestResult) -> Iterator[tuple[str, str]]:
    gain = getattr(test.models["debiased"], _measure_of_gain(test)).gain
    if gain.interval[1] < 0:
        yield "worse", f"debiasing made things worse: {gain_with_interval(gain)}."
    elif gain.interval[0] <= 0:
        yield "inside_interval", f"the gain may be chance, since its interval includes 0: {gain_with_interval(gain)}."
    elif min(gain.by_seed) <= 0:
        least, most = signed(min(gain.by_seed)), signed(max(gain.by_seed))
        yield "seeds_disagree", f"the seeds disagree: their gains run from {least} to {most} points."


def _about_adjusted(test: TestResult, results: Results) -> Iterator[tuple[str, str]]:
    debiased, adjusted = test.models["debiased"], test.models.get("adjusted")
    both = ("accuracy", "neutral_accuracy")
    if adjusted and all(getattr(adjusted, each).value > getattr(debiased, each).value for each in both):
        scored = percent(getattr(adjusted, _measure_of_gain(test)))
        text = f"the adjusted baseline, which needs no second training, does better: {scored} %."
        for name, other in results.tests.items():
            if "adjusted" in other.models:
                free, trained = (other.models[model].accuracy for model in ("adjusted", "debiased"))
                if free.value < trained.value:
                    text += f" But on {name} it scores {percent(free)} %, against {percent(trained)} %."
        yield "adjusted_wins", text


def _about_threshold(test: TestResult) -> Iterator[tuple[str, str]]:
    model = test.models["debiased"]
    accuracy, auc = model.accuracy.gain, model.auc and model.auc.gain
    if accuracy and auc and accuracy.interval[0] > 0 and (auc.interval[0] <= 0 or auc.value < _FLAT_AUC):
        yield "threshold_only", f"the gain may only be a moved threshold, as AUC is flat: {gain_with_interval(auc)}."


def _about_random_pairs(results: Results) -> Iterator[Caveat]:
    if results.random_pairs is None or results.compared_with is None:
        return
    models = results.random_pairs.models
    for label, share in models["debiased"].items():
        if share.gain and share.gain.value >= _SHIFT_IN_RANDOM_PAIRS and share.gain.interval[0] > 0:
            before = percent(models[results.compared_with][label])
            text = (
                f"Debiasing shifts randomly re-paired rows: {percent(share)} % are called {label!r}, up from "
                f"{before} %. If unrelated pairs occur in use, check that this is right for them."
            )
            yield Caveat(code="random_pairs_shifted", text=text)
