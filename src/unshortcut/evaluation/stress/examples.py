"""The rows that show an edit's effect, cut to a window around the change."""

from collections.abc import Mapping
from os.path import commonprefix

import numpy as np

from unshortcut.core.results.stress import Answer, EditExample
from unshortcut.edits.base import Row
from unshortcut.evaluation.stress.effects import Pairs
from unshortcut.evaluation.stress.sample import Sample
from unshortcut.evaluation.stress.trials import Trial

_EXAMPLES = 4
_CONTEXT, _SHOWN_CHARACTERS = 300, 2000


def examples_of(
    trial: Trial, pairs: Pairs, is_telling: np.ndarray, sample: Sample, has_probabilities: bool
) -> list[EditExample]:
    """Each of another row. They are the first in random order, and so typical ones."""
    modality = sample.schema.modality

    def answer(row: Row, texts: dict[str, str], probabilities: np.ndarray) -> Answer:
        is_called = pairs.called(probabilities[None])[0]
        return Answer(
            inputs=texts,
            prediction=pairs.answer(probabilities),
            probability=float(probabilities[is_called][0]) if has_probabilities and not pairs.by_label else None,
            thumbnail=modality.thumbnail(next(iter(row.values()))),
        )

    telling = np.flatnonzero(is_telling)
    examples = []
    for at in np.sort(telling[np.unique(pairs.sources[telling], return_index=True)[1]])[:_EXAMPLES]:
        pair = pairs.edited[at]
        before = pair.control if trial.starts_from_controls and pair.control else sample.rows[pair.source]
        old, new = _windows(modality.shown(before), modality.shown(pair.row))
        after = pairs.after if pairs.as_given is None else pairs.as_given
        examples.append(
            EditExample(
                row=int(sample.positions[pair.source]),
                value=pair.value,
                before=answer(before, old, pairs.before[at]),
                after=answer(pair.row, new, after[at]),
            )
        )
    return examples


def _windows(before: Mapping[str, str], after: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    old, new = dict[str, str](), dict[str, str]()
    for name in before:
        is_changed = before[name] != after[name]
        start = max(len(commonprefix([before[name], after[name]])) - _CONTEXT, 0) if is_changed else 0
        # As much is cut from both ends, so that the cut itself is no difference.
        same_end = len(commonprefix([before[name][start:][::-1], after[name][start:][::-1]])) if is_changed else 0
        for texts, text in ((old, before[name]), (new, after[name])):
            end = min(len(text) - max(same_end - 2 * _CONTEXT, 0), start + _SHOWN_CHARACTERS)
            texts[name] = f"{'… ' if start else ''}{text[start:end]}{' …' if end < len(text) else ''}"
    return old, new
