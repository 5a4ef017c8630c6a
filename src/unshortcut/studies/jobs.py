"""`study build` and `study tally`: a blind comparison of systems by people."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from unshortcut.core import files
from unshortcut.core.console import note, say
from unshortcut.core.errors import InputError
from unshortcut.core.flags import check_choice, flag, several
from unshortcut.core.job import job
from unshortcut.core.results.base import FORMAT, from_plain, to_plain
from unshortcut.data.labels import label_key
from unshortcut.data.tables import read_table
from unshortcut.report.publishing import publish
from unshortcut.runs import cache
from unshortcut.studies.answers import DROPS, read_answers
from unshortcut.studies.design import COMPARISONS, INFERENCE, Design, Key
from unshortcut.studies.items import caption_study, label_study
from unshortcut.studies.options import BuildOptions, TallyOptions
from unshortcut.studies.results import Study, Tally, of_study, of_tally
from unshortcut.studies.scoring import score_captions, score_labels

_FILES = {"page": "rate.html", "key": "key.json"}
_ITEMS = {"labels": 200, "captions": 150}
_MOST_SYSTEMS = 8


@job(BuildOptions)
def build(options: BuildOptions) -> Study:
    of, systems, example = options.of, options.systems, options.example
    check_choice("kind of study", of, list(_ITEMS))
    if not 2 <= len(systems) <= _MOST_SYSTEMS:
        raise InputError(f"A study compares from 2 to {_MOST_SYSTEMS} systems. Give each as SYSTEM=FILE.")
    tables = {name: read_table(source, split="test").renamed(options.rename or {}) for name, source in systems.items()}
    rng, items = np.random.default_rng(options.seed), options.items or _ITEMS[of]
    if of == "labels":
        design = label_study(
            tables, (options.input, options.treatment, options.target), options.definitions or {}, items, rng
        )
    elif options.definitions:
        raise InputError(f"{flag('--define')} is for a study of labels. A study of captions has none.")
    else:
        design = caption_study(
            tables, None if options.images is None else read_table(options.images, split="test"), items, rng
        )
    name = cache.digest(json.dumps([to_plain(design.key), design.screens, design.definitions, example]))[:12]
    design, folder = replace(design, key=replace(design.key, study=name)), Path(options.out)

    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        if not (folder / _FILES["key"]).is_file() or _key(folder).study != name:
            raise InputError(
                f"{folder} exists and is not this study, so it is left alone. Choose another {flag('--out')}."
            )
        say(f"{folder} already holds this study.")
    else:
        with files.atomic(folder.resolve()) as scratch:
            files.write_text(scratch / _FILES["page"], render_page(design, example))
            files.write_json(scratch / _FILES["key"], to_plain(design.key))
    results = Study(
        study=name,
        of=of,
        systems=list(systems),
        labels=design.key.labels,
        eligible=design.eligible,
        items=min(items, design.eligible),
        screens=len(design.screens),
        files={role: str(folder / file) for role, file in _FILES.items()},
    )
    return publish(results, of_study)


@job(TallyOptions)
def tally(options: TallyOptions) -> Tally:
    key = _key(Path(options.study))
    if len(key.labels) == 1:
        note("Raters had only one label to choose, so the scores mean nothing. Build the study again.")
    counted, by_rater = read_answers([files.expanded(each) for each in several(options.answers)], key)
    dropped = {reason: sum(counts[reason] for counts in by_rater.values()) for reason in DROPS}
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
        by_rater=by_rater,
        **(score_labels if key.of == "labels" else score_captions)(counted, key),
    )
    return publish(results, of_tally)


def _key(folder: Path) -> Key:
    path = folder / _FILES["key"]
    try:
        key = from_plain(Key, files.read_json(path))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged. Give the folder that `study build` wrote.") from error
    if key.format > FORMAT:
        raise InputError(f"{path} is in format {key.format}; this version reads up to {FORMAT}. Upgrade unshortcut.")
    return key


def render_page(design: Design, example: str | None) -> str:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    labels = set(map(label_key, design.definitions))
    key = design.key
    return environment.get_template("rate.html").render(
        study={"id": key.study, "of": key.of, "labels": key.labels, "comparisons": list(COMPARISONS.items())},
        screens=design.screens,
        definitions=design.definitions,
        example=example,
        inference_labels=labels if labels <= INFERENCE.keys() else set(),
    )
