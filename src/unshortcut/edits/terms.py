"""The user's words and phrases: reading them, and finding them in a text."""

from collections.abc import Iterable, Sequence

import regex

from unshortcut.data import names
from unshortcut.data.formats.text import TextFile
from unshortcut.errors import InputError
from unshortcut.spec import files_in

# In scripts without spaces, a word may start or end anywhere.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
_EDGE = rf"(?:(?<!{_LETTER})|(?!{_LETTER}))"


def read_lists(args: Sequence[str]) -> list[list[str]]:
    """The terms given are one list. `@FILE` is one with a term on each line, or has a list on each line."""
    lists = [[arg for arg in args if not arg.startswith("@")]]
    for path in files_in(args):
        if not path.is_file():
            raise InputError(f"The word list {path} does not exist. Check the path.")
        lines = [_terms_in(line) for line in TextFile(path).lines()]
        if not any(lines):
            raise InputError(f"The word list {path} has no words.")
        lists += lines if max(map(len, lines)) > 1 else [[term for line in lines for term in line]]
    return [list({key_of(term): term for term in terms}.values()) for terms in lists if terms]


def key_of(term: str) -> str:
    return names.fold(term).replace("’", "'")


def pattern_for(terms: Iterable[str]) -> regex.Pattern:
    """It matches whole words in any letter case, and the longest term first."""
    longest_first = sorted(set(map(key_of, terms)), key=lambda term: (-len(term), term))
    either = "|".join(r"\s+".join(map(regex.escape, term.split())).replace("'", "['’]") for term in longest_first)
    return regex.compile(rf"{_EDGE}(?<!{_LETTER}['’])(?:{either}){_EDGE}(?!['’](?:t|m|re|ve)\b)", regex.I | regex.V1)


def _terms_in(line: str) -> list[str]:
    return [term for cell in regex.split(r"[,;\t]", line) if (term := " ".join(cell.split()).strip('" '))]
