"""The verdict on a mended file: what was done, and what a model could still lean on."""

from collections.abc import Iterator

from unshortcut.core.errors import code, counted
from unshortcut.core.results import Results
from unshortcut.core.results.audit import Cleaning
from unshortcut.core.results.base import Caveat, Verdict
from unshortcut.report.verdict.parts import describe
from unshortcut.report.wording import joined, percent

_TOO_EASY = 0.95


def verdict(results: Results, warnings: list[Caveat]) -> Verdict:
    done, suspects = results.cleaning, results.with_role("suspect")
    assert done is not None
    sections = {
        "What was done": list(_done(done)),
        "What remains": [*describe(suspects, results, most=2), *_words_alone(done)],
        "The hard set": [_hard(done)],
    }
    is_too_easy = bool(done.stripped and done.words_alone and done.words_alone[1] >= _TOO_EASY)
    if is_too_easy:
        text = (
            "The words alone still all but decide the label. Unless the task is that easy, the classes come from "
            "sources that differ in more than can be stripped, and test scores will flatter a model."
        )
        warnings = [Caveat(code="still_easy", text=text), *warnings]
    if suspects:
        headline = (
            f"The files are written, but {counted(len(suspects), 'suspect')} remain{'s' if len(suspects) == 1 else ''}."
        )
    else:
        headline = "The files are written, and no suspect remains" + (
            ", but the label is still very easy." if is_too_easy else "."
        )
    if results.clean_command:
        next_step = "To strip what has come to light too:"
    elif results.command:
        next_step = "What remains cannot be stripped. If it should not decide the label, train a model without it:"
    else:
        next_step = "Train on the new files. Strip new rows in the same way before a model sees them."
    return Verdict.of(headline, sections, warnings, next_step)


def _done(done: Cleaning) -> Iterator[str]:
    for name, rows in done.stripped.items():
        yield f"{code(name)} changed {counted(rows, 'row')}."
    parts = [f"{done.rows_in[name]:,} in {code(done.files[name])}" for name in ("train", "valid", "test")]
    yield f"Of {counted(done.rows, 'row')}, there are {joined(parts)}. Near-copies stay on one side."
    if done.set_aside:
        reasons = [f"{rows:,} ({reason})" for reason, rows in done.set_aside.items()]
        yield f"Set aside, in {code(done.files['set-aside'])}: {joined(reasons)}."


def _words_alone(done: Cleaning) -> Iterator[str]:
    if done.words_alone and done.stripped:
        before, after = map(percent, done.words_alone)
        yield f"A bag of words gets {after} % of unseen rows right. Before stripping it got {before} %."


def _hard(done: Cleaning) -> str:
    rows = f"{code(done.files['hard'])} has {counted(done.rows_in['hard'], 'test row')}"
    if done.hard_accuracy is None:
        return f"{rows}: all of them, since no suspect remains to be balanced."
    if not done.rows_in["hard"]:
        return f"{rows}: too few go against what remains. Collect some that do."
    shortcuts, guessing = map(percent, done.hard_accuracy)
    return f"{rows}, on which the remaining suspects get {shortcuts} % right, and guessing {guessing} %."
