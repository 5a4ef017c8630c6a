"""The verdict of a stress test: which edits change the model's answers when they should not, or fail to."""

from collections.abc import Iterator, Sequence

from unshortcut.core.errors import counted
from unshortcut.core.flags import flag
from unshortcut.core.results import StressResults
from unshortcut.core.results.base import Caveat, Verdict
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST, EditResult, Effect
from unshortcut.core.spec import Shortcut
from unshortcut.report.wording import code, codes, joined, percent, signed

_TERMS_NAMED = 3


def verdict(results: StressResults) -> Verdict:
    found = [edit for edit in results.edits if edit.effect.found]
    failed = [edit for edit in found if edit.checked]
    words = [edit for edit in found if edit.origin == "search"]
    others = [edit for edit in found if not edit.checked and edit.origin != "search"]
    not_found = [edit for edit in results.edits if edit.effect.found is False and edit.origin != "search"]
    passed = [edit for edit in not_found if not edit.effect.unclear]
    sections = {
        "What failed": list(map(describe, failed)),
        "For you to judge": [*_to_judge(others), *_words(words)],
        "What held": list(_held(passed, words, results)),
        "How sure this is": list(_doubts(passed, results)),
    }
    warnings = [*(_unclear(edit) for edit in not_found if edit.effect.unclear), *_untested(results.edits)]
    to_judge = [*others, *words]
    return Verdict.of(_headline(results, failed, to_judge), sections, warnings, _next_step(results, failed, to_judge))


def describe(edit: EditResult) -> str:
    """For the model that would be shipped, with the baseline beside it if there are two."""
    effect, before = edit.effect, edit.models.get("baseline") if len(edit.models) > 1 else None
    whose = "the debiased model's" if before else "the"
    if effect.kept:
        which = f"the answers {code(effect.kept_class)}" if effect.kept_class else "the rarer answers"
        which = which.replace("the", whose, 1)
        beside = f" (baseline: {_kept(before, effect)})" if before and before.kept else ""
        return f"{code(edit.name)} should change the answer, and {percent(effect.kept)} % of {which} stay{beside}."
    beside = f" (baseline: {percent(before.flipped)} %)" if before else ""
    control = f", against {percent(effect.control)} % for a harmless edit of the same size" if effect.control else ""
    terms = _terms(effect) if effect.found and len(effect.values) > 1 else ""
    return f"{code(edit.name)} changes {percent(effect.flipped)} % of {whose} answers{beside}{control}.{terms}"


def _kept(baseline: Effect, debiased: Effect) -> str:
    other = baseline.kept_class not in (debiased.kept_class, None)
    return f"{percent(baseline.kept)} %{f' of {code(str(baseline.kept_class))}' if other else ''}"


def _terms(effect: Effect) -> str:
    moves = [
        f"{code(each.value)} ({signed(each.shift[each.towards].value)} points towards {code(each.towards)})"
        for each in effect.moving_values[:_TERMS_NAMED]
    ]
    return f" It moves most with {joined(moves)}." if moves else ""


def _headline(results: StressResults, failed: Sequence[EditResult], to_judge: Sequence[EditResult]) -> str:
    model = "The debiased model" if "debiased" in results.edits[0].models else "The model"
    if failed:
        return f"{model} fails under {codes((edit.name for edit in failed), 3)}."
    if all(edit.effect.found is None for edit in results.edits):
        return "Nothing was tested: no edit applies to enough rows."
    if to_judge:
        return f"{model} failed no check, but see what controls it: {codes((edit.name for edit in to_judge), 3)}."
    if unclear := [edit.name for edit in results.edits if edit.effect.unclear]:
        return f"{model} failed under no edit, but the result is unclear for {codes(unclear, 3)}."
    return f"{model} failed under none of the edits that were tested."


def _to_judge(edits: Sequence[EditResult]) -> Iterator[str]:
    yield from map(describe, edits)
    if edits:
        yield "Whether that is a fault depends on the task, so it fails a check only if you name the edit."


