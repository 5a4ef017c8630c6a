"""The verdict on a model that was trained elsewhere: does it lean on the shortcuts of its training data?"""

from collections.abc import Iterator

from unshortcut.core.errors import code
from unshortcut.core.flags import flag
from unshortcut.core.results import Results
from unshortcut.core.results.base import Caveat, Verdict
from unshortcut.core.results.models import Leaning
from unshortcut.report.verdict import stress
from unshortcut.report.verdict.parts import ONLY_YOU, TRAIN_WITHOUT_IT, by_task, describe, uneven_errors
from unshortcut.report.wording import codes, guessing, percent, span_in_points

_JUST_HARDER = "Rows that go against a shortcut can also just be harder: `unshortcut stress` tells by editing them."


def verdict(results: Results, warnings: list[Caveat]) -> Verdict:
    leanings = {name: found for name, test in results.tests.items() if (found := test.models["baseline"].leaning)}
    leaned_on = results.leaned_on()
    is_by_edits = any(edit.effect.found for edit in results.edits)
    doubts = list(_doubts(results, leanings))
    if leaned_on:
        doubts.append(ONLY_YOU if is_by_edits else f"{_JUST_HARDER} {ONLY_YOU}")
    sections = {
        "What was found": list(describe(results.shortcuts, results)),
        "How the model does": [*_scores(results), *uneven_errors(results)],
        "Under edits": list(_edits(results, has_gap=any(each.found for each in leanings.values()) and not leaned_on)),
        "How sure this is": doubts,
    }
    is_measured = bool(leanings) or any(edit.effect.passes for edit in results.edits)
    headline = _headline(results, leaned_on, is_by_edits=is_by_edits, is_measured=is_measured)
    return Verdict.of(headline, sections, warnings, _next_step(results, leans=bool(leaned_on)))


def _edits(results: Results, *, has_gap: bool) -> Iterator[str]:
    yield from (stress.describe(edit) for edit in results.edits if edit.effect.found or edit.effect.unclear)
    if passed := [edit.name for edit in results.edits if edit.effect.passes]:
        yield f"It passes under {codes(passed)}."
        if has_gap:
            yield "So the rows that go against the shortcut seem just to be harder."


def _headline(results: Results, leaned_on: list[str], *, is_by_edits: bool, is_measured: bool) -> str:
    if leaned_on:
        return f"The model {'leans' if is_by_edits else 'appears to lean'} on {codes(leaned_on, 3)}."
    can_be_checked = results.repeats is not None or results.min_accuracy is not None
    if can_be_checked and (is_measured or not results.shortcuts) and results.failures():
        return f"The model does not pass: {results.failures()[0]}."
    if results.repeats is None:
        return "The model was scored, but not checked for shortcuts."
    if not results.shortcuts:
        return "No shortcut was found in the model's training data."
    shortcuts = codes((each.name for each in results.shortcuts), 3)
    if is_measured:
        return f"There is no clear sign that the model leans on {shortcuts}."
    return f"These test sets cannot show whether the model leans on {shortcuts}."


def _next_step(results: Results, *, leans: bool) -> str:
    if results.command:
        return TRAIN_WITHOUT_IT if leans else "Nothing here calls for debiasing. To try it all the same:"
    if results.repeats is None:
        return (
            f"To see whether it leans on a shortcut, give its training data with {flag('--train', 'FILE', code=True)}."
        )
    return "If it should not decide the label, `unshortcut train` trains a model without it." if leans else ""


def _scores(results: Results) -> Iterator[str]:
    for name, test in results.tests.items():
        model = test.models["baseline"]
        yield (
            f"On {code(name)} it gets {percent(model.accuracy)} % of the rows right, where {guessing(results)} "
            f"gets {percent(test.majority)} %."
        )
        yield from by_task(results, name, model)
        if model.leaning and results.task != "one_of":
            towards, away = percent(model.leaning.towards), percent(model.leaning.away)
            yield f"It gets {towards} % where the shortcut points to the right answer, and {away} % where it does not."
        elif model.leaning:
            yield (
                f"Among rows of the same class, it gets {percent(model.leaning.towards)} % where the shortcut points "
                f"to that class, and {percent(model.leaning.away)} % where it points away."
            )
        elif results.shortcuts:
            yield "Leaning cannot be measured there: that needs rows of one class with the shortcut and against it."
        if model.worst_group:
            yield f"Its worst group there is {code(model.worst_group)}, with {percent(model.worst_group_accuracy)} %."


def _doubts(results: Results, leanings: dict[str, Leaning]) -> Iterator[str]:
    for name, test in results.tests.items():
        if leaning := leanings.get(name):
            meaning = "which is beyond chance" if leaning.found else "which is not enough to say that it leans"
            yield f"On {code(name)} that gap is {span_in_points(leaning.gap)} (95 % interval), {meaning}."
        else:
            low, high = map(percent, test.models["baseline"].accuracy.interval)
            yield f"On {code(name)} its accuracy lies between {low} and {high} % (95 % interval)."
