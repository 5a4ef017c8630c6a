"""What a harmless edit must leave as it is: code, addresses and proper names.

An edit looks for its places in `masked(text)`, and makes its changes to the text itself with `spliced`.
"""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import regex

from unshortcut.data import lexicon

MASK = "\ufffc"
Change: TypeAlias = tuple[int, int, str]
"""A start, an end, and what takes the place of the text between them."""

# Each pattern starts only at the edge of a token and gives nothing back, so a long text takes linear time.
_BLOCK = regex.compile(
    r"""
    (?P<fence> `{3,}+ | ^~{3,}+ ) (?s:.*?) (?: (?P=fence) | \Z )
    | (?<=\n\n) (?: (?:[ ]{4}|\t) [ \t]*+ (?![-*+][ ]|\d+\.[ ]) \S.*+ (?:\n(?=[ ]{4}|\t))? )++
    """,
    regex.M | regex.X,
)
_CODE_OR_ADDRESS = regex.compile(
    r"""
    (?<![\w`]) (?P<ticks>``?+) (?:(?!(?P=ticks)).)++ (?P=ticks)
    | </?[a-zA-Z][^<>\n]*+>                                              # a tag
    | (?<![a-zA-Z]) (?:[a-zA-Z]++://|www\.) [^\s<>"]* [\w/=\#]           # a URL
    | (?<![\w.+-]) [\w.+-]*+ @ \w++ (?:[.-]\w++)*+                       # an e-mail address, or @someone
    | (?<![\w.-]) [\w-]++ (?:\.[a-z][\w-]++)++ (?:/[^\s<>"]*[\w/=\#])?   # example.org/page, notes.txt
    | \b (?=\w+?_\w|\p{Ll}++\p{Lu}) \w++                                 # snake_case, camelCase
    """,
    regex.X,
)
_SHORTENED = r"(?:(?:Mrs?|Ms|Dr|St|[A-HJ-Z])\.(?= ?\p{Lu})|[B-HJ-Z](?= \p{Lu}\p{Ll}))"
_CAPITALISED = r"(?:\p{Lu}['’])?\p{Lu}\p{Ll}[\p{Lu}\p{Ll}\p{M}]*+"
# More capitals than these, or several such words in a row, are shouting.
_ACRONYM = r"(?<!\p{Lu}{2} )\p{Lu}{2,4}+(?!\w| \p{Lu}{2})"
_NAME_WORD = rf"(?:{_SHORTENED}|{_CAPITALISED}|{_ACRONYM})"
_NAME = regex.compile(rf"\b{_NAME_WORD}(?:(?: of the | of |[ -]|(?<=\.)){_NAME_WORD})*+")
_SENTENCE_START = regex.compile(r"(?<=(?:^|[.!?:\n]|[ (][\"“\u2018'])[^\w,;]{0,8})")
_FIRST_WORD = regex.compile(r"\p{Lu}\p{Ll}++(?: of the | of | |$)")
_FIRST_NAMES = frozenset(name for names in lexicon.FIRST_NAMES.values() for name in names)
_LOWER_CASE_WORD = regex.compile(r"(?<![\w'’-])(?!(?:an?|the|and|but|or|of|to|in|on|at|by|as|for|from|with)\b)\p{Ll}")
_FEWEST_WORDS_OF_A_HEADLINE = 5


def masked(text: str, terms: regex.Pattern | None = None) -> str:
    """The text at its own length, with `MASK` for each character that is protected.

    A name that consists of `terms` alone is not: "German" may be swapped, but not in "German Ocean".
    """
    for pattern in (_BLOCK, _CODE_OR_ADDRESS):
        text = pattern.sub(lambda match: MASK * len(match[0]), text)
    return spliced(text, ((start, end, MASK * (end - start)) for start, end in _names(text, terms)))


def spliced(text: str, changes: Iterable[Change]) -> str:
    """The changes may come in any order, and must not overlap."""
    parts, done = [], 0
    for start, end, new in sorted(changes):
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])


def has_code_block(text: str) -> bool:
    return _BLOCK.search(text) is not None


def joined(*texts: str) -> str:
    """One after another. A block of code needs its lines to itself."""
    separator = "\n\n" if any(map(has_code_block, texts)) else " "
    return separator.join(filter(None, texts))


def _names(text: str, terms: regex.Pattern | None) -> Iterator[tuple[int, int]]:
    """Names are told by their capitals, which say nothing in a sentence's first word."""
    # In a headline any word may be a name. A swap there could make another name, but a spelling could not.
    if terms is None and _is_headline(text):
        return
    runs = list(_NAME.finditer(text))
    telling = list(map(_without_first_word_of_sentence, runs))
    known = _FIRST_NAMES.union(*map(str.split, telling))
    for run, words in zip(runs, telling, strict=True):
        if not words and run[0] not in known:
            continue
        if terms is None or terms.sub("", words or run[0]).strip(" -"):
            yield run.span()


def _is_headline(text: str) -> bool:
    return not _LOWER_CASE_WORD.search(text) and len(text.split()) >= _FEWEST_WORDS_OF_A_HEADLINE


def _without_first_word_of_sentence(run: regex.Match) -> str:
    first = _FIRST_WORD.match(run[0])
    return run[0][first.end() :] if first and _SENTENCE_START.match(run.string, run.start()) else run[0]
