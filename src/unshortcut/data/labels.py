"""Labels match by name, whatever their letter case."""

import re
from collections.abc import Sequence

from unshortcut.data import names

UNLABELLED = -1
TRUTH_VALUES = {"false": "0", "true": "1"}
_ABSENCES = {"0", "false", "no", "none", "negative", "neg", "normal", "ok", "clean", "benign", "safe", "ham", "other"}


class ClassNames:
    """Finds a class by its name: whatever the letter case, unless that is all that tells two classes apart."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._key = label_key if len(set(map(label_key, classes))) == len(classes) else spelling_of
        self._numbers = {self._key(name): k for k, name in enumerate(classes)}
        for word, digit in TRUTH_VALUES.items():
            if len(known := {word, digit} & self._numbers.keys()) == 1 and len(classes) == 2:
                self._numbers |= dict.fromkeys((word, digit), self._numbers[known.pop()])

    def find(self, label: object) -> int | None:
        return self._numbers.get(self._key(label))


def label_key(label: object) -> str:
    return _without_zero_fraction(names.fold(names.as_text(label)))


def negated_class(label: str) -> str | None:
    """X, for a label such as `non-X` or `not_X`."""
    return match[1] if (match := re.fullmatch(r"(?i:non|not)[-_ ](.+)", label.strip())) else None


def positive_class(classes: Sequence[str]) -> int | None:
    """Of two classes, the one that is looked for, if the other's name says that it is the absence of that."""
    absent = [label_key(name) in _ABSENCES or negated_class(name) is not None for name in classes]
    return absent.index(False) if sorted(absent) == [False, True] else None


def spelling_of(label: object) -> str:
    return _without_zero_fraction(" ".join(names.as_text(label).split()))


def _without_zero_fraction(text: str) -> str:
    return re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", text)
