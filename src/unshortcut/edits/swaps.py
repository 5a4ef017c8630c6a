"""`swap`: another term of the same kind, alike in every input of the row."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import pandas as pd
import regex
from numpy.random import Generator

from unshortcut import lexicon
from unshortcut.edits.base import Edit, Row, Variant
from unshortcut.edits.filler import reworded
from unshortcut.edits.terms import key_of, pattern_for, read_lists
from unshortcut.errors import InputError, listed
from unshortcut.spec import Shortcut

Kinds: TypeAlias = list[list[Sequence[str | None]]]
"""For each kind of term, the forms of each of its groups."""

_SWAPS_OF_A_ROW = 3
_ADJECTIVE, _NOUN = 0, 1
_PRONOUNS = {word for pair in lexicon.PRONOUNS for word in pair}
_ARTICLE = regex.compile(r"\b(an?) $", regex.I)
_TAKES_AN = regex.compile(r"(?!eu|uk|uni|use|one)[aeiou]|lgbt", regex.I)
_NO_NOUN_FOLLOWS = regex.compile(
    r"\s*($|[^\w\s])|\s+(and|or|but|if|when|because|so|who|that|this|is|was|has|will|can|a|an|the|too|again"
    r"|to|in|into|on|at|of|for|from|with|without|about|by|as|up|down|out|off|over)\b",
    regex.I,
)
_LINKING_VERB = regex.compile(r"\b(am|is|are|was|were|be|being|[’']m|[’']re)( not)? $", regex.I)
_OF_A_PERSON = regex.compile(
    r"\b((i|you|he|she|we|they)( am| is| are| was| were|[’'](m|re|s))( not)?|being) $", regex.I
)


class _Group(NamedTuple):
    """Groups of one kind have their `forms` in the same order, so that each form can stand in for its like."""

    kind: int
    forms: Sequence[str | None]


class _Mention(NamedTuple):
    column: str
    match: regex.Match
    group: _Group
    form: int


class Swap(Edit):
    usage = "swap:identity, swap:names, swap:A,B or swap:@FILE"
    argument_counts = range(1, 10**6)
    does = "replaces a term by another of its kind"
    is_alike_in_all_inputs = True

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        shipped = {"identity": _identities, "names": _names}.get(",".join(spec.args).lower())
        self.is_harmless, self._knows_english = shipped is not None, shipped is _identities
        kinds = shipped() if shipped else _listed(spec.args)
        if alone := [kind[0][0] for kind in kinds if len(kind) < 2]:
            raise InputError(f"`{spec}` has nothing to put in place of {listed(alone)}. Write it as {self.usage}.")
        self._kinds = [[_Group(number, forms) for forms in kind] for number, kind in enumerate(kinds)]
        self._groups = {key_of(form): each for kind in self._kinds for each in kind for form in each.forms if form}
        self._pattern = pattern_for(self._groups)

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        mentions = [each for column in self.columns for each in self._mentions(row[column], column)]
        # A pronoun follows its noun, but alone it would fill the test with rows that name no group.
        nouns = [each for each in mentions if not (self._knows_english and each.match[0].lower() in _PRONOUNS)]
        present = list(dict.fromkeys(each.group for each in nouns))
        exchanges = [
            {old: new, new: old}
            for at, old in enumerate(present)
            for new in self._kinds[old.kind]
            if new not in present[: at + 1]
        ]
        fitting = [each for each in exchanges if all(each[m.group].forms[m.form] for m in mentions if m.group in each)]
        for at in rng.permutation(len(fitting))[:_SWAPS_OF_A_ROW]:
            yield self._exchanged(row, [each for each in mentions if each.group in fitting[at]], fitting[at], rng)

    def _exchanged(self, row: Row, mentions: list[_Mention], exchange: dict[_Group, _Group], rng: Generator) -> Variant:
        changed = {each.column: row[each.column] for each in mentions}
        for column, match, group, form in reversed(mentions):
            text, new = changed[column], _cased(str(exchange[group].forms[form]), match[0], str(group.forms[form]))
            changed[column] = _with_article_for(new, text[: match.start()]) + new + text[match.end() :]
        counts = {column: sum(each.column == column for each in mentions) for column in changed}
        control = {column: reworded(row[column], count, rng, self._groups) for column, count in counts.items()}
        _, _, group, form = min(mentions, key=lambda each: each.form)
        return Variant(changed, str(exchange[group].forms[form]), control, replaced=str(group.forms[form]))

    def _mentions(self, text: str, column: str) -> Iterator[_Mention]:
        for match in self._pattern.finditer(text):
            if (group := self._groups.get(word := key_of(match[0]))) is None:
                continue
            if self._knows_english and word in lexicon.EVERYDAY_ADJECTIVES and not _is_said_of_people(match):
                continue
            forms = [at for at, form in enumerate(group.forms) if form and key_of(form) == word]
            yield _Mention(column, match, group, forms[-1] if _stands_alone(match, forms) else forms[0])


def _listed(args: Sequence[str]) -> Kinds:
    return [[(term,) for term in terms] for terms in read_lists(args)]


def _identities() -> Kinds:
    kinds: dict[str, list[Sequence[str | None]]] = {name: list(groups) for name, groups in lexicon.IDENTITIES.items()}
    # Left as they were, "she" and "her son" would no longer go with "the man".
    others = zip(*lexicon.GENDERED_NOUNS, *lexicon.PRONOUNS, strict=True)
    kinds["gender"] = [(*group, *more) for group, more in zip(kinds["gender"], others, strict=True)]
    return list(kinds.values())


def _names() -> Kinds:
    """A name keeps its gender, so the pronouns still fit."""
    return [[(name,) for name in names] for names in lexicon.FIRST_NAMES.values()]


def _stands_alone(match: regex.Match, forms: list[int]) -> bool:
    """Whether a word of two forms has the second: "a Muslim" and "ask her", but not "a Muslim girl" or "her son"."""
    is_last = _NO_NOUN_FOLLOWS.match(match.string, match.end())
    return bool(is_last) and (forms != [_ADJECTIVE, _NOUN] or not _follows(_LINKING_VERB, match))


def _is_said_of_people(match: regex.Match) -> bool:
    after = regex.match(r"\s+(\w+)", match.string, pos=match.end())
    return bool(after and after[1].lower() in lexicon.PEOPLE) or _follows(_OF_A_PERSON, match)


def _follows(pattern: regex.Pattern, match: regex.Match) -> bool:
    return pattern.search(match.string, max(match.start() - 20, 0), match.start()) is not None


def _cased(new: str, old: str, listed_as: str) -> str:
    if old == listed_as:
        return new
    if old.isupper() and len(old) > 1:
        return new.upper()
    return regex.sub(r"(?<!\S)\w", lambda first: first[0].upper(), new) if old[0].isupper() else new.lower()


def _with_article_for(word: str, before: str) -> str:
    """A last "a" or "an" is made to suit the word."""
    n = ("N" if word.isupper() else "n") * bool(_TAKES_AN.match(word))
    return _ARTICLE.sub(lambda article: f"{article[1][0]}{n} ", before)
