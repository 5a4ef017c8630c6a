"""The verdict on a data set."""

from unshortcut.errors import counted
from unshortcut.report.quoting import code, codes, joined
from unshortcut.report.verdict.shortcuts import ONLY_YOU, TRAIN_WITHOUT_IT, describe
from unshortcut.results import Caveat, Results, Verdict

_CLASSES_NAMED = 20


def verdict(results: Results, warnings: list[Caveat]) -> Verdict:
    found = [each for each in results.shortcuts if each.found]
    cues = [cue.cue for each in results.shortcuts if each.is_task for cue in each.cues]
    tried = counted(sum(not each.is_task for each in results.shortcuts), "candidate")

    findings = list(describe(found, results)) or [f"Nothing that was tried ({tried}) clearly predicts the label."]
    if cues:
        findings.append(
            f"The words that go most with one class are {codes(cues)}. In a single text the words are the real signal "
            "too, and removing that costs accuracy. Only you can say which of them are shortcuts."
        )
    if found:
        headline = f"Found {counted(len(found), 'possible shortcut')}: {codes((each.name for each in found), 3)}."
        doubt = [f"Each was measured on rows that its model had not seen, and is beyond chance. {ONLY_YOU}"]
    else:
        headline = "No shortcut found, but read the words that give the label away." if cues else "No shortcut found."
        doubt = ["A shortcut of a kind that was not tried would be missed, as would a weak one in few rows."]
    sections = {"The data": [_classes(results)], "What was found": findings, "How sure this is": doubt}
    return Verdict.of(headline, sections, warnings, _next_step(results, found=bool(found)))


def _classes(results: Results) -> str:
    largest_first = sorted(results.classes.items(), key=lambda item: -item[1])
    named = joined([f"{code(name)} ({rows:,})" for name, rows in largest_first], _CLASSES_NAMED)
    smallest = f" The smallest has {counted(largest_first[-1][1], 'row')}." * (len(largest_first) > _CLASSES_NAMED)
    return f"{results.rows:,} rows in {len(largest_first):,} classes: {named}.{smallest}"


def _next_step(results: Results, *, found: bool) -> str:
    if results.command and "words:WORD,WORD" in results.command:
        return "If some of those words should not decide the label, put them in place of WORD,WORD and run:"
    if results.command:
        return TRAIN_WITHOUT_IT
    if found:
        return "A model never sees ids or row order, so there is nothing to train away. Do not split the data by them."
    return "Nothing here calls for debiasing. To look for a shortcut of any kind, audit with `--shortcut shallow`."
