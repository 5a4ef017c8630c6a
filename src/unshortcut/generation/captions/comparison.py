"""Scores for several systems' captions of the same pictures, with paired intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unshortcut.data.captioned import Captioned
from unshortcut.data.objects import Objects
from unshortcut.generation.results import CaptionExample
from unshortcut.metrics.bootstrap import Bootstrap, score
from unshortcut.metrics.captions import bleu4, bleu_counts, caption_words, cider_d, rouge_l

_EXAMPLES = 24
_OBJECT_SCORES = ("chair_s", "chair_i", "object_recall")


def compare(systems: Mapping[str, Sequence[str]], data: Captioned, vocabulary: Objects | None) -> dict[str, Any]:
    """The fields of `CaptionResults` that hold scores. Gains are against the first system."""
    bootstrap = Bootstrap(np.arange(len(data)))
    references = [[caption_words(each) for each in image] for image in data.captions]
    present = data.present(vocabulary) if vocabulary else [set()] * len(data)
    draws = {
        name: _language(captions, references, bootstrap) | _objects(captions, present, vocabulary, bootstrap)
        for name, captions in systems.items()
    }
    shares = dict.fromkeys(("bleu4", "rouge_l", *_OBJECT_SCORES), len(data))
    first = next(iter(systems))
    scores = {
        name: {
            metric: score([each], None if name == first else [draws[first][metric]], shares.get(metric))
            for metric, each in own.items()
        }
        for name, own in draws.items()
    }
    examples = [
        CaptionExample(
            image_id=data.frame.index[at],
            reference=data.captions[at][0],
            captions={name: _pieces(captions[at], present[at], vocabulary) for name, captions in systems.items()},
            thumbnail=_thumbnail(data, at),
        )
        for at in _worth_showing(systems, present, vocabulary)
    ]
    return {"test": data.name, "images": len(data), "scores": scores[first], "systems": scores, "examples": examples}


def _language(captions: Sequence[str], references: list[list[list[str]]], bootstrap: Bootstrap) -> dict:
    words = [caption_words(caption) for caption in captions]
    counts = np.array(list(map(bleu_counts, words, references)))
    return {
        "bleu4": bleu4(np.column_stack([bootstrap.mean(column) for column in counts.T])),
        "cider": bootstrap.mean(cider_d(words, references)),
        "rouge_l": bootstrap.mean(np.array(list(map(rouge_l, words, references)))),
        "length": bootstrap.mean(np.array(list(map(len, words)))),
    }


def _objects(
    captions: Sequence[str], present: list[set[str]], vocabulary: Objects | None, bootstrap: Bootstrap
) -> dict:
    if vocabulary is None:
        return dict.fromkeys(_OBJECT_SCORES, bootstrap.mean(np.full(len(captions), np.nan)))
    named = [[each.object for each in vocabulary.mentions(caption)] for caption in captions]
    mentions, invented, recalled, there = np.array(
        [
            (len(names), sum(name not in real for name in names), len(real & set(names)), len(real))
            for names, real in zip(named, present, strict=True)
        ]
    ).T
    shares = (
        bootstrap.mean(invented > 0),
        bootstrap.mean(invented / mentions.clip(min=1), mentions),
        bootstrap.mean(recalled / there.clip(min=1), there),
    )
    return dict(zip(_OBJECT_SCORES, shares, strict=True))


def _worth_showing(systems: Mapping[str, Sequence[str]], present: list[set[str]], vocabulary: Objects | None) -> list:
    """At random: half from the pictures for which some system invents an object, and then from the rest."""
    order = np.random.default_rng(0).permutation(len(present)).tolist()
    flawed = [
        at for at in order if vocabulary and vocabulary.named_in(each[at] for each in systems.values()) - present[at]
    ]
    return list(dict.fromkeys([*flawed[: _EXAMPLES // 2], *order]))[:_EXAMPLES]


def _pieces(caption: str, present: set[str], vocabulary: Objects | None) -> list[tuple[str, bool]]:
    pieces, start = [], 0
    for mention in vocabulary.mentions(caption) if vocabulary else []:
        if mention.object not in present:
            pieces += [(caption[start : mention.start], False), (caption[mention.start : mention.end], True)]
            start = mention.end
    return [*pieces, (caption[start:], False)]


def _thumbnail(data: Captioned, position: int) -> str | None:
    picture = data.frame["image"].iloc[position] if "image" in data.frame else None
    return None if picture is None or picture.problem() else picture.thumbnail()
