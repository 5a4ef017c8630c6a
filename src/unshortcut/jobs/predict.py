"""`predict`: a label, a text or a caption for each new row, whichever the run was trained to give."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from unshortcut import processes
from unshortcut.console import note, progress
from unshortcut.data.tables import Source, read_chunks
from unshortcut.data.writing import check_destination, write_table
from unshortcut.jobs import common
from unshortcut.jobs.predictors import Request, predictor_for
from unshortcut.models.devices import choose_device
from unshortcut.runs.folder import RunFolder


def predict(
    run: str | os.PathLike[str],
    data: Source,
    *,
    treatment: str | None = None,
    beams: int | None = None,
    rename: Mapping[str, str] | None = None,
    trust_model: bool = False,
    device: str = "auto",
) -> pd.DataFrame:
    """Every row of `data`, in order, with its columns and the run's own.

    A classifier adds `prediction` and a `probability_CLASS` for each class. A generator adds `asked_for` and
    `prediction`, for the given `treatment` or else each row's own. A captioner adds `caption`.
    """
    with common.job():
        request = Request(treatment, beams, choose_device(device), trust_model)
        frame = pd.concat(_predicted_chunks(RunFolder(run), data, rename or {}, request), ignore_index=True)
    return frame.set_axis(data.index) if isinstance(data, pd.DataFrame) else frame


def predict_to_file(
    run: str | os.PathLike[str],
    data: Source,
    out: str | Path,
    *,
    treatment: str | None = None,
    beams: int | None = None,
    rename: Mapping[str, str] | None = None,
    trust_model: bool = False,
    device: str = "auto",
) -> int:
    """Write what `predict` returns to a CSV, TSV, JSON Lines or Parquet file, in constant memory. Returns the rows."""
    with common.job():
        check_destination(Path(out), data)
        request = Request(treatment, beams, choose_device(device), trust_model)
        chunks = _predicted_chunks(RunFolder(run), data, rename or {}, request)
        return write_table(Path(out), chunks) if processes.is_writer() else sum(map(len, chunks))


def _predicted_chunks(
    folder: RunFolder, data: Source, rename: Mapping[str, str], request: Request
) -> Iterator[pd.DataFrame]:
    predictor = predictor_for(folder, request)
    with progress("Rows predicted", None) as advance:
        for chunk in read_chunks(data, split="test"):
            yield predictor.extended(chunk.frame, chunk.renamed(rename))
            advance(len(chunk.frame))
    if predictor.truncated:
        note(f"{predictor.truncated:,} rows were cut to {predictor.settings.model.max_length} tokens.")
