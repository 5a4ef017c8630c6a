"""The verdict on a data set."""

from collections.abc import Iterator

from unshortcut.core.errors import code, counted
from unshortcut.core.flags import flag
from unshortcut.core.results import Results
from unshortcut.core.results.audit import ShortcutResult
from unshortcut.core.results.base import Caveat, Verdict
from unshortcut.report.tables import own_cues
from unshortcut.report.verdict.parts import ONLY_YOU, TRAIN_WITHOUT_IT, called, describe
from unshortcut.report.wording import codes, joined

_CLASSES_NAMED = 20
_MAKE_ROWS = (
    "Few rows contradict the first suspect. If it should not decide the label, train on edited rows that do. The "
    "report also shows whether plain training leans on it:"
)


def verdict(results: Results, warnings: list[Caveat]) -> Verdict:
    suspects, leaks = results.with_role("suspect"), results.with_role("leak")
    sections = {
        "The data": [_classes(results)],
        "Suspects": list(describe(suspects, results, with_why=True, most=1 if len(suspects) > 2 else 2)),
        "Unsure": list(_unsure(results.with_role("unsure"))),
        "Leaks": list(_leaks(leaks, results)),
        "Probably the task": list(_task(results)),
        "Unusual pictures": list(_picture_groups(results)),
        "In the test files": list(_tests(results)),
        "Looked for": list(_coverage(results)),
        "How sure this is": [
            f"Each suspect predicts rows that its model had not seen, beyond chance. {ONLY_YOU}"
            if suspects
            else "A weak shortcut in few rows would be missed."
        ],
    }
    return Verdict.of(_headline(suspects, leaks), sections, warnings, _next_step(results))


def _headline(suspects: list[ShortcutResult], leaks: list[ShortcutResult]) -> str:
    columns = [each.name for each in leaks if each.name != "order"]
    mend = ["The order of the rows gives the label away."] if len(columns) < len(leaks) else []
    mend += [f"{codes(columns, 3)} leak{'s' if len(columns) == 1 else ''} the label."] if columns else []
    if suspects:
        found = f"Found {counted(len(suspects), 'possible shortcut')}: {joined(list(map(called, suspects)), 3)}."
        return " ".join([found, *mend])
    return " ".join(["No suspect among the kinds of shortcut that were tried.", *mend])


def _classes(results: Results) -> str:
    if results.task == "choice":
        choices = "two" if len(results.classes) == 2 else f"up to {len(results.classes)}"
        return f"{results.rows:,} rows, each with {choices} choices, of which one is right."
    largest_first = sorted(results.classes.items(), key=lambda item: -item[1])
    named = joined([f"{code(name)} ({rows:,})" for name, rows in largest_first], _CLASSES_NAMED)
    smallest = (
        f" The smallest has {counted(largest_first[-1][1], 'row')}." if len(largest_first) > _CLASSES_NAMED else ""
    )
    kind = "in {:,} classes" if results.task == "one_of" else "with any of {:,} labels each"
    return f"{results.rows:,} rows {kind.format(len(largest_first))}: {named}.{smallest}"


def _unsure(findings: list[ShortcutResult]) -> Iterator[str]:
    if findings:
        kinds = [
            f"{each.about} ({codes((term.term for term in each.terms), 3)})" if each.terms else code(each.name)
            for each in findings
        ]
        yield f"These go with the label too, but may be what the texts mean: {joined(kinds)}."


def _leaks(leaks: list[ShortcutResult], results: Results) -> Iterator[str]:
    yield from describe([each for each in leaks if each.name != "order"][:1], results)
    for why in dict.fromkeys(each.why for each in leaks):
        yield f"{codes(each.name for each in leaks if each.why == why)}: {why}"


def _task(results: Results) -> Iterator[str]:
    whole = [each for each in results.shortcuts if each.is_task]
    if cues := [cue.cue for each in whole for cue in own_cues(each, results)]:
        yield (
            f"The words that go most with one class are {codes(cues)}. If some should not decide the label, audit "
            "those with "
            f"{flag('--shortcut', 'words:A,B', code=True)}."
        )
    others = [each for each in results.with_role("task") if not each.is_task]
    for why in dict.fromkeys(each.why for each in others):
        alike = [each for each in others if each.why == why]
        yield f"{joined([code(each.name) + f' ({each.about})' * bool(each.about) for each in alike], 3)}: {why}"


def _picture_groups(results: Results) -> Iterator[str]:
    if groups := results.picture_groups:
        pictures = counted(sum(len(group.rows) for group in groups), "picture")
        largest = joined([f"{code(group.name)} ({len(group.rows):,})" for group in groups], 3)
        yield f"A weak model takes {pictures}, in {counted(len(groups), 'group')}, for another class: {largest}."
        yield (
            f"Look at them in the report of {flag('--out', code=True)}. If they differ from their class in style or "
            "place, that is a shortcut; they may also be just hard, or mislabelled. "
            f"{flag('--export', 'FILE.parquet', code=True)} writes them as a column for {flag('--group', code=True)}."
        )
    elif groups is not None:
        yield "No group of pictures stands apart from its class."


def _tests(results: Results) -> Iterator[str]:
    for test in results.repeats.test_overlap if results.repeats else ():
        standings = {each.name: each.tests.get(test) for each in results.shortcuts if each.role != "leak"}
        for cue in (cue for each in results.shortcuts if each.is_task for cue in own_cues(each, results)):
            standings[cue.cue] = cue.tests[test].standing if test in cue.tests else None
        for each in (each for each in results.with_role("suspect") if each.tests.get(test) == "unclear"):
            standings |= {cue.cue: cue.tests[test].standing for cue in each.cues[:1] if test in cue.tests}
        broken, held = ([name for name in standings if standings[name] == each] for each in ("breaks", "holds"))
        breaks = f"the link to the label breaks for {codes(broken)}" if broken else "nothing clearly breaks"
        yield f"In {code(test)}, {breaks}." + (f" The link holds for {codes(held)}." if held else "")


def _coverage(results: Results) -> Iterator[str]:
    listed = joined(results.looked_for, len(results.looked_for))
    yield f"{listed[0].upper()}{listed[1:]}."
    yield f"Not looked for: {'; '.join(results.not_looked_for)}."


def _next_step(results: Results) -> str:
    if suspects := results.with_role("suspect"):
        if results.clean_command:
            return "The cheapest cure is to take it out of the file. This writes a mended copy, and audits that:"
        if suspects[0].training_edits:
            return _MAKE_ROWS
        if not results.stress_command:
            return TRAIN_WITHOUT_IT
        return (
            "See whether your model leans on the first suspect. MODEL is a run, a Hugging Face classifier or a "
            "function. If it was trained on this file, give other rows. With no model yet, give the suspect to "
            f"`unshortcut train` as {flag('--shortcut', code=True)}, if it should not decide the label."
        )
    mend = "Mend the data, as the leaks above say. " if results.with_role("leak") else ""
    return (
        f"{mend}Nothing here calls for debiasing, but a model may lean on what the data does not show. Test yours, "
        "with a run, a Hugging Face classifier or a function as MODEL:"
    )
