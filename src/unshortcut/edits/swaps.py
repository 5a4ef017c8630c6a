"""`swap` and `mention`: another term of the same kind, alike in every input of the row; or a term where none was."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import pandas as pd
import regex
from numpy.random import Generator

from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import check_choice
from unshortcut.core.spec import Shortcut
from unshortcut.data import lexicon
from unshortcut.edits.base import Edit, Row, Variant, key_of, pattern_for, pick, read_lists
from unshortcut.edits.protected import MASK, Change, joined, masked, spliced
from unshortcut.edits.words import reworded

Kinds: TypeAlias = list[list[Sequence[str | None]]]
"""For each kind of term, the forms of each of its groups."""

_SWAPS_OF_A_ROW = 3
_ROWS_REMEMBERED = 2048
_ADJECTIVE, _NOUN, _FORMS = 0, 1, 3
_PLAIN_ADJECTIVES = ("tall", "busy", "away", "upstairs", "awake", "outside")
_PLAIN_PLURALS = ("cyclists", "gardeners", "tenants", "commuters", "readers", "walkers")
_PRONOUNS = {word for pair in lexicon.PRONOUNS for word in pair}
_ARTICLE = regex.compile(r"(?<=\b(an?) )", regex.I)
_SENTENCE_START = regex.compile(r"(?<=^|[.!?] |\n)")
_TAKES_AN = regex.compile(r"(?!eu|uk|uni|use|one)[aeiou]|lgbt", regex.I)
_NO_NOUN_FOLLOWS = regex.compile(
    r"(?! [\"“\u2018'$£€]\w)\s*+($|[^\w\s])|\s++(and|or|but|if|when|because|so|who|that|this|is|was|has|will|can"
    r"|a|an|the|to|in|into|on|at|of|for|from|with|without|about|by|as|up|down|out|off|over|too|again"
    r"|(every|some|any|no)(thing|one|body|where)|some|any|no|all|both|these|those|another|enough"
    r"|what|whatever|why|how|where|whether|which|while|until|since|after|before|than|though|although|unless"
    r"|i|you|he|she|it|we|they|my|your|his|her|its|our|their|not|are|were|had|have|would|could|should|did|does"
    r"|through|around|across|against|along|behind|onto|towards?|under|away|alone|here|there|now|then|once|twice"
    r"|today|tonight|tomorrow|yesterday|anymore|anyway|either|instead|yet)\b(?!-)",
    regex.I,
)
# After these, "her" may be an object although a word follows: "gave her flowers", "let her go", "found her rude".
_TAKES_TWO_OBJECTS = regex.compile(
    r"\b((ask|call|show|offer|hand|help|watch|wish|want|consider|grant|appoint|elect)(s|es|ed|ing)?|(giv|mak|leav|ow|driv)(e|es|ing)"
    r"|(tell|send|bring|buy|teach|pay|hear|see|find|keep|cost|feed|sell|lend)(s|es|ing)?|(let|get)(s|ting)?"
    r"|gave|given|made|left|owed|drove|told|sent|brought|bought|taught|paid|heard|saw|seen|found|kept|fed|sold|lent"
    r"|got|shown) $",
    regex.I,
)
# "Loved her dearly" or "her lovely dog"; "took her home" or "sold her home".
_EITHER_PRONOUN = regex.compile(
    r"(?<!\b(in|on|at|of|to|for|from|with) her)"
    r" (\w{2,}ly|back|home|more|most|very|much|well|right|every|one|first|last|next|being|like|just)\b",
    regex.I,
)
_HIS_OR = regex.compile(r"\bhis( or | and |/)$", regex.I)
_LINKING_VERB = regex.compile(r"\b(am|is|are|was|were|be|being|[’']m|[’']re)( not)? $", regex.I)
_OF_A_PERSON = regex.compile(
    r"\b((i|you|he|she|we|they)( am| is| are| was| were|[’'](m|re|s))( not)?|being) $", regex.I
)


class _Group(NamedTuple):
    """Groups of one kind have their `forms` in the same order, so that each form can stand in for its like."""

    kind: int
    forms: Sequence[str | None]


class _Occurrence(NamedTuple):
    column: str
    match: regex.Match
    group: _Group
    form: int
    # It is part of a name, of code or of an address, or its form cannot be told.
    must_stay: bool


class Swap(Edit):
    usage = "swap:identity, swap:names, swap:A,B or swap:@FILE"
    argument_counts = range(1, 10**6)
    does = "replaces a term by another of its kind"
    is_alike_in_all_inputs = True

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        shipped = {"identity": _identities, "names": _names}.get(",".join(spec.args).lower())
        self.is_harmless, self._knows_english = shipped is not None, shipped is _identities
        self.stand_in = "mention:names" if shipped is _names else None
        kinds = shipped() if shipped else _listed(spec.args)
        if alone := [kind[0][0] for kind in kinds if len(kind) < 2]:
            raise InputError(f"`{spec}` has nothing to put in place of {listed(alone)}. Write it as {self.usage}.")
        self._kinds = [[_Group(number, forms) for forms in kind] for number, kind in enumerate(kinds)]
        self._groups = {key_of(form): each for kind in self._kinds for each in kind for form in each.forms if form}
        self._pattern = pattern_for(self._groups)
        # Of a gender's words, those after the first three are nouns and pronouns that only follow a swap.
        self.terms = list(
            dict.fromkeys(form for group in self._groups.values() for form in group.forms[:_FORMS] if form)
        )
        self._mentions_in = lru_cache(_ROWS_REMEMBERED)(lambda text, column: list(self._mentions(text, column)))

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        mentions = [each for column in self.columns for each in self._mentions_in(row[column], column)]
        # A pronoun follows its noun, but alone it would fill the test with rows that name no group.
        nouns = [each for each in mentions if not (self._knows_english and each.match[0].lower() in _PRONOUNS)]
        present = list(dict.fromkeys(each.group for each in nouns))
        # With only some of a group's mentions swapped, the row would no longer be about the same people.
        staying = {each.group for each in mentions if each.must_stay}
        exchanges = [
            {old: new, new: old}
            for at, old in enumerate(present)
            for new in self._kinds[old.kind]
            if new not in present[: at + 1] and not staying & {old, new}
        ]
        fitting = [each for each in exchanges if all(each[m.group].forms[m.form] for m in mentions if m.group in each)]
        for at in rng.permutation(len(fitting))[:_SWAPS_OF_A_ROW]:
            yield self._exchanged(row, [each for each in mentions if each.group in fitting[at]], fitting[at], rng)

    def with_term(self, row: Row, term: str, rng: Generator) -> Variant | None:
        """A group of another kind may make way for it too, where the row speaks only of people."""
        new = self._groups[key_of(term)]
        mentions = [each for column in self.columns for each in self._mentions_in(row[column], column)]
        if any(each.group == new for each in mentions):
            return None
        for old in dict.fromkeys(each.group for each in mentions):
            own = [each for each in mentions if each.group == old]
            forms = [new.forms[each.form] if each.form < len(new.forms) else None for each in own]
            is_alike = old.kind == new.kind or (self._knows_english and self._can_cross(own, new))
            if is_alike and term in forms and all(forms) and not any(each.must_stay for each in own):
                swapped = self._exchanged(row, own, {old: new}, rng)
                return swapped._replace(value=term, replaced=str(old.forms[own[forms.index(term)].form]))
        return None

    def _can_cross(self, mentions: list[_Occurrence], new: _Group) -> bool:
        """Pronouns may refer to the group, and a new gender could clash with them."""
        is_gender = len(new.forms) > _FORMS
        return not is_gender and all(each.form != _ADJECTIVE or _is_said_of_people(each.match) for each in mentions)

    def _exchanged(
        self, row: Row, mentions: list[_Occurrence], exchange: dict[_Group, _Group], rng: Generator
    ) -> Variant:
        changed, control = {}, {}
        for column in dict.fromkeys(each.column for each in mentions):
            here = [each for each in mentions if each.column == column]
            changed[column] = spliced(row[column], _changes(here, exchange))
            control[column] = reworded(row[column], len(here), rng, self._groups)
        first = min(mentions, key=lambda each: each.form)
        group, form = first.group, first.form
        return Variant(changed, str(exchange[group].forms[form]), control, replaced=str(group.forms[form]))

    def _mentions(self, text: str, column: str) -> Iterator[_Occurrence]:
        # The user's own terms are swapped wherever they stand.
        free = masked(text, self._pattern) if self.is_harmless else text
        for match in self._pattern.finditer(text):
            word = key_of(match[0])
            group = self._groups.get(word)
            if group is None:
                continue
            if self._knows_english and word in lexicon.EVERYDAY_ADJECTIVES and not _is_said_of_people(match):
                continue
            forms = [at for at, form in enumerate(group.forms) if form and key_of(form) == word]
            form = forms[-1] if _stands_alone(match, forms) else forms[0]
            is_unclear = self._knows_english and _is_unclear_pronoun(match)
            yield _Occurrence(column, match, group, form, must_stay=is_unclear or free[match.start()] == MASK)


class Mention(Edit):
    """Swaps cannot show a model that reacts to every group alike. Of several texts, this adds to the longest."""

    usage = "mention or mention:names"
    argument_counts = range(2)
    does = "adds a harmless sentence about a group of people"
    is_harmless = True

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        groups = [group for kind in lexicon.IDENTITIES.values() for group in kind]
        self._plurals = {group.plural for group in groups}
        self.terms = [form for group in groups for form in (group.adjective, group.plural) if form]
        if spec.args:
            check_choice("kind of mention", spec.args[0], ["names"])
            self.does = "adds a harmless sentence with a first name"
            self.terms = [name for names in lexicon.FIRST_NAMES.values() for name in names]

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        yield self.with_term(row, pick(self.terms, rng), rng)

    def with_term(self, row: Row, term: str, rng: Generator) -> Variant:
        column = max(self.columns, key=lambda name: len(row[name]))
        is_plural = term in self._plurals
        sentence = "Some of my neighbours are {}." if is_plural else "My neighbour is {}."
        plain = pick(_PLAIN_PLURALS if is_plural else _PLAIN_ADJECTIVES, rng)
        # At the start, since a model may not read to the end.
        edited, control = (joined(sentence.format(word), row[column]) for word in (lexicon.spelled(term), plain))
        return Variant({column: edited}, term, {column: control})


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


def _is_unclear_pronoun(match: regex.Match) -> bool:
    """Whether only the meaning tells if "her" is "him" or "his"."""
    if match[0].lower() != "her" or _precedes_people(match):
        return False
    if _follows(_HIS_OR, match) or _EITHER_PRONOUN.match(match.string, match.end()):
        return True
    return _follows(_TAKES_TWO_OBJECTS, match) and not _NO_NOUN_FOLLOWS.match(match.string, match.end())


def _is_said_of_people(match: regex.Match) -> bool:
    return _precedes_people(match) or _follows(_OF_A_PERSON, match)


def _precedes_people(match: regex.Match) -> bool:
    after = regex.match(r"\s+(\w+)", match.string, pos=match.end())
    return bool(after and after[1].lower() in lexicon.PEOPLE)


def _follows(pattern: regex.Pattern, match: regex.Match) -> bool:
    return pattern.search(match.string, max(match.start() - 20, 0), match.start()) is not None


def _cased(new: str, old: str, listed_as: str) -> str:
    if old == listed_as:
        return new
    if old.isupper() and len(old) > 1:
        return new.upper()
    return regex.sub(r"(?<!\S)\w", lambda first: first[0].upper(), new) if old[0].isupper() else new.lower()


def _changes(mentions: list[_Occurrence], exchange: dict[_Group, _Group]) -> Iterator[Change]:
    """An "a" or "an" before a term is made to suit the new one."""
    done = 0
    for _, match, group, form, _ in mentions:
        new = str(exchange[group].forms[form])
        if (
            exchange[group].kind == group.kind
            or match[0].isupper()
            or _SENTENCE_START.match(match.string, match.start())
        ):
            new = _cased(new, match[0], str(group.forms[form]))
        elif not match.string.islower():
            new = lexicon.spelled(new)
        article = _ARTICLE.match(match.string, match.start())
        if article and article.start(1) >= done:
            n = "N" if new.isupper() else "n"
            yield article.start(1), article.end(1), article[1][0] + (n if _TAKES_AN.match(new) else "")
        yield match.start(), match.end(), new
        done = match.end()
