"""`captioner score`: several systems' captions against references, with paired intervals."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import PurePath
from typing import Any

import numpy as np

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.job import job
from unshortcut.data.captions import Captioned, Objects, caption_column, id_key, image_ids, load_captioned
from unshortcut.data.tables import Source, read_table
from unshortcut.generation import TEMPLATES
from unshortcut.generation.options import ScoreOptions
from unshortcut.generation.results import CaptionExample, CaptionResults
from unshortcut.generation.verdict import of_captions
from unshortcut.metrics.bootstrap import Bootstrap
from unshortcut.metrics.bootstrap import score as with_interval
from unshortcut.metrics.captions import bleu4, bleu_counts, caption_words, cider_d, rouge_l
from unshortcut.report.publishing import publish
from unshortcut.runs import cache
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.tasks.inputs import Pictures, Text
from unshortcut.tasks.loading import named_sources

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
            metric: with_interval([each], None if name == first else [draws[first][metric]], shares.get(metric))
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


@job(ScoreOptions)
def score(options: ScoreOptions) -> CaptionResults:
    folder = None if options.out is None else RunFolder.for_writing(options.out, "captions")
    data = load_captioned(
        options.references, images=options.images, rename=options.rename or {}, split=None, needs_pictures=False
    )
    vocabulary = data.vocabulary(options.objects)
    by_system = {
        name: _captions(each, data, options.rename or {}) for name, each in named_sources(options.captions).items()
    }
    if not by_system or not (shared := sorted(set.intersection(*map(set, by_system.values())))):
        raise InputError("No picture has a caption in every file, so there is nothing to compare.")
    if len(shared) < len(data):
        note(f"{len(data) - len(shared):,} pictures of {data.name} lack a caption in some file, and are not scored.")

    systems = {name: [each[at] for at in shared] for name, each in by_system.items()}
    scores = compare(systems, data.take(np.array(shared)), vocabulary)
    results = CaptionResults(kind="captions", data=data.name, rows=len(data), rows_skipped=data.rows_skipped, **scores)
    manifest = manifest_for("captions", cache.digest(data.frame.index.tolist(), data.captions))
    with folder.claimed(manifest) if folder else nullcontext():
        return publish(results, of_captions, folder, TEMPLATES / "captions.html")


def manifest_for(kind: str, data_hash: str, classes: tuple[str, ...] = (), **fields: Any) -> Manifest:
    columns: dict[str, Any] = {"inputs": ("image",), "label": "captions", "modality": Pictures.name}
    return Manifest(kind=kind, data_hash=data_hash, classes=classes, **columns, **fields)


def _captions(source: Source, data: Captioned, rename: Mapping[str, str]) -> dict[int, str]:
    """Each caption under its picture's position in the references, found by id or else by file name."""
    table = read_table(source, split="test").renamed(rename)
    texts = Text().read(table, caption_column(table))
    position = {key: at for at, key in enumerate(data.frame.index)}
    file_names = [PurePath(str(each)).name for each in data.frame.get("image", [])]
    if len(set(file_names)) == len(file_names):
        position = {name: at for at, name in enumerate(file_names)} | position

    found: dict[int, str] = {}
    for row, key in enumerate(map(id_key, image_ids(table))):
        at = position.get(key, position.get(PurePath(key).name))
        if at is None:
            raise InputError(
                f"{table.locate(row)}: {data.name} has no references for the picture {key!r}. "
                f"Its ids are {listed(data.frame.index, 3)}."
            )
        if found.setdefault(at, texts[row]) != texts[row]:
            raise InputError(f"{table.locate(row)}: the picture {key!r} has a second caption. Give one for each.")
    return found
