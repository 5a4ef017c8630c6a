"""A study as two halves: the screens that raters see, and the key that they do not."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from unshortcut.results.plain import FORMAT

NONE = "none"
COMPARISONS = {
    "correctness": "Which caption has the fewest mistakes about the picture?",
    "style": "Which caption is written best?",
    "information": "Which caption tells the most about the picture?",
    "overall": "Which caption is best overall?",
}


@dataclass(frozen=True, kw_only=True)
class Secret:
    """What is known about one screen. `systems` says who wrote each text on it, under the text's letter."""

    item: int
    systems: dict[str, str]
    asked_for: str | None = None
    check: str | None = None


@dataclass(frozen=True, kw_only=True)
class Key:
    format: int = FORMAT
    study: str = ""
    of: Literal["labels", "captions"]
    systems: list[str]
    labels: list[str]
    screens: dict[str, Secret]

    def choices(self, screen: str) -> dict[str, list[str] | None]:
        """A screen's questions, each with the answers that it allows, or None for any."""
        if self.of == "labels":
            return {"label": self.labels, "check": None}
        letters = list(self.screens[screen].systems)
        return {
            **{f"accurate_{letter}": ["yes", "no"] for letter in letters},
            **{name: [*letters, NONE] for name in COMPARISONS},
        }


@dataclass(frozen=True)
class Design:
    key: Key
    screens: list[dict[str, Any]]
    definitions: Mapping[str, str]
    eligible: int
