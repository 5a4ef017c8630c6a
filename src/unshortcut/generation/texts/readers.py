"""The classifiers that read what a generator writes: its critic, its judge, and the filter of `augment`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from unshortcut.core.errors import InputError
from unshortcut.core.settings import ModelChoice, Schedule
from unshortcut.generation.generator import Memory
from unshortcut.models import hub
from unshortcut.models.encoded import predict_logits
from unshortcut.models.text import TextClassifier
from unshortcut.runs import arrays
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import OneOf
from unshortcut.training.fit import FitEnvironment, fit_or_recall
from unshortcut.training.objective import Plain
from unshortcut.training.optimisers import suited
from unshortcut.training.validation import ByAccuracy, read_weights, weights_of

_OWN_WEIGHTS = "encoder_classifier.safetensors"
_EPOCHS = 2
_LEAST_UPDATES = 200
_MOST_EPOCHS = 10


class EncoderClassifier(TextClassifier):
    """The encoder of an encoder-decoder, with a head. T5's and BART's own classifiers cannot read soft tokens."""

    def save(self, folder: Path) -> None:
        hub.save(folder, self.config, self.preprocessor)
        arrays.save(folder / _OWN_WEIGHTS, weights_of(self.network))

    def _load_network(self) -> None:
        name = self.choice.name
        saved = Path(name, _OWN_WEIGHTS)
        self.untrained = not saved.exists()
        if self.untrained:
            whole = hub.load_weights(AutoModel, name, seed=self._seed)
        else:
            whole = hub.build(AutoModel, name, self.config, seed=self._seed)
        self.network = _PooledEncoder(whole.get_encoder(), self.config)
        if not self.untrained:
            read_weights(self.network, saved)


class _PooledEncoder(nn.Module):
    def __init__(self, encoder: Any, config: Any) -> None:
        super().__init__()
        self.base_model, width = encoder, encoder.config.get_text_config().hidden_size
        self.config = config
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, config.num_labels)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.base_model.get_input_embeddings()

    def num_parameters(self, **options: bool) -> int:
        return self.base_model.num_parameters(**options)

    def forward(self, attention_mask: Tensor, token_type_ids: Tensor | None = None, **tokens: Tensor) -> dict:
        states = self.base_model(attention_mask=attention_mask, **tokens)[0]
        return {"logits": self.head(self.norm(Memory(states, attention_mask).pooled()))}


def load_reader(name: str | Path, classes: Sequence[str], *, seed: int = 0) -> TextClassifier:
    """The model, or a run's own, with one output for each class. It `is_trained` if it knew them all by name."""
    if run := RunFolder.at(name):
        check_classifies_pairs(run)
        run.check_has_model()
        name = run.exported_model
    config = hub.load(AutoConfig, str(name))
    is_classifier = any(each.endswith("ForSequenceClassification") for each in config.architectures or [])
    kind = EncoderClassifier if config.is_encoder_decoder and not is_classifier else TextClassifier
    reader = kind(ModelChoice(name=str(name)), seed=seed)
    reader.fit_head_to(classes)
    return reader


def check_classifies_pairs(run: RunFolder) -> None:
    manifest, _ = run.trained()
    if len(manifest.inputs) != 2 or manifest.task != OneOf.name:
        raise InputError(f"{run.path} does not give pairs of texts one label each. Give a run that does.")


def read_pairs(
    reader: TextClassifier, inputs: list[str], texts: list[str], position: int, device: torch.device
) -> np.ndarray:
    """Its probabilities, where `position` is the place of the `texts` in a pair."""
    if not inputs:
        return np.empty((0, len(reader.classes)))
    pairs = reader.encode([inputs, texts] if position else [texts, inputs], device, keep=False)
    return softmax(predict_logits(reader.network, pairs, device, "Checking labels"), axis=1)


def teach(
    reader: TextClassifier, train: Examples, valid: Examples, like: Schedule, environment: FitEnvironment
) -> None:
    """Train a reader on the generator's own rows, unless it came trained. Runs on the same rows share the result."""
    if reader.is_trained:
        return
    reader.separate_pairs()
    epochs = min(max(_EPOCHS, _LEAST_UPDATES * like.batch_size // len(train)), _MOST_EPOCHS)
    shared = {name: getattr(like, name) for name in ("batch_size", "accumulation", "precision", "max_steps")}
    if isinstance(reader, EncoderClassifier):
        shared["learning_rate"] = like.learning_rate
    encoded, start = reader.encode(train.inputs, environment.device), reader.digest()
    reader.scale_new_head(encoded, environment.device)
    usual = suited(reader.usual_schedule, reader.network, environment.device)
    fit_or_recall(
        (start, train.digest, valid.digest),
        reader.network,
        encoded,
        train.target.labels,
        objective=Plain(train.target),
        validation=ByAccuracy(reader.encode(valid.inputs, environment.device), valid.target),
        schedule=replace(usual, epochs=epochs, dropout=False, **shared),
        seed=0,
        environment=environment,
    )
