"""The results in plain words: the shortcut, the gain and the cost."""

from collections.abc import Iterator, Mapping
from statistics import fmean

from unshortcut.report.caveats import caveats
from unshortcut.report.generation import SENTENCES
from unshortcut.report.numbers import bits, counted, gain_with_interval, percent, signed
from unshortcut.results import Caveat, Results, ShortcutResult, Shown, TestResult, Verdict


def verdict_on(results: Shown) -> Verdict:
    if not isinstance(results, Results):
        said = list(SENTENCES[type(results)](results))
        return Verdict(
            summary=[each for each in said if isinstance(each, str)],
            warnings=[each for each in said if isinstance(each, Caveat)],
        )
    if results.kind == "audit":
        summary = _of_audit(results)
    else:
        summary = _of_debiasing(results) if results.training else _of_outside_model(results)
    return Verdict(summary=list(summary), warnings=list(caveats(results)))


def _of_audit(results: Results) -> Iterator[str]:
    found = [each for each in results.shortcuts if each.found]
    probes = f"{counted(sum(not each.is_task for each in results.shortcuts), 'probe')} of {results.rows:,} rows"
    if found:
        yield f"Found {counted(len(found), 'suspect')} in {probes}."
        yield from map(_of_shortcut, found)
        yield "Only you can say whether a suspect is a shortcut or real signal. Removing real signal costs accuracy."
    else:
        yield f"No shortcut found in {probes}."
    if any(each.is_task and each.cues for each in results.shortcuts):
        yield (
            "With one text column, its words are the signal. Read the cues: if some should not decide the label, "
            "name them with --shortcut words:WORD,WORD."
        )


def _of_shortcut(shortcut: ShortcutResult) -> str:
    if shortcut.accuracy is None:
        return f"`{shortcut.name}` matches no row."
    rows = f"the {shortcut.rows:,} rows that match" if shortcut.name.startswith("words:") else "unseen rows"
    return (
        f"`{shortcut.name}` alone gets {percent(shortcut.accuracy)} % of {rows} right, against "
        f"{percent(shortcut.majority)} % for their commonest class ({bits(shortcut.bits)} bits)."
    )


def _of_debiasing(results: Results) -> Iterator[str]:
    yield from map(_of_shortcut, results.shortcuts)
    if (plain := results.compared_with) is None:
        for name, test in results.tests.items():
            yield f"On {name} the debiased model scores {percent(test.models['debiased'].accuracy)} %."
        yield "No baseline was trained, so the gain and the cost are unknown."
        return
    yield from _gain(results.tests, plain)
    yield from _cost(results, plain)
    if (points := results.settings.get("max_cost")) is not None:
        blends = ", ".join(f"{seed.blend:g}" for seed in results.training["debiased"].by_seed)
        yield (
            f"`--max-cost {points:g}` chose the blend {blends} (0 is plain training, 1 the method as it is). "
            "The limit holds on the validation rows; on others the cost can be higher."
        )
    flips = ", ".join(f"{percent(test.flipped)} % on {name}" for name, test in results.tests.items())
    yield f"Predictions that debiasing flips: {flips}."


def _gain(tests: Mapping[str, TestResult], plain: str) -> Iterator[str]:
    if any(test.challenge for test in tests.values()):
        for name, test in tests.items():
            if test.challenge:
                yield f"The gain: on {name}, where the shortcut fails, accuracy {_change(test, 'accuracy', plain)}"
        return
    yield "There is no challenge set, so any gain is an estimate, assuming that this is a shortcut."
    for name, test in tests.items():
        if test.hard_rows is not None:
            yield f"The gain: on {name}, shortcut-neutral accuracy {_change(test, 'neutral_accuracy', plain)}"


def _cost(results: Results, plain: str) -> Iterator[str]:
    ordinary = {name: test for name, test in results.tests.items() if not test.challenge}
    for name, test in ordinary.items():
        opening = "The cost: on" if test.hard_rows is not None else "With the shortcut unknown for its rows, on"
        yield f"{opening} {name}, accuracy {_change(test, 'accuracy', plain)}"
    if not ordinary:
        baseline, debiased = (
            percent(fmean(seed.validation_accuracy or 0 for seed in results.training[name].by_seed))
            for name in ("baseline", "debiased")
        )
        measure, before = (
            ("accuracy", plain) if plain == "baseline" else ("balanced accuracy", "baseline, not rebalanced")
        )
        yield (
            f"The cost: on validation rows, {measure} goes from {baseline} % ({before}) to {debiased} % (debiased). "
            "Those rows chose the epoch, so add an ordinary --test to measure it properly."
        )


def _change(test: TestResult, metric: str, plain: str) -> str:
    baseline, before, after = (getattr(test.models[name], metric) for name in ("baseline", plain, "debiased"))
    text = (
        f"goes from {percent(before)} % ({plain}) to {percent(after)} % (debiased): {gain_with_interval(after.gain)}."
    )
    if plain == "baseline":
        return text
    by_shares = signed(before.value - baseline.value)
    return f"{text} Rebalancing alone moved it by {by_shares}, from the baseline's {percent(baseline)} %."


def _of_outside_model(results: Results) -> Iterator[str]:
    yield from map(_of_shortcut, results.shortcuts)
    for name, test in results.tests.items():
        model = test.models["baseline"]
        yield (
            f"On {name} the model scores {percent(model.accuracy)} %, against {percent(test.majority)} % for the "
            "commonest class."
        )
        if (easy := model.easy_accuracy) and (hard := model.hard_accuracy):
            meaning = "That is no clear sign of leaning on it."
            if hard.interval[1] < easy.interval[0]:
                meaning = (
                    "So it leans on the shortcut, assuming that this is a shortcut, or those rows are just harder."
                )
            yield (
                f"It gets {percent(easy)} % where the shortcut is right and {percent(hard)} % where it is wrong "
                f"(chance: {percent(test.chance)} %). {meaning}"
            )
    if results.repeats and not results.shortcuts:
        yield "No shortcut was found in its training data."
    elif not results.shortcuts:
        yield "No shortcut was examined. To ask whether the model leans on one, give its training data with --train."