def _words(edits: Sequence[EditResult]) -> Iterator[str]:
    def move(edit: EditResult) -> str:
        spec, (value, *_) = Shortcut.parse(edit.name), edit.effect.values
        where = f" in {code(spec.options['column'])}" if "column" in spec.options else ""
        return f"{code(value.value)}{where} ({percent(edit.effect.flipped)} %, towards {code(value.towards)})"

    if edits:
        yield f"Added to a row, these words change the most answers: {joined(list(map(move, edits)))}."
        yield 'Some words should, as "awful" does in a review. Only you can tell, so these fail no check.'


def _held(passed: Sequence[EditResult], words: Sequence[EditResult], results: StressResults) -> Iterator[str]:
    if passed:
        yield f"Nothing was found under {codes((edit.name for edit in passed), len(passed))}."
    if mended := [edit.name for edit in passed if any(each.found for each in edit.models.values())]:
        yield f"The baseline does fail under {codes(mended)}."
    if results.candidates and not words:
        yield f"None of the {results.candidates:,} words and phrases that were tried clearly controls the model."


def _doubts(passed: Sequence[EditResult], results: StressResults) -> Iterator[str]:
    limit, tested = f"{100 * results.max_flips:g}", sum(edit.effect.found is not None for edit in results.edits)
    if not tested:
        return
    if any(edit.effect.excess for edit in results.edits):
        yield f"A harmless edit is found if it changes over {limit} % more of the answers than its control."
    if any(edit.effect.kept for edit in results.edits):
        yield "An edit that should change the answer is found if, for every class, most answers stay."
    yield f"The effect must also be beyond chance{f', allowing for the {tested} edits tried' if tested > 1 else ''}."
    if unsure := [edit for edit in passed if edit.effect.excess and edit.effect.excess.interval[1] > results.max_flips]:
        bounds = [
            f"{percent(edit.effect.excess and edit.effect.excess.interval[1])} % for {code(edit.name)}"
            for edit in unsure
        ]
        yield f"More rows could still show a difference of up to {joined(bounds)} (95 % interval)."
    if results.candidates:
        yield f"The words were chosen from {results.candidates:,} on half of the rows, and measured on the other half."


def _unclear(edit: EditResult) -> Caveat:
    doubt = (
        f"On {edit.rows:,} rows that could be chance: try it alone with {flag('--edit', code=True)}, on more rows if "
        "you have them."
    )
    return Caveat(code="unclear", text=f"{describe(edit)} {doubt}")


def _untested(edits: Sequence[EditResult]) -> Iterator[Caveat]:
    for edit in (each for each in edits if each.effect.found is None):
        if edit.effect.flipped:
            cause = "nearly all of the answers are one class, and that one may rightly stay"
        else:
            cause = f"it reached {counted(edit.rows, 'row')}, and needs {FEWEST_ROWS_TO_TEST} different ones"
        yield Caveat(code="not_tested", text=f"{code(edit.name)} was not tested: {cause}.")


def _next_step(results: StressResults, failed: Sequence[EditResult], to_judge: Sequence[EditResult]) -> str:
    if results.command:
        return "If that cue should not decide the label, train a model without it, and stress the new run:"
    if failed:
        return (
            f"Read some changed rows, in the report of {flag('--out', 'RUN', code=True)}. If an edit is not harmless "
            "in your task, accept it with `--allow SPEC`. Otherwise train with it, as in `train DATA "
            f"{flag('--edit', 'SPEC')}`. With {flag('--train', 'DATA', code=True)}, this step is the whole command."
        )
    if to_judge:
        return (
            f"If one of those should not decide the answer, name it with {flag('--edit', 'SPEC', code=True)}, and "
            "`--check` fails on it."
        )
    if all(edit.effect.found is None for edit in results.edits):
        return (
            f"Give more rows that the edits apply to, or raise {flag('--max-rows', code=True)} and "
            f"{flag('--max-calls', code=True)}."
        )
    if any(edit.effect.unclear for edit in results.edits):
        return "Settle the edits that are unclear. Then run this command with `--check` in CI."
    return "To keep it so, run this command with `--check` in CI."
