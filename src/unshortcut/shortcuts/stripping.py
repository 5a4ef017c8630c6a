"""Taking a finding out of a text, or making all texts alike in it."""

import html
import unicodedata
from collections.abc import Callable
from functools import partial

import regex

from unshortcut.core.spec import Shortcut
from unshortcut.data.lexicon import identity_terms
from unshortcut.edits.base import pattern_for
from unshortcut.edits.spelling import without_markdown
from unshortcut.edits.words import compiled, without
from unshortcut.shortcuts.kinds.style import TRAITS
from unshortcut.shortcuts.kinds.word_lists import read_words

Stripper = Callable[[str], str]
_PLAIN_MARKS = str.maketrans("\u2018’“”–—", "''\"\"--")
_TAG = regex.compile(r"</?[a-zA-Z][^<>]{0,80}>")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}", "``": '"', "''": '"'}


def _replacing(pattern: str, new: str | Callable[[regex.Match], str] = "") -> Stripper:
    return partial(regex.compile(pattern).sub, new)


def _cutting(pattern: str) -> Stripper:
    return partial(without, regex.compile(pattern))


def _detokenised(text: str) -> str:
    text = regex.sub("|".join(_BRACKETS), lambda match: _BRACKETS[match[0]], text)
    return regex.sub(r"(?<=[(\[{]) | (?=[,.!?;:)\]}](?:\s|$)|n't\b|'(?:s|m|d|re|ve|ll)\b)", "", text)


def _one_space(text: str) -> str:
    return regex.sub(r"[^\S\n]+", " ", regex.sub(r"[\u200b\ufeff]", "", text)).strip()


# These make all texts alike in a style, and keep their words.
NORMALISERS: dict[str, Stripper] = {
    **dict.fromkeys(["upper-case", "lower-case", "title-case", "shouting"], str.lower),
    "typography": lambda text: text.translate(_PLAIN_MARKS),
    "curly-quotes": lambda text: text.translate(_PLAIN_MARKS),
    "tokenised": _detokenised,
    "treebank": _detokenised,
    "pdf": lambda text: regex.sub(r"(?<=\p{Ll})-\n(?=\p{Ll})|[\f\xad]", "", unicodedata.normalize("NFKC", text)),
    "escapes": _replacing(r"(?:\\[nrt])+", " "),
    "spacing": _one_space,
    "line-breaks": lambda text: " ".join(text.split()),
    "markdown": without_markdown,
    "tags": lambda text: html.unescape(without(_TAG, text)),
    "hashtags": _replacing(r"(?<!\S)#(?=\p{L}\w)"),
    "quoted": _replacing(r"(?s)^\s*[\"“'](.*)[\"”']\s*$", r"\1"),
    **dict.fromkeys(["open-ending", "marked-ending", "exclamation"], _replacing(r"(?r)[\s.!?…。！？]+$")),  # noqa: RUF001
    "repeated-marks": _replacing(r"([!?])[!?]+", r"\1"),
    "ellipsis": _replacing(r"\.{3,}|…", "."),
    "no-punctuation": _cutting(r"\p{P}+"),
}
_CUT_IN_A_WAY_OF_THEIR_OWN = {"mentions": _cutting(r"(?<![\w/])(?:@\w+|/?[ur]/\w+)")}


def stripper_for(spec: Shortcut) -> Stripper | None:
    """None for what is no part of a text, as its length, or is all of it, as its language."""
    match spec.kind:
        case "pattern":
            return partial(without, compiled(spec))
        case "words":
            return partial(without, pattern_for(read_words(spec.args)))
        case "identity":
            return partial(without, pattern_for(identity_terms()))
        case "format":
            return without_markdown
        case "style" if spec.args and spec.args[0] in TRAITS:
            trait, own = TRAITS[spec.args[0]], (NORMALISERS | _CUT_IN_A_WAY_OF_THEIR_OWN).get(spec.args[0])
            return own or (partial(without, trait.regex) if trait.is_a_piece and trait.regex else None)
    return None
