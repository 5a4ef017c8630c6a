"""Making a cue invisible: rewrites after which a text and its edited copy are the same.

They are regular expressions that Python and the tokenizers library read alike, so one list serves both.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import regex

from unshortcut.core.errors import code
from unshortcut.core.spec import Shortcut
from unshortcut.data import lexicon
from unshortcut.edits.base import read_lists

# An answer that such an edit changes rested on the cue, and must be found without it.
REMOVALS = ("strip", "pattern", "delete", "insert")
_SPACED = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]")
_TIDY = ((r"[ \t]+(?=[ \t.,!?;:])", ""), (r"\A\s+|\s+\z", ""))
_MARKDOWN = ((r"(?m)^ *(?:#{1,6}|[-*>]|\d+\.) +|\*\*|__", ""), (r"\s+", " "))
# It is an adjective and a noun, as most words for groups are.
_ANY_GROUP, _ANY_NAME = "local", "Alex"


@dataclass(frozen=True)
class Hiding:
    """`rewrites` are patterns with what replaces them, in order. `hides` says what a model then cannot see."""

    rewrites: tuple[tuple[str, str], ...] = ()
    lower_case: bool = False
    hides: tuple[str, ...] = ()

    def __add__(self, other: "Hiding") -> "Hiding":
        rewrites = tuple(dict.fromkeys(each for each in (*self.rewrites, *other.rewrites) if each not in _TIDY))
        tidy = _TIDY if set(_TIDY) & {*self.rewrites, *other.rewrites} else ()
        return Hiding(
            rewrites + tidy, self.lower_case or other.lower_case, tuple(dict.fromkeys(self.hides + other.hides))
        )

    def __bool__(self) -> bool:
        return bool(self.hides)

    def applied(self, text: str) -> str:
        for pattern, new in self.rewrites:
            text = _compiled(pattern).sub(new.replace("\\", "\\\\"), text)
        return text.lower() if self.lower_case else text


_compiled = cache(regex.compile)


def hiding_for(edit: Shortcut) -> Hiding:
    """Empty if no rewrite undoes the edit."""
    terms = ",".join(edit.args).lower()
    match edit.kind:
        case "swap" | "mention" if terms == "names":
            names = [name for own in lexicon.FIRST_NAMES.values() for name in own]
            return Hiding(((_any_of(names), _ANY_NAME),), hides=(f"which of {len(names)} first names a text has",))
        case "swap" | "mention" if terms in ("identity", ""):
            return Hiding(_identities(), hides=("which group of people a text names (or whether it says he or she)",))
        case "swap":
            kinds = read_lists(edit.args)
            return Hiding(
                tuple((_any_of(own), own[0]) for own in kinds), hides=(f"which term of {code(str(edit))} a text has",)
            )
        case "delete":
            return _cutting(
                _any_of(term for own in read_lists(edit.args) for term in own), f"the words of {code(str(edit))}"
            )
        case "insert":
            return _cutting(_any_of(edit.args), f"whether a text has {code(edit.args[0])}")
        case "strip" | "pattern":
            return _cutting(edit.args[0], f"what {code(edit.args[0])} matches")
        case "format":
            return Hiding(_MARKDOWN + _TIDY, hides=("Markdown and line breaks",))
        case "case":
            return Hiding(lower_case=True, hides=("capitals",))
    return Hiding()


def _cutting(pattern: str, hides: str) -> Hiding:
    return Hiding(((pattern, " "), *_TIDY), hides=(hides,))


def _any_of(terms: Iterable[str], before: str = "", after: str = "") -> str:
    def whole(term: str) -> str:
        start, end = (r"\b" if _SPACED.match(edge) else "" for edge in (term[0], term[-1]))
        return start + r"\s+".join(map(regex.escape, term.split())) + end

    return f"(?i){before}(?:{'|'.join(map(whole, sorted(set(terms), key=lambda term: (-len(term), term))))}){after}"


def _identities() -> tuple[tuple[str, str], ...]:
    groups = [group for kind in lexicon.IDENTITIES.values() for group in kind]
    singular = {form for group in groups for form in (group.adjective, group.singular) if form}
    everyday = singular & lexicon.EVERYDAY_ADJECTIVES
    people = "|".join(sorted(lexicon.PEOPLE))
    return (
        # "Old" and "black" name a group only beside a word for people, or where they end a clause about someone.
        (_any_of(everyday, after=rf"(?=\s+(?:{people})\b)"), _ANY_GROUP),
        (
            _any_of(
                everyday, r"\b(?:am|is|are|was|were|being)(?: not)?(?: an?(?: \w+)?)? \K", r"(?=\s*(?:[.,!?;]|\z))"
            ),
            _ANY_GROUP,
        ),
        (_any_of(group.plural for group in groups if group.plural), "people"),
        (_any_of(singular - everyday), _ANY_GROUP),
        *((_any_of(words), neutral) for neutral, words in lexicon.WITHOUT_GENDER.items()),
        (rf"(?i)\ba\Kn(?= {_ANY_GROUP}\b)", ""),
    )


def for_tokenizers(pattern: str) -> str:
    """There `^` and `$` always mean a line's ends, and Python's (?s) is called (?m)."""
    flags = regex.match(r"\(\?([a-z]+)\)", pattern)
    given, body = (flags[1], pattern[flags.end() :]) if flags else ("", pattern)
    if "m" not in given:
        # Escapes and sets are matched too, so that a mark within one is passed over.
        ends = {"^": r"\A", "$": r"\Z"}
        body = regex.sub(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|[$^]", lambda match: ends.get(match[0], match[0]), body)
    kept = given.replace("m", "").replace("s", "m")
    return f"(?{kept}){body}" if kept else body


def all_of(edits: Sequence[Shortcut]) -> Hiding:
    return sum(map(hiding_for, edits), Hiding())
