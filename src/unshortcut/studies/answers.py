"""Which of the raters' answers count, from the files that they saved and from Mechanical Turk's results."""

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.data import limits
from unshortcut.data.formats.text import TextFile
from unshortcut.data.names import fold
from unshortcut.studies.design import Key

DROPS = ("repeated", "rejected", "failed_check")
# The page ends a rater's name with a random mark of their browser.
_BROWSER = re.compile(r"#[0-9a-z]{8}$")


@dataclass(frozen=True)
class Answer:
    """One rater's choices on one screen."""

    rater: str
    screen: str
    choices: dict[str, str]
    saved: str


def read_answers(paths: Sequence[Path], key: Key) -> tuple[list[Answer], dict[str, dict[str, int]]]:
    """The answers that count and, for each rater, how many those are and how many were dropped for each reason."""
    found, rejected = _read(paths, key)
    name = _names([*(answer.rater for answer in found), *rejected])
    outcomes = Counter((name[worker], "rejected") for worker in rejected)
    seen, counted = set(), []
    # Latest first: that one stands.
    for answer in sorted(found, key=lambda each: each.saved)[::-1]:
        rater = name[answer.rater]
        if (rater, answer.screen) in seen:
            outcomes[rater, "repeated"] += 1
        elif answer.choices.get("check") != key.screens[answer.screen].check:
            outcomes[rater, "failed_check"] += 1
        else:
            outcomes[rater, "answers"] += 1
            counted.append(replace(answer, rater=rater))
        seen.add((rater, answer.screen))
    raters = sorted(set(name.values()), key=fold)
    return counted, {rater: {each: outcomes[rater, each] for each in ("answers", *DROPS)} for rater in raters}


def _read(paths: Sequence[Path], key: Key) -> tuple[list[Answer], list[str]]:
    """Every answer but the rejected ones, and the worker of each of those."""
    found: list[Answer] = []
    assignments: list[Assignment] = []
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give the files of answers.")
        file = TextFile(path)
        text = file.read().lstrip("\ufeff \r\n")
        if text.startswith("{"):
            found += _answers(str(path), _parsed(str(path), text), key)
        else:
            assignments += _assignments_in(file)
    # An earlier download of a batch still has the work that was rejected since.
    rejected_ids = {each.id for each in assignments if each.rejected and each.id}
    rejected = []
    for each in assignments:
        if each.rejected or each.id in rejected_ids:
            rejected.append(each.worker)
        else:
            found += _answers(each.place, _parsed(each.place, each.saved) | {"rater": each.worker}, key)
    return found, rejected


def _names(signatures: Sequence[str]) -> dict[str, str]:
    """One name for each person, whatever its letter case and from whichever browser."""
    people = defaultdict(list)
    for signature in sorted(set(signatures)):
        people[fold(_BROWSER.sub("", signature))].append(signature)
    name = {signature: _BROWSER.sub("", own[0]) for own in people.values() for signature in own}
    if merged := [name[own[0]] for own in people.values() if len(own) > 1]:
        note(
            f"Answers under the name {listed(merged)} came from several browsers, and count as one rater's. "
            'If two people chose one name, change "rater" in the file of one.'
        )
    return name


def _parsed(place: str, text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{place}: the answers are missing or damaged. Remove them, or have them saved again."
        ) from error


def _answers(place: str, saved: dict[str, Any], key: Key) -> Iterator[Answer]:
    if not (isinstance(saved.get("answers"), dict) and saved.get("rater")):
        raise InputError(f"{place} holds no answers saved from the rating page. Leave it out.")
    if saved.get("study") != key.study:
        raise InputError(f"{place} is from another study, {saved.get('study')!r}. This one is {key.study!r}.")
    if not saved["answers"]:
        note(f"{place} was saved before anything was answered.")
    for screen, choices in saved["answers"].items():
        if screen not in key.screens or not _is_whole(choices, key.choices(screen)):
            raise InputError(f"{place}: the answer for {screen!r} is not one that this study allows. Was it edited?")
        yield Answer(str(saved["rater"]), screen, choices, str(saved.get("saved", "")))


def _is_whole(choices: Any, allowed: dict[str, list[str] | None]) -> bool:
    if not isinstance(choices, dict) or choices.keys() != allowed.keys():
        return False
    return all(options is None or choices[name] in options for name, options in allowed.items())


@dataclass(frozen=True, kw_only=True)
class Assignment:
    place: str
    id: str
    worker: str
    saved: str
    rejected: bool


def _assignments_in(file: TextFile) -> Iterator[Assignment]:
    """The service's rows stop before the header's Approve and Reject, so the reader of tables would refuse them."""
    csv.field_size_limit(limits.FIELD_CHARACTERS)
    # A spreadsheet in which the work was reviewed may have saved it with another separator.
    separator = max(",;\t", key=next(file.lines(), "").count)
    rows = csv.DictReader(file.lines(), delimiter=separator, restval="", strict=True)
    try:
        if not {"WorkerId", "Answer.saved"} <= set(rows.fieldnames or ()):
            raise InputError(
                f"{file.path} is neither answers saved from the rating page nor results from Mechanical Turk."
            )
        for row in rows:
            if any(row.values()):
                yield Assignment(
                    place=f"{file.path}, line {rows.line_num}",
                    id=row.get("AssignmentId", ""),
                    worker=row["WorkerId"],
                    saved=row["Answer.saved"],
                    rejected=row.get("AssignmentStatus") == "Rejected" or bool(row.get("Reject", "").strip()),
                )
    except csv.Error as error:
        raise InputError(f"{file.path} is damaged after line {rows.line_num} ({error}). Give a whole copy.") from error
