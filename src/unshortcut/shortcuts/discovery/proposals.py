"""The shortcuts that the audit thinks of by itself, for text: lists of clues, and ways of writing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from scipy import sparse

from unshortcut.core.console import note
from unshortcut.core.errors import code, listed
from unshortcut.core.flags import flag
from unshortcut.core.results.audit import Role
from unshortcut.core.results.models import SMALLEST_GROUP
from unshortcut.core.spec import Shortcut
from unshortcut.shortcuts.cues import MOSTLY_THE_SAME_ROWS, g_statistic, is_faint, links
from unshortcut.shortcuts.discovery import other_data
from unshortcut.shortcuts.discovery.clues import Clue
from unshortcut.shortcuts.discovery.signs import Sign
from unshortcut.shortcuts.discovery.structure import find_structures
from unshortcut.shortcuts.kinds.style import TRAITS, is_mostly_english, rows_with_traits, sample_of
from unshortcut.shortcuts.kinds.word_lists import rows_with_words
from unshortcut.shortcuts.phrases import BEYOND_CHANCE
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.questions import telling_inputs

_LEAST_SHARE_OF_ROWS = 0.005
_MOST_WORDS = 20
_MOST_STYLES = 4
# In another language these are the letters and words themselves.
_OF_ENGLISH = ("not-english", "accents")
# A style in more rows than this is too common to account for anything else in them.
_A_MINORITY = 0.4
_MOST_CLUES_TESTED = 60
# People use "!" and emoji to mean something. That is the task, unless it halves the share of the other classes.
_EXCEPTIONS_OF_TONE = 0.5


@dataclass(frozen=True)
class Proposal:
    spec: Shortcut
    about: str
    why: str
    role: Role = "suspect"
    sign: Sign | None = None
    edits: tuple[str, ...] = ()


IDENTITY = Proposal(
    Shortcut("identity"),
    "words for groups of people",
    "Which group a text names may be its meaning. If it should not decide the label, name this shortcut.",
    role="unsure",
)


def structures(data: Examples, column: str) -> Iterator[Proposal]:
    for each in find_structures(data.frame[column].tolist()):
        spec, pattern = Shortcut("pattern", each.pattern, **_within(column, data)), regex.compile(each.pattern)
        sample = next(match[0].strip() for text in data.frame[column] if (match := pattern.search(text)) and match[0])
        edits = [Shortcut("strip", each.pattern, **_within(column, data))]
        if each.place and "\n" not in sample:
            edits.insert(0, Shortcut("insert", sample, at=each.place, **_within(column, data)))
        why = f"It is how the text was laid out, and not what it says. The first is {code(sample)}."
        yield Proposal(spec, each.about, why, edits=tuple(map(str, edits)))


def word_list(clues: Sequence[Clue], data: Examples, column: str) -> Shortcut | None:
    """The strongest of them as a spec, unless they are in too few rows to matter."""
    # No spec can end a word with a backslash.
    kept = [clue for clue in clues if not clue.text.endswith("\\")][:_MOST_WORDS]
    if not (kept and _are_enough(len(np.unique(np.concatenate([clue.rows for clue in kept]))), data)):
        return None
    words = (f"\\{clue.text}" if clue.text.startswith("@") else clue.text for clue in kept)
    return Shortcut("words", *words, **_within(column, data))


def incidental(clues: Sequence[Clue], data: Examples, column: str) -> Iterator[Proposal]:
    """Each thing once: a passage accounts for the link in it, and a style for the marks and odd words that make it."""
    if all(clue.sign is Sign.STRAY for clue in clues) and _mask((clue.rows for clue in clues), data).mean() > 1 / 2:
        # Nothing else in the text tells the label, and their place says nothing, so these are the task.
        clues = []
    passages = [
        clue
        for clue in clues
        if clue.sign not in (None, Sign.NAME, Sign.PHRASE, Sign.STRAY) and any(map(str.isalnum, clue.text))
    ]
    styles = _styles(data, column, _mask((clue.rows for clue in passages), data))
    styled = _mask((has for has in styles.values() if has.mean() < _A_MINORITY), data)
    kept = [clue for clue in clues if clue in passages or styled[clue.rows].mean() < MOSTLY_THE_SAME_ROWS]
    for sign in Sign:
        if spec := word_list([clue for clue in kept if clue.sign is sign], data, column):
            yield Proposal(spec, *sign.value, role="suspect" if sign.is_evidence else "unsure", sign=sign)
    for name in styles:
        spec, sample = Shortcut("style", name, **_within(column, data)), sample_of(TRAITS[name], data, [column])
        example = f" The first is {code(sample)}." if sample else ""
        if name == "shouting":
            yield Proposal(spec, TRAITS[name].sees, "It may be a way of writing, or the name of something.", "unsure")
        else:
            yield Proposal(spec, TRAITS[name].sees, f"It is how the text is written, and not what it says.{example}")


def that_break(
    clues: Sequence[Clue], data: Examples, column: str, tests: Mapping[str, Examples], parts: Mapping[str, np.ndarray]
) -> Iterator[Proposal]:
    """Ordinary words whose link to the label fails in a test file, or in one of the `parts` of the data."""
    ordinary = [clue for clue in clues if not (clue.sign and clue.sign.is_evidence)][:_MOST_CLUES_TESTED]
    there = {name: rows_with_words(test, [clue.text for clue in ordinary], [column]) for name, test in tests.items()}
    broken: dict[Clue, list[str]] = {}
    for clue in ordinary if tests or parts else ():
        has, in_class = _mask([clue.rows], data), data.target.labels == clue.label
        places = [name for name, part in parts.items() if other_data.breaks_within(part, has, in_class)]
        for name, test in tests.items():
            if other_data.in_test(has, clue.label, data, there[name][clue.text], test).standing == "breaks":
                places.append(name)
        if places:
            broken[clue] = places
    if spec := word_list(list(broken), data, column):
        where = listed(dict.fromkeys(place for places in broken.values() for place in places), 3)
        yield Proposal(spec, "cues that break elsewhere", f"Their link to the label breaks in {where}.")


def _styles(data: Examples, column: str, explained: np.ndarray) -> dict[str, np.ndarray]:
    """With their rows. Each says something outside the rows that are `explained`, and those of stronger styles."""
    matches, found = rows_with_traits(data, column, list(TRAITS.values())), {}
    for feature, label, _ in links(sparse.csr_array(np.column_stack(matches)), data):
        name, has, in_class = list(TRAITS)[feature], matches[feature], data.target.labels == label
        if name in _OF_ENGLISH and not is_mostly_english(data, column):
            continue
        is_tone = TRAITS[name].is_expressive and (~in_class[has]).mean() > _EXCEPTIONS_OF_TONE * (~in_class).mean()
        if not is_tone and _are_enough(has.sum(), data) and _is_a_cue(has[~explained], in_class[~explained]):
            found[name] = has
            explained = explained | (has & (has.mean() < _A_MINORITY))
    if weaker := list(found)[_MOST_STYLES:]:
        note(f"Weaker styles were not probed: {listed(weaker)}. Name them with {flag('--shortcut', 'style:NAME')}.")
    return dict(list(found.items())[:_MOST_STYLES])


def _is_a_cue(has: np.ndarray, in_class: np.ndarray) -> bool:
    if not has.any() or is_faint(in_class[has].mean(), in_class.mean()):
        return False
    return bool(g_statistic(in_class[has].sum(), has.sum(), in_class.sum(), len(has)) > BEYOND_CHANCE)


def _are_enough(rows: int, data: Examples) -> bool:
    return rows >= max(SMALLEST_GROUP, _LEAST_SHARE_OF_ROWS * len(data))


def _mask(rows: Iterable[np.ndarray], data: Examples) -> np.ndarray:
    mask = np.zeros(len(data), dtype=bool)
    for each in rows:
        mask[each] = True
    return mask


def _within(column: str, data: Examples) -> dict[str, str]:
    return {"column": column} if len(telling_inputs(data)) > 1 else {}
