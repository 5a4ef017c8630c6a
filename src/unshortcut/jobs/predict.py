"""`predict`: a label, a text or a caption for each new row, whichever the run was trained to give."""

from collections.abc import Iterator
from itertools import chain
from pkgutil import resolve_name

import pandas as pd

from unshortcut.core import processes
from unshortcut.core.console import note, progress
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.job import job
from unshortcut.core.options import PredictOptions
from unshortcut.data.nested import prepared
from unshortcut.data.tables import read_chunks
from unshortcut.data.writing import check_destination, write_table
from unshortcut.jobs.options import PredictToFileOptions
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.columns import match_columns

_LABELS = "unshortcut.models.scorers.predictors:LabelPredictor"
_OTHERS = {
    "choice": "unshortcut.models.scorers.predictors:ChoicePredictor",
    "generator": "unshortcut.generation.texts.predict:TextPredictor",
    "captioner": "unshortcut.generation.captions.predict:CaptionPredictor",
}


@job(PredictOptions)
def predict(options: PredictOptions) -> pd.DataFrame:
    """A classifier adds `prediction` and a `probability_CLASS` for each class. A generator adds `asked_for` and
    `prediction`, and a captioner `caption`.
    """
    frame = pd.concat(_predicted_chunks(options), ignore_index=True)
    return frame.set_axis(options.data.index) if isinstance(options.data, pd.DataFrame) else frame


@job(PredictToFileOptions)
def predict_to_file(options: PredictToFileOptions) -> int:
    """It writes what `predict` returns, in constant memory, and returns the number of rows."""
    out = check_destination(options.out)
    chunks = _predicted_chunks(options)
    return write_table(out, chunks) if processes.is_writer() else sum(map(len, chunks))


def _predicted_chunks(options: PredictOptions) -> Iterator[pd.DataFrame]:
    folder = RunFolder(options.run)
    manifest, rename, chunks = folder.manifest(), options.rename or {}, read_chunks(options.data, split="test")
    first = next(chunks)
    kind = manifest.task if manifest.kind == "train" else manifest.kind
    if kind in ("one_of", "many_of"):
        # Loading the model takes seconds, and a wrong column should not wait for that.
        match_columns(prepared(first, rename), manifest.inputs)
    elif options.threshold is not None and manifest.kind != "train":
        raise InputError(f"{flag('--threshold')} is for classifiers, and {folder.path} is a run of `{manifest.kind}`.")
    predictor = resolve_name(_OTHERS.get(kind, _LABELS))(folder, options)
    with progress("Rows predicted", None) as advance:
        for chunk in chain([first], chunks):
            yield predictor.extended(chunk.frame, prepared(chunk, rename).with_pictures_in(options.images))
            advance(len(chunk.frame))
    if predictor.truncated and manifest.settings:
        note(f"{predictor.truncated:,} rows were cut to {manifest.settings.model.max_length} tokens.")
