"""`format`, `typos` and `case`: the same words, written in another way."""

from collections.abc import Iterator

import regex
from numpy.random import Generator

from unshortcut.edits.base import Edit, Row, Variant, pick
from unshortcut.edits.filler import reworded

_MARKDOWN = regex.compile(r"^ *(?:#{1,6}|[-*>]|\d+\.) +|(\*\*|__|`)(?=\S)(?P<text>.+?)(?<=\S)\1", regex.M)
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+|\n+")
_FORMATS = {
    "bold": lambda text: regex.sub(r"\S+( \S+){0,2}", r"**\g<0>**", text, count=1),
    "list": lambda text: "\n".join(f"- {sentence}" for sentence in _SENTENCE_END.split(text.strip())),
    "heading": lambda text: "## " + _SENTENCE_END.sub("\n\n", text.strip(), count=1),
}
# With five letters or more, a word can still be read after two in its middle change places.
_LONG_WORD = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}]{5,}")
_WORDS_FOR_A_TYPO = 20


class Format(Edit):
    does = "adds Markdown, or strips it"
    is_harmless = True

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        texts = {column: row[column] for column in self.columns if row[column].strip()}
        style, changed = (
            "stripped",
            {name: _MARKDOWN.sub(lambda m: m["text"] or "", each) for name, each in texts.items()},
        )
        if changed == texts:
            style = pick(list(_FORMATS), rng)
            changed = {column: _FORMATS[style](text) for column, text in texts.items()}
        control = {column: reworded(text, 1, rng) for column, text in texts.items() if changed[column] != text}
        yield Variant(changed, style, control)


class Typos(Edit):
    does = f"exchanges two letters in one word of every {_WORDS_FOR_A_TYPO}"
    is_harmless = may_harm = True

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        changed, control = {}, {}
        for column in self.columns:
            letters, words = list(row[column]), list(_LONG_WORD.finditer(row[column]))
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
            Variant({column: change(text) for column, text in texts.items()}, name)
            for name, change in (("lower case", str.lower), ("capitals", str.upper))
        ]
        if different := [each for each in cased if each.changed != texts]:
            yield pick(different, rng)
