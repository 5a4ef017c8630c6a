"""`--themes`: the words that go with a class, grouped by meaning, so that a person judges ten groups and not 500."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize

from unshortcut.data.lexicon import identity_terms
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.cues import Link, links
from unshortcut.shortcuts.discovery.clues import Clue
from unshortcut.shortcuts.discovery.encoders import meanings
from unshortcut.shortcuts.discovery.proposals import Proposal, word_list
from unshortcut.shortcuts.indicators import Indicators, unigrams
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.tokens import column_words

_MOST_THEMES = 10
_MOST_WORDS, _FEWEST_ROWS, _SHORTEST_WORD = 6000, 8, 3
_WORDS_OF_THE_SUBJECT = 20
# Cosines, once what all the file's words share is taken out. Unrelated words have 0.
_OF_A_KIND, _SURELY_OF_A_KIND, _OF_ONE_TOPIC, _NAMES_THE_THEME = 0.22, 0.35, 0.15, 0.35


class Kind(NamedTuple):
    """A kind of word, known by a few examples. The encoder finds the others."""

    examples: str
    is_incidental: bool = True


KINDS = {
    "genres": Kind("genre comedy thriller fantasy mystery western sci-fi melodrama musical satire"),
    "places": Kind("london tokyo chicago germany brazil texas africa cairo sydney madrid"),
    "people's names": Kind("john maria ahmed smith jennifer david garcia priya kevin susan"),
    "brands": Kind("google samsung nike toyota amazon netflix pepsi microsoft ikea adidas"),
    "days and seasons": Kind("monday friday january august weekend morning summer yesterday christmas"),
    "colours": Kind("red blue green yellow purple grey"),
    "sports": Kind("football tennis basketball golf hockey cricket"),
    "food and drink": Kind("pizza coffee chicken salad bread beer banana"),
    "animals": Kind("dog cat horse bird lion fish rabbit"),
    "praise and blame": Kind("good bad excellent awful lovely nasty clever stupid boring enjoyable", False),
    "feelings": Kind("happy angry sad afraid grateful surprised love hate", False),
    "insults and oaths": Kind("idiot bastard scum pig filth damn shit moron", False),
}


def themes(data: Examples, column: str, config: ShortcutConfig) -> Iterator[Proposal]:
    words = _content_words(data, column)
    if len(words.names) <= _WORDS_OF_THE_SUBJECT:
        return
    vectors, classes, kinds = _vectors(words, data, config)
    likeness = vectors @ kinds.T
    nearest, how_near = likeness.argmax(axis=1), likeness.max(axis=1)
    linked = links(words.matrix, data)

    groups: list[tuple[str | None, list[Link]]] = []
    for k, name in enumerate(KINDS):
        # Each of five cities may be too rare to stand out from all words, and yet stand out from the places.
        rarer = links(words.matrix, data, np.flatnonzero((nearest == k) & (how_near > _SURELY_OF_A_KIND)))
        own = [link for link in linked if nearest[link.feature] == k and how_near[link.feature] > _OF_A_KIND]
        groups.append((name, sorted({*own, *rarer}, key=lambda link: (-link.strength, link.feature))))
    groups += [(None, each) for each in _topics([at for at in linked if how_near[at.feature] <= _OF_A_KIND], vectors)]

    by_word, found = words.matrix.tocsc(), 0
    for kind, members in sorted(groups, key=lambda group: -sum(link.strength for link in group[1])):
        clues = [Clue(words.names[at], label, by_word[:, [at]].indices, strength) for at, label, strength in members]
        if found < _MOST_THEMES and (spec := word_list(clues, data, column)):
            found += 1
            centre = normalize(vectors[[link.feature for link in members]].mean(axis=0, keepdims=True))[0]
            if kind is None or not KINDS[kind].is_incidental:
                yield Proposal(spec, kind or "words of like meaning", "They are part of what the text says.", "task")
            elif (classes @ centre).max() > _NAMES_THE_THEME:
                yield Proposal(spec, kind, "The name of a class means much the same.", "task")
            else:
                yield Proposal(spec, kind, "They say what a text is about, and no class is named for that.")


def _content_words(data: Examples, column: str) -> Indicators:
    """Identity terms have a list of their own."""
    words, others = unigrams(column_words(data, column)), ENGLISH_STOP_WORDS | set(identity_terms())
    rows = words.rows_with_each
    commonest = (words.names[at] for at in np.argsort(-rows, kind="stable") if rows[at] >= _FEWEST_ROWS)
    kept = [word for word in commonest if word.isalpha() and len(word) >= _SHORTEST_WORD and word not in others]
    return words.aligned_to(kept[:_MOST_WORDS])


def _vectors(words: Indicators, data: Examples, config: ShortcutConfig) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of the words, the classes and the kinds, without the file's subject: in film reviews, all words are of film."""
    parts = [words.names, [name.replace("_", " ") for name in data.classes]]
    parts += [kind.examples.split() for kind in KINDS.values()]
    vectors = meanings([text for part in parts for text in part], config)
    vectors = normalize(vectors - vectors[: len(words.names)].mean(axis=0))
    subject = normalize([words.rows_with_each[:_WORDS_OF_THE_SUBJECT] @ vectors[:_WORDS_OF_THE_SUBJECT]])
    vectors = normalize(vectors - vectors @ subject.T @ subject)
    own, classes, *examples = np.split(vectors, np.cumsum(list(map(len, parts)))[:-1])
    return own, classes, normalize([each.mean(axis=0) for each in examples])


def _topics(linked: list[Link], vectors: np.ndarray) -> list[list[Link]]:
    if len(linked) < 2:
        return []
    tree = linkage(vectors[[link.feature for link in linked]], "average", metric="cosine")
    topic = fcluster(tree, 1 - _OF_ONE_TOPIC, "distance")
    groups = ([link for link, own in zip(linked, topic, strict=True) if own == k] for k in np.unique(topic))
    return [group for group in groups if len(group) > 1]
