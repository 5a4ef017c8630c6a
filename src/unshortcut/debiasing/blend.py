"""`--max-cost`: the most robust model on the line through the baseline's weights and the debiased model's.

Both start from the same weights, so the models between them work too, and trade one accuracy for the other smoothly.
"""

import time
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from unshortcut.core.console import note
from unshortcut.core.flags import flag
from unshortcut.debiasing.base import DebiasingProblem
from unshortcut.debiasing.setup import Trained, TrainingSetup
from unshortcut.metrics import neutral_accuracy
from unshortcut.models.encoded import predict_logits

BLENDS = (0, 0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5)


def within_cost(debiased: Trained, setup: TrainingSetup, problem: DebiasingProblem, points: float) -> Trained:
    """The furthest blend that costs at most `points` on the validation rows. Beyond 1 it also has to gain there.

    Up to 1 no gain is asked for: validation rows have too few hard ones to show that of a small step.
    """
    started, classifier, plain = time.monotonic(), debiased.classifier, setup.baseline().classifier
    plain.shift_logits(np.log(problem.target_shares / problem.class_shares))
    network, validation = classifier.trainable.cpu(), setup.validation(classifier)
    ends = [{name: value.clone() for name, value in each.state_dict().items()} for each in (plain.trainable, network)]

    logits, shortcut, target = {}, setup.shortcut_on_validation, setup.valid.target
    for blend in BLENDS:
        _set_blend(network, ends, blend)
        logits[blend] = predict_logits(
            network, validation.encoded, setup.environment.device, f"Validating blend {blend}"
        )
    accuracy = {blend: validation.score(each)[0] for blend, each in logits.items()}
    best = max(
        (blend for blend in BLENDS if accuracy[blend] >= accuracy[0] - points / 100),
        key=lambda blend: (min(blend, 1), neutral_accuracy(target.decisions(logits[blend]), target.labels, shortcut)),
    )
    _set_blend(network, ends, best)
    if not best:
        cheapest = max(accuracy[blend] for blend in BLENDS[1:])
        least, whole = (100 * (accuracy[0] - each) for each in (cheapest, accuracy[1]))
        note(
            f"Seed {setup.seed}: {flag('--max-cost', f'{points:g}')} buys no debiasing, so the model kept is the "
            f"plainly trained one. The cheapest blend costs {least:.1f} points in validation, and the method itself "
            f"{whole:.1f}."
        )
    seconds = round(debiased.result.seconds + time.monotonic() - started, 2)
    result = replace(debiased.result, blend=best, seconds=seconds, **validation.figures(logits[best]))
    return Trained(classifier, result, logits[best])


def _set_blend(network: nn.Module, ends: list[dict[str, torch.Tensor]], blend: float) -> None:
    parameters = dict(network.named_parameters(remove_duplicate=False))
    # Running variances would turn negative beyond the ends.
    network.load_state_dict(
        {
            name: plain.lerp(ends[1][name], blend if name in parameters else min(blend, 1))
            if plain.is_floating_point()
            else ends[1][name]
            for name, plain in ends[0].items()
        }
    )
