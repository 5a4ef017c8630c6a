"""Two versions of a text, with what differs marked."""

import re
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

_TOKEN = re.compile(r"[\u2e80-\ud7ff]|\s+|(?:(?![\u2e80-\ud7ff])\w)+|.", re.DOTALL)
_CONTEXT = 100
_MOST_CHARACTERS = 700


class Part(NamedTuple):
    text: str
    is_changed: bool


def marked(before: str, after: str) -> tuple[list[Part], list[Part]]:
    """Long stretches are cut in the middle, so that the changes of a long text show."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    # The matcher is slow on a text that repeats itself, as a padded one does, so it is spared their common start.
    same = len(list(takewhile(bool, map(str.__eq__, old, new))))
    opening, old, new = Part("".join(old[:same]), False), old[same:], new[same:]
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return (
        _shortened([opening, *(Part("".join(old[start:end]), step != "equal") for step, start, end, _, _ in steps)]),
        _shortened([opening, *(Part("".join(new[start:end]), step != "equal") for step, _, _, start, end in steps)]),
    )


def _shortened(parts: list[Part]) -> list[Part]:
    kept, length = list[Part](), 0
    for text, is_changed in (part for part in parts if part.text):
        if length > _MOST_CHARACTERS:
            return [*kept, Part(" …", False)]
        kept.append(Part(text if len(text) < 3 * _CONTEXT else f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}", is_changed))
        length += len(kept[-1].text)
    return kept
