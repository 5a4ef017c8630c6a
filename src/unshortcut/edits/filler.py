"""Words that say nothing, and the controls that are made of them. Any new word moves a model a little."""

from collections.abc import Collection

import regex
from numpy.random import Generator

from unshortcut.edits.base import pick
from unshortcut.edits.protected import joined, masked, spliced

_WORDS = ("so", "then", "now", "also", "here", "anyway", "thus", "again", "namely", "meanwhile", "indeed", "there")
_MINOR = regex.compile(r"(?<![\w'’-])(a|an|the|this|that|of|to|in|on|at|for|with|and|as|by|it)\b(?![-'’]) ?", regex.I)


def filler_words(count: int, rng: Generator, avoided: Collection[str] = ()) -> str:
    words = [word for word in _WORDS if word not in avoided] or _WORDS
    return " ".join(pick(words, rng) for _ in range(count))


def reworded(text: str, count: int, rng: Generator, avoided: Collection[str] = (), *, delete: bool = False) -> str:
    """With `count` minor words, such as "the", replaced by filler or deleted. If it has too few, filler is added."""
    minor = [match for match in _MINOR.finditer(masked(text)) if match[1].lower() not in avoided]
    chosen = [minor[at] for at in sorted(rng.permutation(len(minor))[:count], reverse=True)]
    if delete:
        text = spliced(text, [(match.start(), match.end(), "") for match in chosen])
    else:
        text = spliced(text, [(match.start(1), match.end(1), filler_words(1, rng, avoided)) for match in chosen])
    lacking = count - len(minor)
    return joined(filler_words(lacking, rng, avoided), text) if lacking > 0 else text
