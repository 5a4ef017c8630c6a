"""The results in plain words: the shortcut, the gain and the cost."""

from collections.abc import Iterator
from dataclasses import replace

from unshortcut.report.caveats import caveats, headline
from unshortcut.report.numbers import bits, counted, gain_with_interval, percent, signed
from unshortcut.results import Results, ShortcutResult, TestResult, Verdict


def with_verdict(results: Results) -> Results:
    if results.kind == "audit":
        summary = _of_audit(results)
    else:
        summary = _of_debiasing(results) if results.training else _of_outside_model(results)
    return replace(results, verdict=Verdict(summary=list(summary), warnings=list(caveats(results))))


def _of_audit(results: Results) -> Iterator[str]:
    found = [each for each in results.shortcuts if each.found]
    tried = sum(not each.is_task for each in results.shortcuts)
    if found:
        yield f"Found {counted(len(found), 'suspect')} among {counted(tried, 'probe')} of {counted(results.rows, 'row')}."
        yield from map(_of_shortcut, found)
        yield "Only you can say whether a suspect is a shortcut or the real signal. Removing real signal costs accuracy."
    else:
        yield f"No shortcut found among {counted(tried, 'probe')} of {counted(results.rows, 'row')}."
    if any(each.is_task and each.cues for each in results.shortcuts):
        yield (
            "With one text column, its words are the signal. Read the cues: if some should not decide the label, "
            "name them with --shortcut words:WORD,WORD."
        )


def _of_shortcut(shortcut: ShortcutResult) -> str:
    rows = f"the {shortcut.rows:,} rows that match" if shortcut.name.startswith("words:") else "unseen rows"
    if shortcut.accuracy is None:
        return f"`{shortcut.name}` matches no row."
    return (
        f"`{shortcut.name}` alone gets {percent(shortcut.accuracy)} % of {rows} right, against "
        f"{percent(shortcut.majority)} % for their commonest class ({bits(shortcut.bits)} bits)."
    )


def _of_debiasing(results: Results) -> Iterator[str]:
    yield from map(_of_shortcut, results.shortcuts)
    plain = results.compared_with
    if plain is None:
        for name, test in results.tests.items():
            yield f"On {name} the debiased model scores {percent(test.models['debiased'].accuracy)} %."
        yield "No baseline was trained, so the gain and the cost are unknown."
        return

    challenges = {name: test for name, test in results.tests.items() if test.challenge}
    ordinary = {name: test for name, test in results.tests.items() if not test.challenge}
    for name, test in challenges.items():
        yield f"On {name}, where the shortcut fails, accuracy {_change(test, 'accuracy', plain)}"
    for name, test in ordinary.items():
        if not challenges:
            metric = headline(test)
            if metric != "accuracy":
                yield f"With no challenge set, and assuming that this is a shortcut, shortcut-neutral accuracy on {name} {_change(test, metric, plain)}"
        yield f"On {name}, ordinary accuracy {_change(test, 'accuracy', plain)}"
    if not challenges and all(headline(test) == "accuracy" for test in ordinary.values()):
        yield "With no challenge set the gain is not measured: debiasing helps only assuming that this is a shortcut."
    if not ordinary:
        baseline, debiased = (results.training[name].validation_accuracy for name in ("baseline", "debiased"))
        yield (
            f"On the validation rows, which are like the training data, accuracy goes from {percent(baseline)} % (baseline) "
            f"to {percent(debiased)} %. Those rows chose the epoch: add an ordinary --test to measure the cost properly."
        )
    flips = ", ".join(f"{percent(test.flipped)} % on {name}" for name, test in results.tests.items())
    yield f"Predictions that debiasing flips: {flips}."


def _change(test: TestResult, metric: str, plain: str) -> str:
    before, after = (getattr(test.models[name], metric) for name in (plain, "debiased"))
    text = (
        f"goes from {percent(before)} % ({plain}) to {percent(after)} % (debiased): {gain_with_interval(after.gain)}."
    )
    if plain != "baseline":
        baseline = getattr(test.models["baseline"], metric)
        text += f" The baseline has {percent(baseline)} %; the class shares alone make {signed(before.value - baseline.value)}."
    return text


def _of_outside_model(results: Results) -> Iterator[str]:
    yield from map(_of_shortcut, results.shortcuts)
    for name, test in results.tests.items():
        model = test.models["baseline"]
        yield f"On {name} the model scores {percent(model.accuracy)} %, against {percent(test.majority)} % for the commonest class."
        if model.hard_accuracy and model.easy_accuracy:
            leans = model.hard_accuracy.interval[1] < model.easy_accuracy.interval[0]
            yield (
                f"It gets {percent(model.easy_accuracy)} % where the shortcut is right and {percent(model.hard_accuracy)} % "
                f"where it is wrong (chance: {percent(test.chance)} %). "
                + (
                    "So it leans on the shortcut, assuming that this is a shortcut, or those rows are harder in themselves."
                    if leans
                    else "That is no clear sign of leaning on it."
                )
            )
    if not results.shortcuts:
        yield "No shortcut was examined. To ask whether the model leans on one, give its training data with --train."
