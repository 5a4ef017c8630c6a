"""`style:NAME`: how a text is written rather than what it says. Links, markup, letter case, punctuation, script."""

import re
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from regex import Pattern
from regex import compile as compile_regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from unshortcut.core.flags import check_choice
from unshortcut.core.threads import side_by_side
from unshortcut.shortcuts.kinds.word_lists import OnMatches
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.tokens import Words, column_words

_LONG_ENOUGH_FOR_A_LANGUAGE = 6
# About half of the words of an English text are function words. Other languages share a few, such as "a" and "no".
_FEW_FUNCTION_WORDS, _FUNCTION_WORDS_OF_ENGLISH = 0.1, 0.15


class Trait(NamedTuple):
    """`pattern` is in RE2's syntax. One that `is_expressive` is also a way to say something, as an emoji is."""

    sees: str
    pattern: str | None
    is_a_piece: bool = False
    is_expressive: bool = False

    @property
    def regex(self) -> Pattern | None:
        """The same in Python's syntax."""
        if self.pattern is None:
            return None
        return compile_regex(re.sub(r"\\x\{(\w+)\}", lambda code: chr(int(code[1], 16)), self.pattern))


def _script(name: str, *scripts: str) -> Trait:
    return Trait(f"{name} script", "[" + "".join(rf"\p{{{each}}}" for each in scripts or [name]) + "]+")


# Runs store these names, so a changed pattern needs a new name.
TRAITS = {
    "links": Trait("a web address", r"(?i)(https?://|\bwww\.)\S+|\b[\w-]+\.(com|org|net|io|ly)\b\S*", is_a_piece=True),
    "emails": Trait("an e-mail address", r"[\w.+-]+@[\w-]+\.[\w.]+", is_a_piece=True),
    "mentions": Trait("a mention, such as @name", r"(^|[^\w/])(@\w+|/?[ur]/\w+)", is_a_piece=True),
    "hashtags": Trait("a hashtag", r"(^|\s)#\pL\w+", is_a_piece=True),
    "tags": Trait("a tag, as in HTML", r"</?[a-zA-Z][^<>]{0,80}>|&(#\d+|[a-z]{2,6});", is_a_piece=True),
    "markdown": Trait("Markdown", r"\*\*[^*\s][^*]*\*\*|__[^_]+__|`[^`]+`|\]\(\S+\)|(?m:^(#+|[-*>]|\d\.) \S+)"),
    "brackets": Trait("square or curly brackets", r"\[[^\]]{1,40}\]|\{[^}]{1,40}\}", is_a_piece=True),
    "codes": Trait(
        "a code, such as AB-123", r"(^|\s)[^\s/@]*(\d{5}|#\d{3}|[A-Z]-?\d{3})[^\s/@]*(\s|$)", is_a_piece=True
    ),
    "dates": Trait("a date or a time, in digits", r"\b(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d)\b", is_a_piece=True),
    "emoji": Trait("an emoji", r"[\x{1F300}-\x{1FAFF}\x{2600}-\x{27BF}\x{2B50}]", is_expressive=True, is_a_piece=True),
    "upper-case": Trait("a text all in capitals", r"^\P{Ll}*\p{Lu}\P{Ll}*\p{Lu}\P{Ll}*$"),
    "lower-case": Trait("a text without capitals", r"^\P{Lu}*\p{Ll}\P{Lu}*$"),
    "title-case": Trait("a capital on every word", r"^\s*([^\s\p{Ll}]\S*\s+){2,}[^\s\p{Ll}]\S*\p{Ll}\S*\s*$"),
    "shouting": Trait("a word in capitals", r"(^|\s)\p{Lu}{4,}([\s.,!?]|$)", is_expressive=True),
    "exclamation": Trait("an exclamation mark at the end", r"[!\x{FF01}]\s*$", is_expressive=True, is_a_piece=True),
    "repeated-marks": Trait("!! or ??", r"[!?]{2,}", is_expressive=True, is_a_piece=True),
    "ellipsis": Trait("an ellipsis", r"\.{3,}|…", is_expressive=True, is_a_piece=True),
    "marked-ending": Trait("several marks at the end", r"([!?.]{2}|…)\s*$", is_expressive=True, is_a_piece=True),
    "open-ending": Trait("no mark at the end", r"[\pL\pN]\s*$"),
    "no-punctuation": Trait("a text without punctuation", r"^\PP+$"),
    "quoted": Trait("a text between quotes", r"(?s)^\s*[\"“'].*[\"”']\s*$"),
    "curly-quotes": Trait("curly quotes", r"[\x{2018}’“”]"),
    "typography": Trait("curly quotes or long dashes", r"[\x{2018}’“”–—]"),
    "treebank": Trait("traces of a tokeniser, such as -LRB- or n't", r"-[LR][RSC]B-|\pL (n't|'(s|re|ve|ll))\b|`` "),
    "tokenised": Trait("a space before punctuation", r"\pL [,.!?;](\s|$)"),
    "pdf": Trait(
        "traces of a PDF: ligatures, or words broken at a line's end", r"[\x{FB00}-\x{FB04}\f\x{AD}]|\p{Ll}-\n\p{Ll}"
    ),
    "mojibake": Trait("letters in a wrong encoding", r"Ã[\x{80}-\x{BF}]|â€|\x{FFFD}", is_a_piece=True),
    "escapes": Trait("line breaks spelled as \\n", r"\\[nrt]"),
    "spacing": Trait("odd or doubled spaces", r"  |\t|^ | $|[\x{A0}\x{200B}\x{FEFF}]"),
    "line-breaks": Trait("a line break", r"[\r\n]"),
    "accents": Trait("letters with accents", r"\S*[À-ÖØ-öø-ɏ]\S*"),
    "not-english": Trait("another language, or bare keywords", None),
    "cjk": _script("Chinese, Japanese or Korean", "Han", "Hiragana", "Katakana", "Hangul"),
    **{name.lower(): _script(name) for name in ("Arabic", "Cyrillic", "Devanagari", "Greek", "Hebrew", "Thai")},
}
_FORMATTING = (
    Trait("a list with bullets", r"(?m)^\s*[-*•] +\S"),
    Trait("a numbered list", r"(?m)^\s*\d+[.)] +\S"),
    Trait("bold type", r"\*\*[^*\s][^*]*\*\*|__[^_]+__"),
    Trait("a heading", r"(?m)^#{1,6} +\S"),
    Trait("a block of code", r"```"),
    Trait("a table", r"(?m)^\|.*\|\s*$"),
    Trait("several paragraphs", r"\S\s*\n\s*\n\s*\S"),
    TRAITS["emoji"],
)


