"""From trials to results: ask the models, measure each effect, and pick rows that show it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from unshortcut.core.console import note
from unshortcut.core.results.stress import Answer, EditExample, EditResult, Effect
from unshortcut.edits.base import Row
from unshortcut.evaluation.stress.asking import Asker
from unshortcut.evaluation.stress.effects import Pairs, compared, effect_of
from unshortcut.evaluation.stress.sample import Sample
from unshortcut.evaluation.stress.trials import Trial
from unshortcut.tasks.targets import Choice, ManyOf

_EXAMPLES = 4
_SHOWN_CHARACTERS = 5000


def right_answers(trials: Sequence[Trial], sample: Sample, asker: Asker) -> dict[str, pd.DataFrame | None]:
    """This asks about some of the sources, so a model that is broken or has other classes is known at once."""
    sources = dict.fromkeys(at for trial in trials for at in trial.edited.sources.tolist())
    rows = [sample.rows[at] for at in sources][: sample.schema.modality.rows_in_a_call]
    if not rows:
        return dict.fromkeys(asker.models)
    for name, (answers,) in asker.ask(rows).items():
        given = set(answers.argmax(axis=1))
        if len(given) == 1 and len(rows) > 1:
            answer = asker.models[name].classes[given.pop()]
            note(f"The {name} model answers {answer!r} for all of the first {len(rows):,} rows, before any edit.")
    return {name: sample.right_answers(model) for name, model in asker.models.items()}


def measure(
    trials: Sequence[Trial], sample: Sample, asker: Asker, right: Mapping[str, pd.DataFrame | None], max_flips: float
) -> list[EditResult]:
    """Strongest first. Of the words that a search chose, only those that are confirmed."""
    tests = sum(len(trial.edited.rows) > 0 for trial in trials) * len(asker.models)
    results = []
    for trial in trials:
        effects = dict.fromkeys(asker.models, Effect(found=None))
        for name, pairs in _pairs(trial, sample, asker, right).items():
            effect = effect_of(pairs, trial.expects, max_flips, tests)
            examples = [_example(trial, pairs, at, sample, asker.models[name].ranks) for at in _telling(pairs, effect)]
            effects[name] = replace(effect, examples=examples)
        result = EditResult(
            name=trial.name,
            expects=trial.expects,
            origin=trial.origin,
            checked=trial.checked,
            rows=len(set(trial.edited.sources.tolist())),
            pairs=len(trial.edited.rows),
            models=effects,
        )
        if trial.origin != "search" or any(each.found for each in effects.values()):
            results.append(result)
    return sorted(results, key=_strength, reverse=True)


def _strength(edit: EditResult) -> tuple[bool, float]:
    """An answer that is kept counts from the half that may be, so the two kinds of edit share a scale."""
    sizes = [
        2 * each.kept.value - 1 if each.kept else each.excess.value if each.excess else -2
        for each in edit.models.values()
    ]
    return any(each.found for each in edit.models.values()), max(sizes)


def _pairs(trial: Trial, sample: Sample, asker: Asker, right: Mapping[str, pd.DataFrame | None]) -> dict[str, Pairs]:
    edited, pairs = trial.edited, dict[str, Pairs]()
    if not edited.rows:
        return pairs
    about = sample.groups(edited.sources), edited.values, edited.replaced
    sources = [sample.rows[at] for at in edited.sources]
    answers = asker.ask(sources, edited.rows, edited.controls)
    for name, (before, after, control) in answers.items():
        classes, known = asker.models[name].classes, right[name]
        marks = None if known is None else known.reindex(columns=classes, fill_value=False).to_numpy()[edited.sources]
        pairs[name] = Pairs(classes, before, after, control if edited.controls else None, *about, marks)
        if trial.starts_from_controls:
            pairs[name] = Pairs(classes, control, after, None, *about, has_one_right_answer=True)
        target = asker.models[name].target
        if target is Choice:
            pairs[name] = compared(pairs[name], sources, edited.rows, may_harm=trial.may_harm)
        elif target is ManyOf:
            pairs[name] = replace(pairs[name], by_label=True, thresholds=asker.models[name].thresholds)
    return pairs


def _telling(pairs: Pairs, effect: Effect) -> np.ndarray:
    """Pairs that fail, each of another row. They are the first in random order, and so typical ones."""
    fails = pairs.flips & ~pairs.control_flips
    if effect.kept:
        answers = np.array(pairs.classes, dtype=object)[pairs.before.argmax(axis=1)]
        fails = ~pairs.flips & ((answers == effect.kept_class) | (effect.kept_class is None))
    failing = np.flatnonzero(fails & (effect.found is not None))
    return failing[np.unique(pairs.groups[failing], return_index=True)[1][:_EXAMPLES]]


def _example(trial: Trial, pairs: Pairs, at: int, sample: Sample, has_probabilities: bool) -> EditExample:
    def answer(row: Row, probabilities: np.ndarray) -> Answer:
        return Answer(
            inputs={column: text[:_SHOWN_CHARACTERS] for column, text in sample.schema.modality.shown(row).items()},
            prediction=pairs.answer(probabilities),
            probability=float(probabilities.max()) if has_probabilities and not pairs.by_label else None,
            thumbnail=sample.schema.modality.thumbnail(next(iter(row.values()))),
        )

    source = trial.edited.sources[at]
    return EditExample(
        row=int(sample.positions[source]),
        value=trial.edited.values[at],
        before=answer(
            trial.edited.controls[at] if trial.starts_from_controls else sample.rows[source], pairs.before[at]
        ),
        after=answer(trial.edited.rows[at], pairs.after[at]),
    )
