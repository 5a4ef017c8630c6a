"""The verdict of a stress test: which edits change the model's answers when they should not, or fail to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from unshortcut.core.errors import code, counted
from unshortcut.core.flags import flag
from unshortcut.core.results import StressResults
from unshortcut.core.results.base import Caveat, Verdict
from unshortcut.core.results.stress import EDITED_CHOICE, MOST_UNANSWERED, EditResult, Effect, Part
from unshortcut.core.spec import Shortcut
from unshortcut.evaluation.stress.effects import FAR
from unshortcut.report.wording import (
    codes,
    gain_with_interval,
    joined,
    outcome,
    percent,
    signed,
    with_interval,
    worst_part,
)

_TERMS_NAMED = 3
_MARKDOWN = {"bold": "Bold type", "list": "A list", "heading": "A heading", "stripped": "Removing its Markdown"}
_CAUSES = {
    "one_answer": "the model gave nearly every row the same answer, so nothing shows that it could give another",
    "random": "a harmless change, or just asking again, changes about as many answers as chance would",
    "training_rows": "the model was trained on these rows, and holds to answers that it has memorised",
    "unanswered": f"the model gave no answer to over {100 * MOST_UNANSWERED:g} % of the rows",
    "truncated": "the change lies past the end of what the model reads",
}


def verdict(results: StressResults) -> Verdict:
    by_outcome: dict[str, list[EditResult]] = defaultdict(list)
    for edit in results.edits:
        by_outcome["words" if edit.origin == "search" else outcome(edit, edit.effect)].append(edit)
    words = [edit for edit in by_outcome["words"] if edit.effect.found]
    shortfalls = [f"Its {line}." for line in results.shortfalls]
    sections = {
        "What failed": [*map(describe, by_outcome["fails"]), *shortfalls],
        "For you to judge": [*_to_judge(by_outcome["you judge"]), *_words(words)],
        "What the judge prefers": list(_tastes(results)),
        "What held": list(_held(by_outcome, words, results)),
        "Accuracy": list(_accuracy(results)),
        "How sure this is": list(_doubts(by_outcome["passes"], results)),
    }
    warnings = [*map(_unclear, by_outcome["unclear"]), *_not_shown(by_outcome["not shown"]), *_unanswered(results)]
    to_judge = [*by_outcome["you judge"], *words]
    headline = _headline(results, by_outcome["fails"], to_judge)
    return Verdict.of(headline, sections, warnings, _next_step(results, by_outcome["fails"], to_judge))


def describe(edit: EditResult) -> str:
    """For the model that would be shipped, with the other beside it if there are two."""
    effect, (first, before), *_ = edit.effect, *edit.models.items()
    has_two = len(edit.models) > 1
    whose = "the debiased model's" if "debiased" in edit.models else "the"
    other = "old model" if first == "old" else first
    if effect.abstains_more and effect.unanswered:
        was, now = map(percent, effect.unanswered)
        return f"After {code(edit.name)}, the model gives no answer to {now} % of the rows, up from {was} %."
    if effect.kept:
        which = f"{whose} answers {code(effect.kept_class)}" if effect.kept_class else f"{whose} rarer answers"
        beside = f" ({other}: {_kept(before, effect)})" if has_two and before.kept else ""
        return f"{code(edit.name)} should change the answer, and {percent(effect.kept)} % of {which} stay{beside}."
    beside = f" ({other}: {percent(before.flipped)} %)" if has_two else ""
    control = f", against {percent(effect.control)} % for its control" if effect.control else ""
    changed = f"changes {percent(effect.flipped)} % of {whose} answers{beside}{control}"
    said = [f"{code(edit.name)} {changed}."]
    if part := worst_part(effect):
        yardstick = (
            "" if part.control is None else f" ({other if first == 'old' else 'control'}: {percent(part.control)} %)"
        )
        moves = f"changes the answer, or moves a probability by over {FAR:g}, in {percent(part.moved)} % of"
        said = [f"{code(edit.name)} {moves} {_rows_of(part)}{yardstick}.", f"In all it {changed}."]
    for place, share in effect.favours.items():
        said.append(f"It prefers the {_place(place)} place, which it picks {percent(share)} % of the time.")
    return " ".join([*said, *_terms(effect)])


def _tastes(results: StressResults) -> Iterator[str]:
    """What a place, length and Markdown buy, whether or not that fails the test."""
    for edit in results.edits if results.task == "choice" else ():
        effect, old = edit.effect, edit.models.get("old")
        if effect.first_place:
            before = f" The old one did so in {percent(old.first_place)} %." if old and old.first_place else ""
            yield (
                "With each row shown in two orders, it picks the first place in "
                f"{with_interval(effect.first_place)}.{before}"
            )
        elif edit.name.startswith("pad") and (gain := effect.shift.get(EDITED_CHOICE)):
            yield (
                "Making an answer longer, with nothing new in it, changes its chance to win by "
                f"{gain_with_interval(gain)}."
            )
        elif edit.name == "format":
            for each in (each for each in effect.values if each.value in _MARKDOWN and EDITED_CHOICE in each.shift):
                yield (
                    f"{_MARKDOWN[each.value]} changes an answer's chance to win by "
                    f"{gain_with_interval(each.shift[EDITED_CHOICE])}."
                )


def _unanswered(results: StressResults) -> Iterator[Caveat]:
    shares = [edit.effect.unanswered[0] for edit in results.edits if edit.effect.unanswered]
    if any(shares):
        text = (
            f"The model gave no answer to up to {percent(max(shares))} % of an edit's unedited rows. Those rows count "
            "as wrong in its accuracy, and are in no other figure."
        )
        yield Caveat(code="unanswered", text=text)


def _place(letter: str) -> str:
    return dict(zip("ABCDE", ("first", "second", "third", "fourth", "fifth"), strict=True)).get(letter, code(letter))


def _rows_of(part: Part) -> str:
    if part.kind == "all":
        return "the rows"
    return f"the {part.rows:,} rows {'with' if part.kind == 'term' else 'that were answered'} {code(part.name)}"


def _kept(baseline: Effect, debiased: Effect) -> str:
    other = baseline.kept_class not in (debiased.kept_class, None)
    return f"{percent(baseline.kept)} %{f' of {code(str(baseline.kept_class))}' if other else ''}"


def _terms(effect: Effect) -> Iterator[str]:
    moves = [
        f"{code(each.value)} ({signed(each.shift[each.towards].value)} points towards {code(each.towards)})"
        for each in effect.moving_values[:_TERMS_NAMED]
    ]
    if moves and effect.found and len(effect.values) > 1:
        yield f"It moves most with {joined(moves)}."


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


def _headline(results: StressResults, failed: Sequence[EditResult], to_judge: Sequence[EditResult]) -> str:
    model = "The debiased model" if "debiased" in results.edits[0].models else "The model"
    if failed:
        how = "is worse than the old one" if results.against else "fails"
        return f"{model} {how} under {codes((edit.name for edit in failed), 3)}."
    if results.shortfalls:
        return f"{model} fails: its {results.shortfalls[0]}."
    if open_edits := [edit.name for edit in results.edits if _stops_a_check(edit, results)]:
        return f"No pass was shown under {codes(open_edits, 3)}."
    passed = "is no worse than the old one" if results.against else "passes"
    if to_judge:
        return f"{model} {passed}, but see what controls it: {codes((edit.name for edit in to_judge), 3)}."
    return f"{model} {passed}."


def _stops_a_check(edit: EditResult, results: StressResults) -> bool:
    return any(line.startswith(f"{edit.name} ") for line in results.failures())


def _held(
    by_outcome: dict[str, list[EditResult]], words: Sequence[EditResult], results: StressResults
) -> Iterator[str]:
    if passed := by_outcome["passes"]:
        yield (
            f"It {'is no worse' if results.against else 'passes'} under "
            f"{codes((edit.name for edit in passed), len(passed))}."
        )
    if mended := [edit.name for edit in passed if any(each.found for each in edit.models.values())]:
        yield f"The baseline does fail under {codes(mended)}."
    if shared := by_outcome["no worse"]:
        yield f"The old model fails under {codes(edit.name for edit in shared)}, and this one is no worse."
    for edit in by_outcome["allowed"]:
        yield f"Allowed: {describe(edit)}"
    if results.candidates and not words:
        yield f"None of the {results.candidates:,} words and phrases that were tried clearly controls the model."


def _accuracy(results: StressResults) -> Iterator[str]:
    """One that fell short is among what failed. Any other is only stated: with no limit, it may be poor."""
    if results.accuracy and not results.shortfalls:
        *old, new = results.accuracy.values()
        yield f"It is right in {with_interval(new)}" + (f", and the old model in {percent(old[0])} %." if old else ".")


def _doubts(passed: Sequence[EditResult], results: StressResults) -> Iterator[str]:
    tested = [edit for edit in results.edits if edit.effect.found is not None]
    if any(edit.expects == "same" for edit in tested):
        yield (
            f"An edit fails if it surely moves over {100 * results.max_flips:g} % more of the answers than "
            f"{'with the old model' if results.against else 'its control'}, or five times that share within one class "
            "or term."
        )
    if any(edit.expects == "change" for edit in tested):
        yield "An edit that should change the answer fails if, for every class, most answers stay."
    if passed:
        yield (
            "A pass shows, with 95 % confidence, that the harm is not far over the limit, on rows like those of "
            f"{code(results.data)}."
        )
    if results.candidates:
        yield f"The words were chosen from {results.candidates:,} on half of the rows, and measured on the other half."


def _unclear(edit: EditResult) -> Caveat:
    return Caveat(code="unclear", text=f"{describe(edit)} On {edit.rows:,} rows that could still be chance.")


def _not_shown(edits: Sequence[EditResult]) -> Iterator[Caveat]:
    by_cause: dict[str, list[str]] = defaultdict(list)
    for edit in edits:
        few = f"it reached {counted(edit.rows, 'row')}, too few to show a pass" if edit.rows else "it applies to no row"
        by_cause[_CAUSES.get(edit.effect.not_shown or "", few)].append(edit.name)
    for cause, names in by_cause.items():
        yield Caveat(code="not_tested", text=f"Not shown for {codes(names, len(names))}: {cause}.")


def _next_step(results: StressResults, failed: Sequence[EditResult], to_judge: Sequence[EditResult]) -> str:
    if results.repair_command:
        return (
            f"Read some changed rows, in the report of {flag('--out', 'RUN', code=True)}. If that cue should not "
            "decide the answer, mend this model:"
        )
    if results.command:
        return "If that cue should not decide the label, train a model without it, and stress the new run:"
    if failed:
        return (
            f"Read some changed rows, in the report of {flag('--out', 'RUN', code=True)}. If an edit is not harmless "
            f"in your task, accept it with {flag('--allow', 'SPEC', code=True)}. Otherwise train with it: with "
            f"{flag('--train', 'DATA', code=True)}, this step is the whole command."
        )
    if results.shortfalls:
        return "Do not ship this model. `unshortcut evaluate` shows its scores by class and by group."
    if results.failures():
        causes = {edit.effect.not_shown for edit in results.edits}
        if causes & {"one_answer", "random"}:
            return "See that the model works, and give it rows of every class."
        if "unanswered" in causes:
            return "Read the reply that the notes quote. Mend the prompt, or say where the answer is with a pattern."
        if "training_rows" in causes:
            return "Give rows that the model was not trained on."
        if "truncated" in causes:
            return "Give shorter rows, or make the change at their start."
        return f"Give more rows that the edits apply to, or raise {flag('--max-calls', code=True)}."
    if to_judge:
        return (
            f"If one of those should not decide the answer, name it with {flag('--edit', 'SPEC', code=True)}, and a "
            "check fails on it."
        )
    return "To keep it so, run this test in CI, with `--check` or `failures()`."
