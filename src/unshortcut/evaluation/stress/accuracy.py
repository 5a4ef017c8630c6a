"""The accuracy on unedited rows, where a check asks for a least one or for no worse than an old model's."""

from collections.abc import Sequence

import numpy as np

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.results.base import Estimate
from unshortcut.evaluation.stress.claims import FALSE_ALARMS, Claim
from unshortcut.evaluation.stress.effects import has_answer
from unshortcut.evaluation.stress.examining import OLD, Examination
from unshortcut.metrics.bootstrap import Bootstrap, estimate

_FIRST_ROWS = 300


def check_accuracy(
    test: Examination, positions: Sequence[int], least: float | None, calls: int, *, are_free: bool = False
) -> tuple[dict[str, Estimate], list[str]]:
    """Each model's accuracy on as many of these rows as settle the matter, and the ways in which it is too low."""
    judged, affords, rows = test.asker.judged, test.budget.share(calls), len(positions) + 1 if are_free else _FIRST_ROWS
    while True:
        some = [at for at in positions[:rows] if affords([test.sample.rows[at]])]
        is_right = _are_right(test, some)
        if judged not in is_right:
            if least is not None:
                raise InputError(f"{flag('--min-accuracy')} needs labels that match the model's classes.")
            return {}, []
        claims = _claims(is_right, judged, least, test.rules.limit)
        if len(some) < rows or all(claim.fails or claim.is_surely_under(claim.limit) for claim in claims.values()):
            break
        rows *= 2

    accuracy = {
        name: estimate(Bootstrap(np.arange(len(each))).mean(each.astype(float)), len(each))
        for name, each in is_right.items()
    }
    shortfalls, now = [], f"{100 * accuracy[judged].value:.1f} %"
    if least is not None and accuracy[judged].value < least:
        shortfalls.append(f"accuracy is {now}, under the least of {100 * least:g} %")
    if OLD in claims and claims[OLD].fails:
        shortfalls.append(f"accuracy fell from {100 * accuracy[OLD].value:.1f} % to {now}")
    return accuracy, shortfalls


def _claims(is_right: dict[str, np.ndarray], judged: str, least: float | None, limit: float) -> dict[str, Claim]:
    claims, is_wrong = {}, ~is_right[judged]
    if least is not None:
        claims["least"] = Claim("all", "", is_wrong, None, 1 - least, FALSE_ALARMS)
    if OLD in is_right:
        claims[OLD] = Claim("all", "", is_wrong, ~is_right[OLD], limit, FALSE_ALARMS)
    return claims


def _are_right(test: Examination, positions: list[int]) -> dict[str, np.ndarray]:
    """For the labelled rows among these, and the models whose classes match the labels. No answer is a wrong one."""
    found = {}
    answers = test.asker.ask([test.sample.rows[at] for at in positions]) if positions else {}
    for name, (probabilities,) in answers.items():
        if labels := test.sample.labels_for(test.asker.models[name]):
            target, labelled = labels
            is_labelled = np.isin(positions, labelled)
            own = target.take(np.searchsorted(labelled, np.array(positions)[is_labelled]))
            called = test.called_by(name)(probabilities)[is_labelled]
            if len(own):
                found[name] = (
                    own.is_right(own.decisions(np.where(called, 1.0, -1.0))) & has_answer(probabilities)[is_labelled]
                )
    return found
