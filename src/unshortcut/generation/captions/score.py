"""`captioner score`: files of captions against references. It needs no pictures and no torch."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import PurePath
from typing import Any

import numpy as np

from unshortcut.console import note
from unshortcut.data.captioned import Captioned, caption_column, id_key, image_ids, load_captioned
from unshortcut.data.tables import Source, read_table
from unshortcut.errors import InputError, listed
from unshortcut.generation import TEMPLATES
from unshortcut.generation.captions.comparison import compare
from unshortcut.generation.options import ScoreOptions
from unshortcut.generation.results import CaptionResults
from unshortcut.generation.verdict import of_captions
from unshortcut.job import job
from unshortcut.labelled.loading import named_sources
from unshortcut.modalities import Pictures, Text
from unshortcut.report.publishing import publish
from unshortcut.runs import cache
from unshortcut.runs.folder import Manifest, RunFolder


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
