"""Starting from a model that knows entailment: which way round to put the task to it, and what its answers then mean.

Nothing is assumed from the names of columns or classes. Each way is tried on some training rows, and a logistic
regression from the model's outputs to the labels becomes the new head.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.stats import chi2
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from transformers import AutoConfig

from unshortcut.core.console import note
from unshortcut.core.settings import Framing, ModelChoice
from unshortcut.data.labels import ClassNames
from unshortcut.models import hub
from unshortcut.models.classifier import Inputs
from unshortcut.models.encoded import predict_logits
from unshortcut.models.text import TextClassifier
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.splits import sample_rows
from unshortcut.tasks.targets import OneOf

_ROWS, _TOKENS = (200, 600), 128
_MOST_CLASSES = 10
_BY_CHANCE = 0.005


def can_be_framed(data: Examples) -> bool:
    """A pair is a premise and a hypothesis. A single text needs one, which is made from the name of a class."""
    schema = data.schema
    if type(schema.modality) is not Text or schema.target is not OneOf:
        return False
    if len(schema.inputs) == 1:
        return len(data.classes) == 2 and any(map(_is_a_word, data.classes))
    return len(schema.inputs) == 2 and len(data.classes) <= _MOST_CLASSES


def knows_entailment(name: str) -> bool:
    return ClassNames(_outputs(name)).find("entailment") is not None


def has_these_classes(name: str, data: Examples) -> bool:
    own = ClassNames(_outputs(name))
    return all(own.find(each) is not None for each in data.classes)


def best_framing(choice: ModelChoice, train: Examples, device: torch.device) -> Framing | None:
    """None if the model's answers say no more about the labels than chance would. More rows are read only in doubt."""
    classifier = TextClassifier(replace(choice, framing=None), only_asked=True)
    classifier.preprocessor.model_max_length = min(classifier.preprocessor.model_max_length, _TOKENS)
    for rows in sorted({min(each, len(train)) for each in _ROWS}):
        if framing := _fitted(classifier, train.take(sample_rows(train.target.strata, rows)), device):
            first, last = train.schema.inputs[0], train.schema.inputs[-1]
            premise, hypothesis = (last, first) if framing.swapped else (first, framing.hypothesis or last)
            note(f"Training starts from {choice.name}, which is asked whether {premise!r} entails {hypothesis!r}.")
            return framing
    return None


def _fitted(classifier: TextClassifier, rows: Examples, device: torch.device) -> Framing | None:
    labels = rows.target.labels
    if len(set(labels)) < len(rows.classes):
        return None
    fits = []
    for framing, inputs in _ways(rows):
        encoded = classifier.encode(inputs, device, keep=False)
        logits = predict_logits(classifier.network, encoded, device, "Trying a start that knows entailment")
        regression = LogisticRegression(C=0.1).fit(logits.astype(float), labels)
        fits.append((log_loss(labels, regression.predict_proba(logits)), framing, regression))
    loss, framing, regression = min(fits, key=lambda fit: fit[0])

    shares = np.bincount(labels) / len(labels)
    evidence = 2 * len(labels) * (-shares @ np.log(shares) - loss)
    if chi2.sf(evidence, logits.shape[1] * (len(shares) - 1)) > _BY_CHANCE:
        return None
    weights, biases = regression.coef_, regression.intercept_
    if len(weights) == 1:
        weights, biases = np.vstack([-weights, weights]) / 2, np.hstack([-biases, biases]) / 2
    return replace(
        framing, weights=tuple(map(tuple, weights.round(4).tolist())), biases=tuple(biases.round(4).tolist())
    )


def _ways(rows: Examples) -> Iterator[tuple[Framing, Inputs]]:
    if len(rows.inputs) == 2:
        yield Framing(), rows.inputs
        yield Framing(swapped=True), rows.inputs[::-1]
        return
    for name in filter(_is_a_word, rows.classes):
        hypothesis = f"This text is {name.replace('_', ' ').lower()}."
        yield Framing(hypothesis=hypothesis), [rows.inputs[0], [hypothesis] * len(rows)]


def _is_a_word(name: str) -> bool:
    letters = name.replace("_", "").replace("-", "").replace(" ", "")
    return len(letters) > 2 and letters.isalpha()


def _outputs(name: str) -> list[str]:
    return list(map(str, hub.load(AutoConfig, name).id2label.values()))
