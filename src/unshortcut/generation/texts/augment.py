"""`generator augment`: a file's rows, and for each a new one with every other label."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax

from unshortcut import processes
from unshortcut.console import note, progress
from unshortcut.data.digests import digest_of_cells
from unshortcut.data.labels import UNLABELLED
from unshortcut.data.names import words_of
from unshortcut.data.tables import Table, read_table
from unshortcut.data.writing import check_destination, write_table
from unshortcut.errors import InputError, listed
from unshortcut.generation.decoding import Decoding, write
from unshortcut.generation.options import AugmentOptions
from unshortcut.generation.results import Augmentation
from unshortcut.generation.texts.model import TextGenerator
from unshortcut.generation.texts.readers import load_reader
from unshortcut.generation.verdict import of_augmentation
from unshortcut.job import job
from unshortcut.labelled import augmented
from unshortcut.labelled.columns import match_columns
from unshortcut.labelled.splits import sample_rows
from unshortcut.modalities import Text
from unshortcut.models.devices import choose_device
from unshortcut.models.encoded import predict_logits
from unshortcut.models.text import TextClassifier
from unshortcut.report.publishing import publish
from unshortcut.runs import arrays, cache
from unshortcut.runs.arrays import Arrays
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.targets import OneOf
from unshortcut.training.validation import weights_of

_REASONS = ("empty", "copy", "rejected", "duplicate")
_TEXTS_KEPT_AT_ONCE = 512


@job(AugmentOptions)
def augment(options: AugmentOptions) -> Augmentation:
    folder = RunFolder(options.run)
    settings, manifest = folder.generating("generator"), folder.manifest()
    check_destination(Path(options.out), options.data)
    if options.min_probability >= 1:
        raise InputError(f"--min-probability is a share below 1, not {options.min_probability}.")
    decodings = [Decoding(options.beams), *(Decoding(1, seed) for seed in range(1, options.candidates))]

    table = read_table(options.data).renamed(options.rename or {})
    column, labels = _columns_and_labels(table, manifest)
    inputs, targets = (
        np.array(Text().read(table, column[name]), dtype=object) for name in (settings.input, settings.target)
    )
    sources = np.flatnonzero(labels != UNLABELLED)
    if options.max_rows and options.max_rows < len(sources):
        sources = sources[sample_rows(labels[sources], options.max_rows)]
    rows, treatments = np.nonzero(labels[sources, None] != np.arange(len(manifest.classes)))
    rows = sources[rows]

    reader = load_reader(options.classifier or folder.critic, manifest.classes)
    if not reader.is_trained:
        raise InputError(f"--classifier {options.classifier} was not trained on the labels {listed(manifest.classes)}.")
    generator = TextGenerator.load(folder.exported_model)
    writer = _Writer(
        generator, reader, manifest.inputs.index(settings.target), decodings, choose_device(options.device)
    )
    texts, probabilities = writer.best_texts(inputs[rows].tolist(), treatments)

    wanted = probabilities[np.arange(len(rows)), treatments]
    accepted = (probabilities.argmax(axis=1) == treatments) & (wanted >= options.min_probability)
    outcomes = _outcomes(inputs, targets, rows, texts, accepted)
    kept = outcomes == "kept"
    spelled = _label_cells(table.frame[column[manifest.label]], labels, manifest.classes)
    new = {column[settings.target]: texts[kept], column[manifest.label]: spelled[treatments[kept]]}
    if processes.is_writer():
        write_table(Path(options.out), _marked(table.frame, rows[kept], new))

    by_label = {
        name: {each: int((outcomes[treatments == k] == each).sum()) for each in ("kept", *_REASONS)}
        for k, name in enumerate(manifest.classes)
    }
    results = Augmentation(
        data=table.name,
        out=str(options.out),
        rows=len(table.frame),
        asked=len(rows),
        kept=int(kept.sum()),
        dropped={reason: int((outcomes == reason).sum()) for reason in _REASONS},
        by_label=by_label,
    )
    return publish(results, of_augmentation)


@dataclass(frozen=True)
class _Writer:
    """`position` is the written text's place in the reader's pairs."""

    generator: TextGenerator
    reader: TextClassifier
    position: int
    decodings: list[Decoding]
    device: torch.device

    def best_texts(self, inputs: list[str], treatments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row the candidate that the reader prefers, with the reader's probabilities for it."""
        key = (cache.digest(weights_of(self.generator)), self.reader.digest(), self.position, self.decodings)
        parts = []
        with progress("New texts", len(inputs)) as advance:
            for start in range(0, len(inputs), _TEXTS_KEPT_AT_ONCE):
                some = inputs[start : start + _TEXTS_KEPT_AT_ONCE], treatments[start : start + _TEXTS_KEPT_AT_ONCE]
                entry = cache.entry("written", *key, digest_of_cells(some))
                parts.append(cache.cached(entry, lambda: self._best(*some)))  # noqa: B023 (called at once)
                advance(len(some[0]))
        texts = [text for part in parts for text in arrays.unpack_json(part["texts"])]
        return np.array(texts, dtype=object), np.concatenate([part["probabilities"] for part in parts])

    def _best(self, inputs: list[str], treatments: np.ndarray) -> Arrays:
        sources, rows = self.generator.encode(inputs), np.arange(len(inputs))
        texts = [write(self.generator, sources, treatments, each, self.device) for each in self.decodings]
        probabilities = np.array([self._read(inputs, candidate) for candidate in texts])
        is_new = [[words_of(text) not in ([], words_of(inputs[at])) for at, text in enumerate(each)] for each in texts]
        best = (probabilities[:, rows, treatments] + is_new).argmax(axis=0)
        chosen = [texts[candidate][row] for row, candidate in enumerate(best)]
        return {"texts": arrays.pack_json(chosen), "probabilities": probabilities[best, rows]}

    def _read(self, inputs: list[str], texts: list[str]) -> np.ndarray:
        pairs = self.reader.encode([inputs, texts] if self.position else [texts, inputs], self.device, keep=False)
        return softmax(predict_logits(self.reader.network, pairs, self.device, "Checking labels"), axis=1)