class Style(OnMatches):
    usage = "style:NAME"
    argument_counts: ClassVar[range] = range(1, 2)

    @property
    def trait(self) -> Trait:
        return TRAITS[self.spec.args[0]]

    def prepare(self, data: Examples) -> None:
        check_choice("style", self.spec.args[0], list(TRAITS))

    def pattern(self, cue: str | None = None) -> Pattern | None:
        return self.trait.regex

    def matches(self, data: Examples) -> dict[str, np.ndarray]:
        found = (rows_with_traits(data, column, [self.trait])[0] for column in self.columns)
        return {self.trait.sees: np.any(list(found), axis=0)}


class Formatting(OnMatches):
    """`format`: the layout of a chatbot's answer."""

    def matches(self, data: Examples) -> dict[str, np.ndarray]:
        found = np.any([rows_with_traits(data, column, _FORMATTING) for column in self.columns], axis=0)
        return {trait.sees: has for trait, has in zip(_FORMATTING, found, strict=True)}


def sample_of(trait: Trait, data: Examples, columns: Sequence[str]) -> str | None:
    """The first piece of text that has the trait, if it is a piece that means the same anywhere."""
    for column in columns if trait.is_a_piece else ():
        # For Arrow, only named groups may capture.
        pattern = re.sub(r"(?<!\\)\((?!\?)", "(?:", str(trait.pattern))
        found = pc.extract_regex(_texts(data, column), f"(?P<text>{pattern})").drop_null()
        if len(found):
            return found[0]["text"].as_py().strip()
    return None


def rows_with_traits(data: Examples, column: str, traits: Sequence[Trait]) -> list[np.ndarray]:
    texts = _texts(data, column)

    def has(trait: Trait) -> np.ndarray:
        if trait.pattern is None:
            return _is_not_english(data, column)
        return np.asarray(pc.match_substring_regex(texts, trait.pattern))

    return list(side_by_side(has, traits))


def _texts(data: Examples, column: str) -> pa.Array:
    return pa.array(data.frame[column].tolist(), pa.large_string())


def is_mostly_english(data: Examples, column: str) -> bool:
    """By its function words. Headlines have fewer than prose, and other languages fewer still."""
    words = column_words(data, column).without_punctuation()
    return bool(len(words.numbers)) and _are_function_words(words)[words.numbers].mean() > _FUNCTION_WORDS_OF_ENGLISH


def _are_function_words(words: Words) -> np.ndarray:
    return np.array([word.partition("'")[0] in ENGLISH_STOP_WORDS for word in words.vocabulary], dtype=bool)


def _is_not_english(data: Examples, column: str) -> np.ndarray:
    words = column_words(data, column).without_punctuation()
    in_row = words.count(_are_function_words(words)[words.numbers])
    return (words.lengths >= _LONG_ENOUGH_FOR_A_LANGUAGE) & (in_row < _FEW_FUNCTION_WORDS * words.lengths)
