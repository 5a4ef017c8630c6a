r"""Parts of a text that its source added: a pattern with slots, tied to a place. They are found without the labels.

Each is a regular expression, such as `(?i)\bsources?\s?:.{0,150}\s*$`, that matches just what can be cut out.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex

_FEWEST_ROWS, _LEAST_SHARE = 20, 0.005
_MOST_ROWS, _MOST_VALUES = 20_000, 15
# Most kinds are in no row of a file, which this many suffice to show.
_ROWS_AT_FIRST_SIGHT = 4000
_HEAD, _TAIL = 120, 150
_NEARLY_ALL = 0.8
# What takes up more of its texts is their content.
_MOST_OF_A_TEXT = 0.75
_DASH = "[-–—]"


class Structure(NamedTuple):
    """`place` is where in a text it is added, if that is always the same."""

    about: str
    pattern: str
    place: str | None = None


_BLOCKS = (
    Structure(
        "a header of fields",
        r"\A\s*(?:From\s.*\n)?(?:[\w-]{2,30}:.*\n(?:[\x20\t]+\S.*\n)*){2,}",
        "start",
    ),
    Structure("a forwarded message", r"(?s)-{3,}\s?\p{Lu}\p{L}+\s\p{L}+(?:\s\p{L}+)?\s?-{3,}\s*\p{Lu}\p{L}+:.*", "end"),
    Structure("quoted replies", r"(?m)(?:^.{0,150}:\s*\n)?(?:^[\x20\t]*>.*\n?)+"),
    Structure("a signature", r"(?s)\n--\x20?\r?\n.{0,800}$", "end"),
)
_FORMS = (
    Structure(
        "a dateline",
        rf"^\s*\p{{Lu}}[\p{{Lu}}\x20.'/]{{2,40}}(?:,\s\p{{Lu}}[\p{{L}}\x20.]{{1,30}})?\s?(?:\s{_DASH}|--|[–—])\s*",
        "start",
    ),
    Structure("placeholders, such as @NAME1", r"@\p{Lu}{3,}\d+"),
    Structure("placeholders, such as [NAME]", r"[\[<{]{1,2}\p{Lu}[\p{Lu}_\x20]{1,30}\d*[\]>}]{1,2}"),
    Structure("placeholders, such as [**Name**]", r"\[\*\*[^\]]{0,80}\*\*\]|\{\{[^{}]{1,40}\}\}"),
    Structure("masked words, such as XXXX", r"\b(?:X{2,}/)*X{3,}\b|_{3,}"),
    Structure("references, such as [1]", r"\[\d{1,3}\]"),
)
_AGENCY = regex.compile(rf"^.{{0,80}}?\(([^()\n]{{2,30}})\)\s?(?:{_DASH}|:)")
_TAG = regex.compile(r"^\s*(\[[^\]\n]{1,30}\]|\([^)\n]{1,30}\)|【[^】\n]{1,30}】|\p{L}[\w()]{1,20}:(?=\s))")
_SUFFIX = regex.compile(rf"\s(?:{_DASH}|\|)\s([^-–—|\n]{{2,40}}?)\s*$")
_KEY = regex.compile(r"(?<![\p{L}/])(\p{Lu}\p{L}{2,15}(?: \p{L}{2,15})?) ?:(?!//)")
_LAST_LINE = regex.compile(r"(?<=[.!?\n]\W{0,3})(\p{Lu}\p{L}+ \p{L}+)\b(?=[^.!?\n]*\s*$)")
_HEADING = regex.compile(
    r"(?m)(?:^|(?<=[.!?]\s))[ \t]*(#{1,6} [^\n]{3,60}?(?=\s*$)|\*\*[^*\n]{3,60}\*\*:?|\p{Lu}[\p{L} /&-]{2,40}:(?=\s))"
)


def find_structures(texts: Sequence[str]) -> Iterator[Structure]:
    """The most definite kinds come first, and each is looked for in what the earlier ones leave."""
    if len(texts) > _ROWS_AT_FIRST_SIGHT:
        texts = [texts[at] for at in np.random.default_rng(0).permutation(len(texts))[:_MOST_ROWS]]
    least = max(_FEWEST_ROWS, _LEAST_SHARE * len(texts))
    for propose in (_blocks, _datelines, _other_forms, _credits, _tags, _suffixes, _headings):
        for structure in propose(texts, least):
            pattern, some = regex.compile(structure.pattern), texts[:_ROWS_AT_FIRST_SIGHT]
            if sum(bool(pattern.search(text)) for text in some) < least * len(some) / len(texts) / 4:
                continue
            rest = [pattern.sub(" ", text) for text in texts]
            kept = np.array([len(new) / len(old) for old, new in zip(texts, rest, strict=True) if new != old])
            if len(kept) >= least and np.median(kept) > 1 - _MOST_OF_A_TEXT:
                texts = rest
                yield structure


def _blocks(texts: Sequence[str], least: float) -> Iterator[Structure]:
    yield from _BLOCKS


def _other_forms(texts: Sequence[str], least: float) -> Iterator[Structure]:
    yield from _FORMS


def _datelines(texts: Sequence[str], least: float) -> Iterator[Structure]:
    """A place, and an agency in brackets."""
    if agencies := _common((_AGENCY.findall(text[:_HEAD]) for text in texts), least):
        yield Structure("a dateline", rf"^.{{0,80}}?\({_any_of(agencies)}\)\s?(?:{_DASH}+|:)\s*", "start")


def _credits(texts: Sequence[str], least: float) -> Iterator[Structure]:
    """Words that are nearly always close to the end, with a colon or opening a last line that is no sentence."""
    tails = [text[max(len(text) - _TAIL - 30, len(text) // 3) :] for text in texts]
    keys = [[key.casefold() for key in _KEY.findall(tail)] for tail in tails]
    seen = {key for own in keys for key in own}
    # The word before a key of one word may have a capital too, as in "Reuters Source:".
    singular = ([each.removesuffix("s") for key in own for each in (key, key.split()[-1])] for own in keys)
    starts = [
        rf"\b{_literal(key)}{'s?' if f'{key}s' in seen else ''}\s?:"
        for key in sorted(_common(singular, least, least), key=lambda key: " " not in key)
    ]
    # In a short text every word is close to the end.
    long = (tail for tail, text in zip(tails, texts, strict=True) if len(text) > 4 * _TAIL)
    openings = ([words.casefold() for words in _LAST_LINE.findall(tail)] for tail in long)
    starts += [rf"{_literal(words)}\b" for words in _common(openings, least, least)]
    for start in sorted(starts, key=lambda start: start.endswith(":")):
        anywhere, at_the_end = regex.compile(f"(?i){start}"), regex.compile(rf"(?i){start}.{{0,{_TAIL}}}\s*$")
        ends = [at_the_end.search(text) for text in texts if anywhere.search(text)]
        slots = [match[0].casefold() for match in ends if match]
        # With nothing to fill in, it is a footer, and is shown in its own words.
        if len(slots) >= _NEARLY_ALL * len(ends) and len(set(slots)) > 1:
            yield Structure("a credit at the end", at_the_end.pattern, "end")


def _tags(texts: Sequence[str], least: float) -> Iterator[Structure]:
    if tags := _common((_TAG.findall(text[:_HEAD]) for text in texts), least):
        yield Structure("a tag at the start", rf"^\s*{_any_of(tags)}\s*", "start")


def _suffixes(texts: Sequence[str], least: float) -> Iterator[Structure]:
    """As a site adds its name to a headline."""
    values = ([value for value in _SUFFIX.findall(text[-60:]) if not value.islower()] for text in texts)
    if suffixes := _common(values, least):
        yield Structure("a suffix", rf"\s(?:{_DASH}|\|)\s{_any_of(suffixes)}\s*$", "end")


def _headings(texts: Sequence[str], least: float) -> Iterator[Structure]:
    if headings := _common((_HEADING.findall(text) for text in texts if ":" in text or "\n" in text), least, least):
        yield Structure("the headings of a form", rf"(?<!\w){_any_of(headings)}")


def _common(by_row: Iterable[Iterable[str]], least: float, each: float = _FEWEST_ROWS / 4) -> list[str]:
    """The values that `each` of some rows have, if together they are in enough."""
    rows = Counter(value for values in by_row for value in dict.fromkeys(sorted(values)))
    common = {value: count for value, count in rows.most_common(_MOST_VALUES) if count >= each}
    return list(common) if sum(common.values()) >= least else []


def _any_of(values: Sequence[str]) -> str:
    return _literal(values[0]) if len(values) == 1 else f"(?:{'|'.join(map(_literal, values))})"


def _literal(text: str) -> str:
    return regex.escape(text, literal_spaces=True)