def _columns_and_labels(table: Table, manifest: Manifest) -> tuple[dict[str, str], np.ndarray]:
    if taken := [name for name in augmented.COLUMNS if name in table.columns]:
        raise InputError(
            f"{table.name} already has the columns {listed(taken)}, which mark new rows. Give the file that it was "
            f"made from or, if they are your own, pass --rename {taken[0]}=OTHER."
        )
    column = match_columns(table, [*manifest.inputs, manifest.label])
    found, rows = OneOf.read(table, column[manifest.label], manifest.reading, manifest.classes)
    if found.classes != manifest.classes or not len(rows):
        raise InputError(f"The rows of {table.name} must be labelled as one of {listed(manifest.classes)}.")
    if unlabelled := len(table.frame) - len(rows):
        note(f"{table.name}: {unlabelled:,} unlabelled rows are kept as they are, and get no new rows.")
    labels = np.full(len(table.frame), UNLABELLED)
    labels[rows] = found.labels
    return column, labels


def _outcomes(
    inputs: np.ndarray, targets: np.ndarray, rows: np.ndarray, texts: np.ndarray, accepted: np.ndarray
) -> np.ndarray:
    """Kept, or the first reason that applies. Texts are compared by their words."""
    real = [(tuple(words_of(given)), tuple(words_of(target))) for given, target in zip(inputs, targets, strict=True)]
    seen, outcomes = set(real), []
    for row, text, is_accepted in zip(rows, texts, accepted, strict=True):
        words = tuple(words_of(text))
        faults = not words, words in real[row], not is_accepted, (real[row][0], words) in seen
        outcomes.append(_REASONS[faults.index(True)] if any(faults) else "kept")
        if not any(faults):
            seen.add((real[row][0], words))
    return np.array(outcomes)


def _label_cells(cells: pd.Series, labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    """Each class as this file writes it, so that a column of numbers stays one."""
    written = dict(zip(labels.tolist(), cells.tolist(), strict=True))
    return pd.Series([written.get(k, name) for k, name in enumerate(classes)], dtype=object).to_numpy()


def _marked(frame: pd.DataFrame, rows: np.ndarray, new: Mapping[str, np.ndarray]) -> list[pd.DataFrame]:
    marks = [(False, np.arange(len(frame)), "original"), (True, rows, "model-labelled")]
    original, generated = (dict(zip(augmented.COLUMNS, each, strict=True)) for each in marks)
    return [frame.assign(**original), frame.iloc[rows].assign(**new, **generated)]
