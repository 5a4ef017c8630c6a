"""`study build` and `study tally`: a blind comparison of systems by people."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from unshortcut import files
from unshortcut.console import say
from unshortcut.data.tables import Source, read_table
from unshortcut.errors import InputError
from unshortcut.jobs import common
from unshortcut.rating import pages
from unshortcut.rating.answers import read_answers
from unshortcut.rating.design import Key
from unshortcut.rating.items import caption_study, label_study
from unshortcut.rating.scoring import score_captions, score_labels
from unshortcut.results import FORMAT, from_plain, to_plain
from unshortcut.results.studies import Study, Tally
from unshortcut.runs import cache
from unshortcut.settings import check_at_least, check_choice, several

_ITEMS = {"labels": 200, "captions": 150}
_MOST_SYSTEMS = 8


def build(
    of: str,
    systems: Mapping[str, Source],
    *,
    out: str | Path,
    items: int | None = None,
    images: Source | None = None,
    input: str | None = None,
    treatment: str | None = None,
    target: str | None = None,
    definitions: Mapping[str, str] | None = None,
    example: str | None = None,
    rename: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Study:
    """Write a study `of` "labels" or "captions" into the folder `out`. The arguments are the flags of `study build`."""
    with common.job() as notes:
        check_choice("kind of study", of, list(_ITEMS))
        check_at_least(items=(items, 1), seed=(seed, 0))
        if not 2 <= len(systems) <= _MOST_SYSTEMS:
            raise InputError(f"A study compares from 2 to {_MOST_SYSTEMS} systems. Give each as SYSTEM=FILE.")
        tables = {name: read_table(source, split="test").renamed(rename or {}) for name, source in systems.items()}
        rng, items = np.random.default_rng(seed), items or _ITEMS[of]
        if of == "labels":
            design = label_study(tables, (input, treatment, target), items, rng)
        else:
            design = caption_study(tables, None if images is None else read_table(images, split="test"), items, rng)
        defined = pages.definitions_for(design.key.labels, definitions or {})
        name = cache.digest(json.dumps([to_plain(design.key), design.screens, defined, example]))[:12]
        design, folder = replace(design, key=replace(design.key, study=name)), Path(out)

        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            if not (folder / pages.FILES["key"]).is_file() or _key(folder).study != name:
                raise InputError(f"{folder} exists and is not this study, so it is left alone. Choose another --out.")
            say(f"{folder} already holds this study.")
        else:
            with files.atomic(folder.resolve()) as scratch:
                pages.write_study(scratch, design, defined, example)
        results = Study(
            study=name,
            of=of,
            systems=list(systems),
            eligible=design.eligible,
            items=min(items, design.eligible),
            screens=len(design.screens),
            files={role: str(folder / file) for role, file in pages.FILES.items()},
        )
        return common.finish(results, notes, None)


def tally(study: str | Path, answers: str | Path | Sequence[str | Path]) -> Tally:
    """Score the answers to the study in a folder: files saved from its page, and Mechanical Turk's results."""
    with common.job() as notes:
        key = _key(Path(study))
        counted, dropped = read_answers([Path(each) for each in several(answers)], key)
        if not counted:
            causes = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in dropped.items())
            raise InputError(f"No answers are left to count ({causes}).")
        results = Tally(
            study=key.study,
            of=key.of,
            raters=len({each.rater for each in counted}),
            items=len({key.screens[each.screen].item for each in counted}),
            answers=len(counted),
            dropped=dropped,
            **(score_labels if key.of == "labels" else score_captions)(counted, key),
        )
        return common.finish(results, notes, None)


def _key(folder: Path) -> Key:
    path = folder / pages.FILES["key"]
    try:
        key = from_plain(Key, files.read_json(path))
    except (OSError, ValueError, ValidationError) as error:
        raise InputError(f"{path} is missing or damaged. Give the folder that `study build` wrote.") from error
    if key.format > FORMAT:
        raise InputError(f"{path} is in format {key.format}; this version reads up to {FORMAT}. Upgrade unshortcut.")
    return key
