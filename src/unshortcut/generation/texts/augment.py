"""`generator augment`: a file's rows, and for each a new one with every other label."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from unshortcut.core import processes
from unshortcut.core.console import note, progress
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.job import job
from unshortcut.data.cells import digest_of_cells
from unshortcut.data.labels import UNLABELLED
from unshortcut.data.names import words_of
from unshortcut.data.nested import prepared
from unshortcut.data.tables import Table, read_table
from unshortcut.data.writing import check_destination, write_table
from unshortcut.generation.decoding import Decoding, write
from unshortcut.generation.new_rows import NewRows
from unshortcut.generation.options import AugmentOptions
from unshortcut.generation.results import Augmentation
from unshortcut.generation.texts.model import TextGenerator
from unshortcut.generation.texts.readers import (
    AnyReader,
    PromptedReader,
    load_checker,
    read_pairs,
)
from unshortcut.generation.verdict import of_augmentation
from unshortcut.models.devices import choose_device
from unshortcut.report.publishing import publish
from unshortcut.runs import arrays, cache
from unshortcut.runs.arrays import Arrays
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.tasks import augmented
from unshortcut.tasks.columns import match_columns
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.splits import sample_rows
from unshortcut.tasks.targets import OneOf
from unshortcut.training.validation import weights_of

_TEXTS_KEPT_AT_ONCE = 512


@job(AugmentOptions)
def augment(options: AugmentOptions) -> Augmentation:
    folder = RunFolder(options.run)
    settings, manifest = folder.generating("generator"), folder.manifest()
    input, target = settings.input, settings.target
    out = check_destination(options.out)
    if options.min_probability >= 1:
        raise InputError(f"{flag('--min-probability')} is a share below 1, not {options.min_probability}.")

    table = prepared(read_table(options.data), options.rename)
    column, labels = _columns_and_labels(table, manifest)
    labelled = np.flatnonzero(labels != UNLABELLED)
    frame = pd.DataFrame({name: Text().read(table, column[name]) for name in manifest.inputs}, dtype=object)
    real = Examples(table.name, manifest.schema, frame.iloc[labelled], OneOf.of(manifest.classes, labels[labelled]))
    sources = np.arange(len(real))
    if options.max_rows and options.max_rows < len(real):
        sources = sample_rows(real.target.labels, options.max_rows)

    reader = load_checker(options.classifier or folder.critic, real, options)
    if isinstance(reader, PromptedReader):
        reader.announce(real, len(sources) * (len(manifest.classes) - 1) * options.candidates)
    if not reader.is_trained:
        raise InputError(
            f"{flag('--classifier', options.classifier)} was not trained on the labels {listed(manifest.classes)}."
        )
    some, position, device = real.take(sources), manifest.inputs.index(target), choose_device(options.device)
    decodings = [Decoding(options.beams), *(Decoding(1, seed) for seed in range(1, options.candidates))]
    writer = _Writer(TextGenerator.load(folder.exported_model), reader, position, decodings, device)
    written = writer.for_other_labels(np.array(some.texts(input), dtype=object), some.target.labels)

    is_sure = written["accepted"] & (written["probability"] >= options.min_probability)
    new = NewRows.of(real, input, target, written.assign(source=sources[written["source"]], accepted=is_sure))
    if options.filter:
        new = new.filtered()
    if processes.is_writer():
        spelled = _label_cells(table.frame[column[manifest.label]], labels, manifest.classes)
        rows = new.rows.assign(source=labelled[new.rows["source"]])
        write_table(out, _marked(table.frame, rows, column[target], column[manifest.label], spelled))
    results = new.summary(table.name, str(options.out), len(table.frame))
    return publish(results, of_augmentation)


@dataclass(frozen=True)
class _Writer:
    """`position` is the written text's place in the reader's pairs."""

    generator: TextGenerator
    reader: AnyReader
    position: int
    decodings: list[Decoding]
    device: torch.device

    def for_other_labels(self, inputs: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
        rows, asked = np.nonzero(labels[:, None] != np.arange(len(self.reader.classes)))
        texts, probabilities = self.best_texts(inputs[rows].tolist(), asked)
        wanted, accepted = probabilities[np.arange(len(rows)), asked], probabilities.argmax(axis=1) == asked
        return pd.DataFrame(
            {"source": rows, "label": asked, "text": texts, "probability": wanted, "accepted": accepted & (wanted > 0)}
        )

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
        probabilities = np.array([read_pairs(self.reader, inputs, each, self.position, self.device) for each in texts])
        is_new = [[words_of(text) not in ([], words_of(inputs[at])) for at, text in enumerate(each)] for each in texts]
        best = (probabilities[:, rows, treatments] + is_new).argmax(axis=0)
        chosen = [texts[candidate][row] for row, candidate in enumerate(best)]
        return {"texts": arrays.pack_json(chosen), "probabilities": probabilities[best, rows]}


def _columns_and_labels(table: Table, manifest: Manifest) -> tuple[dict[str, str], np.ndarray]:
    if taken := [name for name in augmented.COLUMNS if name in table.columns]:
        raise InputError(
            f"{table.name} already has the columns {listed(taken)}, which mark new rows. Give the file that it was "
            f"made from or, if they are your own, pass {flag('--rename', f'{taken[0]}=OTHER')}."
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


def _label_cells(cells: pd.Series, labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    """Each class as this file writes it, so that a column of numbers stays one."""
    written = dict(zip(labels.tolist(), cells.tolist(), strict=True))
    return pd.Series([written.get(k, name) for k, name in enumerate(classes)], dtype=object).to_numpy()


def _marked(
    frame: pd.DataFrame, rows: pd.DataFrame, target: str, label: str, spelled: np.ndarray
) -> list[pd.DataFrame]:
    """The real rows, and the new `rows`."""
    sources, new = rows["source"].to_numpy(), {target: rows["text"].to_numpy(), label: spelled[rows["label"]]}
    marks = [(False, np.arange(len(frame)), "original"), (True, sources, "model-labelled")]
    original, generated = (dict(zip(augmented.COLUMNS, each, strict=True)) for each in marks)
    return [frame.assign(**original), frame.iloc[sources].assign(**new, **generated)]
