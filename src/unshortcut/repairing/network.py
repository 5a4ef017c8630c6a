"""The cures that travel in a plain Hugging Face folder: in its tokenizer, its last layer, or all its weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from tokenizers import Regex, normalizers
from torch import Tensor, nn
from torch.nn import functional

from unshortcut.core.settings import Schedule
from unshortcut.debiasing.editing import WithEdits
from unshortcut.edits.base import Edit, Row
from unshortcut.edits.training import TrainingEdit
from unshortcut.models.classifier import Classifier
from unshortcut.models.encoded import Encoded, pooled_states, predict_logits
from unshortcut.models.text import as_general
from unshortcut.repairing.hiding import Hiding, for_tokenizers
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import ManyOf
from unshortcut.training.fit import FitEnvironment, fit
from unshortcut.training.objective import Objective
from unshortcut.training.optimisers import suited
from unshortcut.training.validation import Validation

_UPDATES, _BATCH_SIZE, _MOST_EPOCHS = 100, 16, 4
_RIDGE = 1e-3
_MOST_FORMS = 16


def hide_in_tokenizer(classifier: Classifier, hiding: Hiding, texts: Sequence[str]) -> bool:
    """False if the tokenizer cannot do to these texts what Python does. It is then left as it was."""
    tokenizer = classifier.preprocessor
    if not getattr(tokenizer, "is_fast", False):
        return False
    try:
        steps: list[normalizers.Normalizer] = [
            normalizers.Replace(Regex(for_tokenizers(pattern)), new) for pattern, new in hiding.rewrites
        ]
    except Exception:  # for a pattern that it cannot read, tokenizers raises nothing narrower
        return False
    if hiding.lower_case:
        steps.append(normalizers.Lowercase())
    rewriting = normalizers.Sequence(steps)
    if any(rewriting.normalize_str(text) != hiding.applied(text) for text in texts):
        return False
    classifier.preprocessor = as_general(tokenizer)
    backend = classifier.preprocessor.backend_tokenizer
    backend.normalizer = normalizers.Sequence([*steps, *filter(None, [backend.normalizer])])
    return True


def erase_in_head(classifier: Classifier, edits: Sequence[Edit], rows: Sequence[Row], device: torch.device) -> None:
    """LEACE (Belrose et al. 2023): the least change after which no plane divides edited rows from others."""
    rng = np.random.default_rng(0)
    copies = [
        (edit.name + each.value, row | each.changed)
        for edit in edits
        for row in rows
        if (each := next(edit.differing(row, rng), None))
    ]
    every = [*rows, *(row for _, row in copies)]
    encoded = classifier.encode([[row[name] for row in every] for name in rows[0]], device, keep=False)
    features = pooled_states(classifier.network, encoded, len(classifier.classes), device).astype(float)
    forms = np.array([""] * len(rows) + [form for form, _ in copies])
    names, counts = np.unique(forms, return_counts=True)
    projection, mean = erasure(features, forms[:, None] == names[np.argsort(-counts)[:_MOST_FORMS]])
    with torch.no_grad():
        weight = classifier.head.weight.cpu().double().numpy()
        classifier.head.weight.copy_(torch.tensor(weight @ projection))
    classifier.shift_logits(weight @ (mean - projection @ mean))


def erasure(features: np.ndarray, concepts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """P and μ, so that μ + P(x − μ) has no covariance with the concepts."""
    mean = features.mean(axis=0)
    centred = features - mean
    covariance, towards = centred.T @ centred / len(centred), centred.T @ concepts / len(centred)
    identity = np.eye(len(covariance))
    whitened = np.linalg.solve(covariance + _RIDGE * covariance.diagonal().mean() * identity, towards)
    return identity - towards @ np.linalg.pinv(towards.T @ whitened, rcond=1e-8) @ whitened.T, mean


class Faithful(Objective):
    """Holds a network to the `wanted` probabilities of each row."""

    wanted: Tensor

    def __init__(self, wanted: np.ndarray, *, are_separate: bool) -> None:
        super().__init__()
        self.register_buffer("wanted", torch.tensor(wanted).float(), persistent=False)
        self.are_separate = are_separate

    def loss(self, logits: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        if self.are_separate:
            return functional.binary_cross_entropy_with_logits(logits, self.wanted[rows], reduction="none").sum(dim=1)
        return functional.cross_entropy(logits, self.wanted[rows], reduction="none")


@dataclass(frozen=True)
class _Last(Validation):
    """The repair's own test judges the result, so no epoch is chosen here."""

    def outputs(self, network: nn.Module, device: torch.device) -> np.ndarray:
        return predict_logits(network, self.encoded, device, "Validating")

    def score(self, outputs: np.ndarray) -> tuple[float, ...]:
        return (0,)

    def figures(self, outputs: np.ndarray) -> dict[str, float]:
        return {"validation_loss": 0}


def tune(
    classifier: Classifier,
    data: Examples,
    wanted: np.ndarray,
    edits: Sequence[TrainingEdit],
    environment: FitEnvironment,
    seed: int,
    given: dict,
) -> None:
    """`data` has the likeliest of the `wanted` answers as its labels. `given` are the user's own training options."""
    epochs = min(-(-_UPDATES * _BATCH_SIZE // len(data)), _MOST_EPOCHS)
    brief = Schedule(
        epochs=epochs,
        max_steps=_UPDATES,
        batch_size=_BATCH_SIZE,
        dropout=False,
        learning_rate=classifier.usual_schedule.learning_rate,
    )
    if "epochs" in given:
        brief = replace(brief, max_steps=None)
    schedule = suited(brief, classifier.trainable, environment.device).overridden(**given)
    objective: Objective = Faithful(wanted, are_separate=data.schema.target is ManyOf)
    if edits:
        objective = WithEdits(objective, edits, data, classifier.batch_of, seed)
    encoded: Encoded = classifier.encode(data.inputs, environment.device, keep=False)
    validation = _Last(
        classifier.encode([cells[:2] for cells in data.inputs], environment.device, keep=False),
        after_step=schedule.steps(len(data)),
    )
    fit(
        classifier.trainable,
        encoded,
        data.target.labels,
        objective=objective,
        validation=validation,
        schedule=schedule,
        seed=seed,
        environment=environment,
    )
