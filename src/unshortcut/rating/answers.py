"""Reading what raters saved from the page, and what Mechanical Turk exports."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unshortcut.data.formats.text import TextFile
from unshortcut.data.names import as_text
from unshortcut.data.tables import read_table
from unshortcut.errors import InputError
from unshortcut.rating.design import Key

DROPS = ("repeated", "rejected", "failed_check")


@dataclass(frozen=True)
class Answer:
    """One rater's choices on one screen."""

    rater: str
    screen: str
    choices: dict[str, str]


def read_answers(paths: Sequence[Path], key: Key) -> tuple[list[Answer], dict[str, int]]:
    """The answers that count, and how many were dropped for each reason. A rater's latest for a screen stands."""
    dropped = Counter(dict.fromkeys(DROPS, 0))
    found: list[tuple[str, Answer]] = []
    for path in paths:
        for place, saved in _saved(path):
            if saved is None:
                dropped["rejected"] += 1
            else:
                found += _answers(place, saved, key)
    latest = {(answer.rater, answer.screen): answer for _, answer in sorted(found, key=lambda each: each[0])}
    passed = [each for each in latest.values() if each.choices.get("check") == key.screens[each.screen].check]
    dropped.update(repeated=len(found) - len(latest), failed_check=len(latest) - len(passed))
    return passed, dict(dropped)


def _saved(path: Path) -> Iterator[tuple[str, Any]]:
    """Each saved object with its place, or None for work that was rejected."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the files of answers.")
    if (text := TextFile(path).read().lstrip("\ufeff \r\n")).startswith("{"):
        yield str(path), _parsed(str(path), text)
        return
    table = read_table(path)
    if not {"WorkerId", "Answer.saved"} <= set(table.columns):
        raise InputError(f"{path} is neither answers saved from the rating page nor results from Mechanical Turk.")
    for at, row in enumerate(table.frame.to_dict("records")):
        if row.get("AssignmentStatus") == "Rejected":
            yield table.locate(at), None
        else:
            yield table.locate(at), _parsed(table.locate(at), as_text(row["Answer.saved"])) | {"rater": row["WorkerId"]}


def _parsed(place: str, text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{place}: the answers are missing or damaged. Remove them, or have them saved again."
        ) from error


def _answers(place: str, saved: dict[str, Any], key: Key) -> Iterator[tuple[str, Answer]]:
    if not (isinstance(saved.get("answers"), dict) and saved.get("rater")):
        raise InputError(f"{place} holds no answers saved from the rating page. Leave it out.")
    if saved.get("study") != key.study:
        raise InputError(f"{place} is from another study, {saved.get('study')!r}. This one is {key.study!r}.")
    for screen, choices in saved["answers"].items():
        if screen not in key.screens or not _is_whole(choices, key.choices(screen)):
            raise InputError(f"{place}: the answer for {screen!r} is not one that this study allows. Was it edited?")
        yield str(saved.get("saved", "")), Answer(str(saved["rater"]), screen, choices)


def _is_whole(choices: Any, allowed: dict[str, list[str] | None]) -> bool:
    if not isinstance(choices, dict) or choices.keys() != allowed.keys():
        return False
    return all(options is None or choices[name] in options for name, options in allowed.items())
