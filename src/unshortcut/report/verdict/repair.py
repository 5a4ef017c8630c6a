"""The verdict on a repair: what was mended, what that cost, and what else moved."""

from collections.abc import Iterator

from unshortcut.core.errors import code
from unshortcut.core.flags import flag
from unshortcut.core.results.base import Caveat, Verdict
from unshortcut.core.results.repair import MOST_CORRELATION, RepairResults
from unshortcut.core.results.stress import EditResult, failures_among
from unshortcut.report.verdict import stress
from unshortcut.report.wording import codes, joined, outcome, percent, signed, with_interval


def verdict(results: RepairResults) -> Verdict:
    if results.cure is None:
        said = stress.verdict(results)
        failing = [edit.name for edit in results.edits if edit.effect.found]
        headline = (
            f"Nothing was repaired: only training mends {codes(failing)}."
            if failing
            else "Nothing was repaired: the model fails none of the usual edits."
        )
        return Verdict.of(
            headline,
            said.sections,
            said.warnings,
            "" if failing else f"To mend something else, name it with {flag('--edit', code=True)}.",
        )
    sections = {
        "What was done": list(_done(results)),
        "What changed": list(_changed(results)),
        "What it cost": list(_cost(results)),
        "What else moved": list(_others(results)),
        "How sure this is": ["All these figures are from rows that the repair neither learned from nor was chosen on."],
    }
    open_edits = [edit.name for edit in results.edits if edit.effect.found is None]
    warnings = (
        [
            Caveat(
                code="not_tested",
                text=f"These rows cannot show a pass under {codes(open_edits)}. Give more that it applies to.",
            )
        ]
        if open_edits
        else []
    )
    next_step = (
        "Use the repaired model:"
        if not results.failures()
        else "If that will do for you all the same, use the repaired model:"
    )
    return Verdict.of(_headline(results), sections, warnings, next_step)


def _headline(results: RepairResults) -> str:
    left = [edit.name for edit in results.edits if edit.effect.found or edit.effect.unclear]
    if left or results.still_leans:
        return (
            "Not repaired: the model still "
            f"{f'fails under {codes(left)}' if left else f'leans on {codes(results.shortcuts)}'}."
        )
    if results.broken:
        return f"The fault is mended, but the model is now worse under {codes(edit.name for edit in results.broken)}."
    if failures_among(results.edits):
        return "A cure was applied, but these rows are too few to show that it passes."
    if results.costs_too_much:
        return (
            f"The fault is mended, but that costs more than {flag('--max-cost', f'{results.max_cost:g}', code=True)}."
        )
    had_fault = (
        any(not edit.models["baseline"].passes for edit in results.edits)
        or abs(results.correlation.get("baseline", 0)) >= MOST_CORRELATION
    )
    return "Repaired: the model now passes." if had_fault else "The repaired model passes, but so did the original."


def _done(results: RepairResults) -> Iterator[str]:
    yield f"The cure is {results.cure}. The original is as it was."
    if results.blind_to:
        yield (
            f"The repaired model cannot see {joined(results.blind_to, len(results.blind_to))}, even where that matters."
        )
    for attempt in (each for each in results.attempts if each.cure != results.cure):
        why = (
            f"still failed under {codes(attempt.failures)}"
            if attempt.failures
            else f"cost {percent(attempt.loss)} points"
        )
        yield f"{attempt.cure.capitalize()} was tried too, and {why}."


def _changed(results: RepairResults) -> Iterator[str]:
    for edit in results.edits:
        yield from _of_edit(edit)
        if unseen := results.on_new_terms.get(edit.name):
            yield (
                f"With terms that were kept out of training, that went from {percent(unseen['baseline'])} % to "
                f"{percent(unseen['repaired'])} %."
            )
        if edit.name in results.with_threshold:
            yield f"Only moving the original's threshold would leave {percent(results.with_threshold[edit.name])} %."
    if results.correlation:
        before, after = (f"{each:z.2f}".replace("-", "−") for each in results.correlation.values())
        yield (
            f"The correlation of its scores with {codes(results.shortcuts)} went from {before} to {after}. Under "
            f"{MOST_CORRELATION:g} passes."
        )


def _of_edit(edit: EditResult) -> Iterator[str]:
    before, after = edit.models.values()
    if before.kept and after.kept:
        yield (
            f"Under {code(edit.name)}, the answers that wrongly stay went from {percent(before.kept)} % to "
            f"{percent(after.kept)} %: {outcome(edit, after)}."
        )
    elif before.flipped and after.flipped:
        control = f" (control: {percent(after.control)} %)" if after.control else ""
        yield (
            f"Under {code(edit.name)}, the answers that change went from {percent(before.flipped)} % to "
            f"{percent(after.flipped)} %{control}: {outcome(edit, after)}."
        )


def _cost(results: RepairResults) -> Iterator[str]:
    cost = results.cost
    assert cost is not None
    yield f"Of the unedited rows on which the original was steady, {with_interval(cost.changed)} get another answer."
    if cost.accuracy:
        before, after = map(percent, cost.accuracy.values())
        low, high = (signed(-each) for each in reversed(cost.loss.interval))
        yield f"Accuracy went from {before} % to {after} % (95 % interval of the change: {low} to {high} points)."
    for edit in results.edits if cost.accuracy else ():
        original = edit.models["baseline"]
        if original.found and original.accuracy_after and edit.expects == "same":
            yield (
                f"On the rows of {code(edit.name)}, the original had {percent(original.accuracy_before)} % before the "
                f"edit, and {percent(original.accuracy_after)} % after."
            )
    if cost.ties:
        yield f"{percent(cost.ties)} % of the rows are now ties, which count half."


def _others(results: RepairResults) -> Iterator[str]:
    yield from map(stress.describe, results.broken)
    if held := [edit.name for edit in results.others if edit.effect.passes]:
        yield f"It is no worse than the original under {codes(held, len(held))}."
    if unsure := [edit.name for edit in results.others if not (edit.effect.passes or edit.effect.found) and edit.rows]:
        yield f"The rows tried cannot tell under {codes(unsure, len(unsure))}."
