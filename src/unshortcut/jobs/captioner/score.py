"""`captioner score`: files of captions against references. It needs no pictures and no torch."""

from collections.abc import Mapping
from pathlib import Path, PurePath

import numpy as np

from unshortcut.console import note
from unshortcut.data.captioned import Captioned, caption_column, id_key, image_ids, load_captioned
from unshortcut.data.examples import checked_input
from unshortcut.data.tables import Source, read_table
from unshortcut.errors import InputError, listed
from unshortcut.evaluation.captions import compare
from unshortcut.jobs import common
from unshortcut.jobs.common import Tests
from unshortcut.results.generation import CaptionResults
from unshortcut.runs import cache
from unshortcut.runs.folder import Manifest
from unshortcut.settings import Reading


def score(
    captions: Tests,
    *,
    references: Source,
    objects: str | Path | None = None,
    images: str | Path | None = None,
    rename: Mapping[str, str] | None = None,
    out: str | Path | None = None,
) -> CaptionResults:
    """Score one table of `image_id` and `caption`, or a dictionary of them by system, each against the first."""
    with common.job() as notes:
        folder = common.open_output(out, "captions")
        data = load_captioned(references, images=images, rename=rename or {}, split=None, needs_pictures=False)
        vocabulary = data.vocabulary(objects)
        by_system = {name: _captions(each, data, rename or {}) for name, each in common.named_tests(captions).items()}
        if not by_system or not (shared := sorted(set.intersection(*map(set, by_system.values())))):
            raise InputError("No picture has a caption in every file, so there is nothing to compare.")
        if len(shared) < len(data):
            note(
                f"{len(data) - len(shared):,} pictures of {data.name} lack a caption in some file, and are not scored."
            )

        systems = {name: [each[at] for at in shared] for name, each in by_system.items()}
        scores = compare(systems, data.take(np.array(shared)), vocabulary)
        results = CaptionResults(
            kind="captions", data=data.name, rows=len(data), rows_skipped=data.rows_skipped, **scores
        )
        if folder is None:
            return common.finish(results, notes, None)
        with folder.claimed(manifest_for("captions", cache.digest(data.frame.index.tolist(), data.captions))):
            return common.finish(results, notes, folder)


def manifest_for(kind: str, data_hash: str, **fields: object) -> Manifest:
    fields = {"inputs": ("image",), "label": "captions", "modality": "image", "classes": (), **fields}
    return Manifest(kind=kind, data_hash=data_hash, reading=Reading(), **fields)  # type: ignore[arg-type]


def _captions(source: Source, data: Captioned, rename: Mapping[str, str]) -> dict[int, str]:
    """Each caption under its picture's position in the references, found by id or else by file name."""
    table = read_table(source, split="test").renamed(rename)
    texts = checked_input(table, caption_column(table), "text")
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
