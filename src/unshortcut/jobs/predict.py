"""`predict`: label new rows with a run's debiased model."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from unshortcut import processes
from unshortcut.console import note, progress
from unshortcut.data.columns import match_columns
from unshortcut.data.examples import checked_input
from unshortcut.data.tables import Source, read_chunks
from unshortcut.data.writing import check_destination, with_columns, write_table
from unshortcut.errors import InputError
from unshortcut.jobs import common
from unshortcut.models import saved_classifier
from unshortcut.models.devices import choose_device
from unshortcut.models.encoded import predict_logits
from unshortcut.runs.folder import RunFolder


def predict(
    run: str | os.PathLike[str],
    data: Source,
    *,
    rename: Mapping[str, str] | None = None,
    trust_model: bool = False,
    device: str = "auto",
) -> pd.DataFrame:
    """Every row of `data`, in order, with its columns, `prediction` and a `probability_CLASS` for each class."""
    with common.job():
        frame = pd.concat(_labelled_chunks(RunFolder(run), data, rename or {}, device, trust_model), ignore_index=True)
    return frame.set_axis(data.index) if isinstance(data, pd.DataFrame) else frame


def predict_to_file(
    run: str | os.PathLike[str],
    data: Source,
    out: str | Path,
    *,
    rename: Mapping[str, str] | None = None,
    trust_model: bool = False,
    device: str = "auto",
) -> int:
    """Write what `predict` returns to a CSV, TSV, JSON Lines or Parquet file, in constant memory. Returns the rows."""
    with common.job():
        check_destination(Path(out), data)
        chunks = _labelled_chunks(RunFolder(run), data, rename or {}, device, trust_model)
        return write_table(Path(out), chunks) if processes.is_writer() else sum(map(len, chunks))


def _labelled_chunks(
    folder: RunFolder, data: Source, rename: Mapping[str, str], device_name: str, trust: bool
) -> Iterator[pd.DataFrame]:
    manifest, _ = folder.trained()
    if not folder.exported_model.exists():
        raise InputError(f"{folder.path} has no model yet. Repeat the command that started it to resume.")
    device = choose_device(device_name)
    classifier = saved_classifier(folder.exported_model, manifest.modality, trust=trust)
    classes, truncated = np.array(manifest.classes, dtype=object), 0

    with progress("Rows predicted", None) as advance:
        for chunk in read_chunks(data, split="test"):
            renamed = chunk.renamed(rename)
            found = match_columns(renamed, manifest.inputs)
            inputs = [checked_input(renamed, found[name], manifest.modality) for name in manifest.inputs]
            encoded = classifier.encode(inputs, device, keep=False)
            probabilities = softmax(predict_logits(classifier.trainable, encoded, device).astype(float), axis=1)
            added = {f"probability_{name}": column for name, column in zip(classes, probabilities.T, strict=True)}
            yield with_columns(chunk.frame, {"prediction": classes[probabilities.argmax(axis=1)], **added})
            truncated += encoded.truncated
            advance(len(encoded))
    if truncated:
        note(f"{truncated:,} rows were cut to {classifier.resolved_choice.max_length} tokens.")
