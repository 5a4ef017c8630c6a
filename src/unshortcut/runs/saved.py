"""What lies beside the weights in the folder of a trained model."""

from pathlib import Path

import numpy as np
import pandas as pd

from unshortcut import files
from unshortcut.data.choices import LETTERS
from unshortcut.results.models import TrainingResult
from unshortcut.results.plain import from_plain, to_plain

_RESULT, _VALIDATION = "training.json", "validation.parquet"


def save_result(folder: Path, result: TrainingResult) -> None:
    files.write_json(folder / _RESULT, to_plain(result))


def saved_result(folder: Path) -> TrainingResult:
    with files.reading(folder / _RESULT) as path:
        return from_plain(TrainingResult, files.read_json(path))


def save_validation_logits(folder: Path, logits: np.ndarray, classes: list[str]) -> None:
    # A model that scores choices has one output, and logits for each place.
    pd.DataFrame(logits, columns=classes if len(classes) > 1 else LETTERS[: logits.shape[1]]).to_parquet(
        folder / _VALIDATION, write_page_checksum=True
    )


def saved_validation_logits(folder: Path) -> np.ndarray:
    with files.reading(folder / _VALIDATION) as path:
        return pd.read_parquet(path, page_checksum_verification=True).to_numpy()
