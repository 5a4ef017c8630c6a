"""The classifiers that read what a generator writes: its critic, its judge, and the filter of `augment`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.options import DataOptions, LlmOptions
from unshortcut.core.settings import ModelChoice, Schedule
from unshortcut.generation.generator import Memory
from unshortcut.models import hub
from unshortcut.models.classifier import Inputs
from unshortcut.models.encoded import predict_logits
from unshortcut.models.llm import is_prompted
from unshortcut.models.llm.prompted import Prompted
from unshortcut.models.scorers.base import Task
from unshortcut.models.text import TextClassifier
from unshortcut.runs import arrays, cache
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.examples import Examples, Schema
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
    if is_prompted(name):
        raise InputError(f"{name} can judge or filter written texts, but this takes a model that runs here.")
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


class PromptedReader:
    """A prompted model as a judge or a filter. Where it gives no answer, every class has a probability of 0."""

    is_trained = True

    def __init__(self, name: str, schema: Schema, classes: Sequence[str], options: LlmOptions) -> None:
        self.classes, self._inputs = list(classes), schema.inputs
        self._model = Prompted(name, Task(schema, tuple(classes), DataOptions()), options)
        if len(self._model.classes) != len(classes):
            raise InputError(f"Give {flag('--class')} once for each of {listed(classes)}, in that order.")

    def digest(self) -> str:
        return cache.digest(self._model.server.digest, self._model.prompt.text, self._model.classes)

    def announce(self, real: Examples, calls: int) -> None:
        self._model.announce(real.frame[list(self._inputs)].head(1000).to_dict("records"), calls)

    def probabilities(self, pairs: Inputs) -> np.ndarray:
        rows = pd.DataFrame(dict(zip(self._inputs, pairs, strict=True)), dtype=object)
        found = self._model.probabilities(rows)
        if unanswered := int(found.isna().all(axis=1).sum()):
            note(
                f"{self._model.name} gave no answer to {unanswered:,} of {len(rows):,} texts, which count as not "
                "agreed."
            )
        return found.fillna(0).to_numpy()


AnyReader = TextClassifier | PromptedReader


def load_checker(name: str | Path, data: Examples, options: LlmOptions) -> AnyReader:
    """A reader that is only asked, and so may be a prompted model."""
    return (
        PromptedReader(str(name), data.schema, data.classes, options)
        if is_prompted(name)
        else load_reader(name, data.classes)
    )


def probabilities_of(reader: AnyReader, pairs: Inputs, device: torch.device, title: str) -> np.ndarray:
    if isinstance(reader, PromptedReader):
        return reader.probabilities(pairs)
    return softmax(predict_logits(reader.network, reader.encode(pairs, device, keep=False), device, title), axis=1)


def check_classifies_pairs(run: RunFolder) -> None:
    manifest, _ = run.trained()
    if len(manifest.inputs) != 2 or manifest.task != OneOf.name:
        raise InputError(f"{run.path} does not give pairs of texts one label each. Give a run that does.")


def read_pairs(
    reader: AnyReader, inputs: list[str], texts: list[str], position: int, device: torch.device
) -> np.ndarray:
    """Its probabilities, where `position` is the place of the `texts` in a pair."""
    if not inputs:
        return np.empty((0, len(reader.classes)))
    return probabilities_of(reader, [inputs, texts] if position else [texts, inputs], device, "Checking labels")


def teach(reader: AnyReader, train: Examples, valid: Examples, like: Schedule, environment: FitEnvironment) -> None:
    """Train a reader on the generator's own rows, unless it came trained. Runs on the same rows share the result."""
    if isinstance(reader, PromptedReader) or reader.is_trained:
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
