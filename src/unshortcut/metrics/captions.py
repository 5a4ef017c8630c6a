"""BLEU, CIDEr-D and ROUGE-L as the COCO caption evaluation defines them (Chen et al. 2015), without its Java."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

Words = Sequence[str]

_ORDERS = range(1, 5)
_ROUGE_BETA = 1.2
_CIDER_SPREAD = 6
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_TOKEN = re.compile(
    r"""-[lr][rsc]b- | \b(?:[a-z]\.){2,} | \b(?:st|mr|mrs|dr|etc|ave|vs)\. | \d+(?:[.,:]\d+)+
    | \w+(?=n't\b) | n't\b | '(?:s|re|ve|ll|d|m)\b | \bo'\w+ | \bcan(?=not\b) | \w+(?:[-/&]\w+)* | [][(){}&$%#@+=*/]""",
    re.VERBOSE,
)


def caption_words(text: str) -> list[str]:
    """Penn Treebank tokens in lower case, without punctuation.

    >>> caption_words("A man's two-tone dog isn't here.")
    ['a', 'man', "'s", 'two-tone', 'dog', 'is', "n't", 'here']
    """
    return [_BRACKETS.get(token, token) for token in _TOKEN.findall(text.lower().replace("’", "'"))]


def bleu_counts(caption: Words, references: Sequence[Words]) -> list[int]:
    """Matched and written n-grams for n = 1 to 4, the caption's length, and that of the reference nearest to it."""
    counts = []
    for n in _ORDERS:
        most: Counter[tuple[str, ...]] = Counter()
        for reference in references:
            most |= _ngrams(reference, n)
        counts += [(_ngrams(caption, n) & most).total(), max(len(caption) - n + 1, 0)]
    nearest = min(map(len, references), key=lambda length: (abs(length - len(caption)), length))
    return [*counts, len(caption), nearest]


def bleu4(counts: np.ndarray) -> np.ndarray:
    """Corpus BLEU from the sum or mean of `bleu_counts` over the images, which is the last axis."""
    matched, written, (length, nearest) = counts[..., 0:8:2], counts[..., 1:8:2], np.moveaxis(counts[..., 8:], -1, 0)
    brevity = np.exp(np.minimum(1 - nearest / length.clip(min=1e-9), 0))
    return brevity * (matched / written.clip(min=1e-9)).prod(axis=-1) ** 0.25


def rouge_l(caption: Words, references: Sequence[Words]) -> float:
    shared = [_longest_common_subsequence(caption, reference) for reference in references]
    if not max(shared):
        return 0
    precision = max(shared) / len(caption)
    recall = max(length / max(len(each), 1) for length, each in zip(shared, references, strict=True))
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def cider_d(captions: Sequence[Words], references: Sequence[Sequence[Words]]) -> np.ndarray:
    """A score for each image. An n-gram's weight comes from the references of these images."""
    images_with = Counter(
        gram for image in references for gram in {gram for each in image for n in _ORDERS for gram in _ngrams(each, n)}
    )

    def weighted(words: Words, n: int) -> dict[tuple[str, ...], float]:
        grams = _ngrams(words, n).items()
        return {gram: count * math.log(len(references) / max(images_with[gram], 1)) for gram, count in grams}

    def similarity(caption: Words, reference: Words, n: int) -> float:
        ours, theirs = weighted(caption, n), weighted(reference, n)
        clipped = sum(min(ours[gram], weight) * weight for gram, weight in theirs.items() if gram in ours)
        lengths = math.exp(-((len(caption) - len(reference)) ** 2) / (2 * _CIDER_SPREAD**2))
        return clipped and lengths * clipped / (math.hypot(*ours.values()) * math.hypot(*theirs.values()))

    return 10 * np.array(
        [
            np.mean([similarity(caption, reference, n) for reference in image for n in _ORDERS])
            for caption, image in zip(captions, references, strict=True)
        ]
    )


def _ngrams(words: Words, n: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[at : at + n]) for at in range(len(words) - n + 1))


def _longest_common_subsequence(first: Words, second: Words) -> int:
    above = [0] * (len(second) + 1)
    for word in first:
        row = [0]
        for at, other in enumerate(second):
            row.append(above[at] + 1 if word == other else max(above[at + 1], row[at]))
        above = row
    return above[-1]
