"""`format`, `typos` and `case`: the same words, written in another way."""

from collections.abc import Callable, Iterator

import regex
from numpy.random import Generator

from unshortcut.edits.base import Edit, Row, Variant, pick
from unshortcut.edits.protected import MASK, has_code_block, masked, spliced
from unshortcut.edits.words import reworded

_MARKDOWN = regex.compile(
    r"^(?P<mark> *+(?:#{1,6}|[-*>]|\d++\.) +)|(?<!\w)(?P<mark>\*\*|__)(?=\S)(?:(?!\*\*|__).)++(?<=\S)(?P<mark>\*\*|__)",
    regex.M,
)
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+|\n+")
_FEW_WORDS = regex.compile(rf"(?<!\S)[^\s{MASK}]++(?: [^\s{MASK}]++){{0,2}}(?!\S)")
_UNPROTECTED = regex.compile(rf"[^{MASK}]+")
# With five letters or more, a word can still be read after two in its middle change places.
_LONG_WORD = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}]{5,}")
_WORDS_FOR_A_TYPO = 20


class Format(Edit):
    does = "adds Markdown, or strips it"
    is_harmless = True

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        texts = {column: row[column] for column in self.columns if row[column].strip()}
        style, changed = "stripped", {column: without_markdown(text) for column, text in texts.items()}
        if changed == texts:
            # A list or a heading would join a block of code to its marks.
            style = "bold" if any(map(has_code_block, texts.values())) else pick(list(_FORMATS), rng)
            changed = {column: _FORMATS[style](text) for column, text in texts.items()}
        control = {column: reworded(text, 1, rng) for column, text in texts.items() if changed[column] != text}
        yield Variant(changed, style, control)


class Typos(Edit):
    does = f"exchanges two letters in one word of every {_WORDS_FOR_A_TYPO}"
    is_harmless = may_harm = True

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        changed, control = {}, {}
        for column in self.columns:
            letters, words = list(row[column]), list(_LONG_WORD.finditer(masked(row[column])))
            chosen = rng.permutation(len(words))[: max(len(row[column].split()) // _WORDS_FOR_A_TYPO, 1)]
            for word in (words[at] for at in chosen):
                places = range(word.start() + 1, word.end() - 2)
                at = pick([at for at in places if letters[at] != letters[at + 1]] or places, rng)
                letters[at], letters[at + 1] = letters[at + 1], letters[at]
            changed[column], control[column] = "".join(letters), reworded(row[column], len(chosen), rng)
        yield Variant(changed, control=control)


class Case(Edit):
    does = "writes the text in lower case, or in capitals"
    is_harmless = may_harm = True

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        texts = {column: row[column] for column in self.columns}
        cased = [
            Variant({column: _recased(text, change) for column, text in texts.items()}, name)
            for name, change in (("lower case", str.lower), ("capitals", str.upper))
        ]
        if different := [each for each in cased if each.changed != texts]:
            yield pick(different, rng)


def _recased(text: str, change: Callable[[str], str]) -> str:
    return spliced(text, [(part.start(), part.end(), change(part[0])) for part in _UNPROTECTED.finditer(masked(text))])


def without_markdown(text: str) -> str:
    marks = [span for match in _MARKDOWN.finditer(masked(text)) for span in match.spans("mark")]
    return spliced(text, [(start, end, "") for start, end in marks])


def _bold(text: str) -> str:
    words = _FEW_WORDS.search(masked(text))
    return spliced(text, [(words.start(), words.end(), f"**{words[0]}**")]) if words else text


def _list(text: str) -> str:
    """The bullet is *, since a spreadsheet takes a cell that starts with - for a formula."""
    text = text.strip()
    return "* " + spliced(text, [(end.start(), end.end(), "\n* ") for end in _SENTENCE_END.finditer(masked(text))])


def _heading(text: str) -> str:
    text = text.strip()
    end = _SENTENCE_END.search(masked(text))
    return "## " + (spliced(text, [(end.start(), end.end(), "\n\n")]) if end else text)


_FORMATS = {"bold": _bold, "list": _list, "heading": _heading}
