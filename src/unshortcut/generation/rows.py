"""A generator's rows as the trainer takes them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from unshortcut.generation.generator import PADDING
from unshortcut.models.encoded import Encoded, map_rows
from unshortcut.training.validation import Validation

_TARGET_LENGTH_BANDS = 8


class Triples(Encoded):
    """An input, a treatment and a target for each row."""

    def __init__(self, sources: Encoded, treatments: np.ndarray, targets: Encoded) -> None:
        self.sources, self.treatments, self.targets = sources, treatments, targets
        self.lengths = sources.lengths + targets.lengths
        self.truncated = sources.truncated + targets.truncated

    @property
    def sort_keys(self) -> np.ndarray:
        """Both sides are padded, so rows with the same total can still waste much."""
        edges = np.quantile(self.targets.lengths, np.linspace(0, 1, _TARGET_LENGTH_BANDS + 1)[1:-1])
        return np.searchsorted(edges, self.targets.lengths) * (self.lengths.max() + 1) + self.sources.lengths

    def batch(self, rows: np.ndarray, draws: np.ndarray | None = None) -> dict[str, Tensor]:
        targets = self.targets.batch(rows)
        return {
            **self.sources.batch(rows),
            "treatments": torch.from_numpy(self.treatments[rows]),
            "targets": targets["input_ids"].masked_fill(targets["attention_mask"] == 0, PADDING),
        }


def row_losses(generator: nn.Module, rows: Encoded, device: torch.device, title: str) -> np.ndarray:
    return map_rows(generator, rows, device, lambda batch: generator(**batch)["nll"], title)


@dataclass(frozen=True)
class LikelihoodValidation(Validation):
    """Every objective keeps the epoch under which the real held-out targets are likeliest."""

    def outputs(self, network: nn.Module, device: torch.device) -> np.ndarray:
        return row_losses(network, self.encoded, device, "Validating")

    def score(self, outputs: np.ndarray) -> tuple[float, ...]:
        return (-float(outputs.mean()),)

    def figures(self, outputs: np.ndarray) -> dict[str, float]:
        return {"validation_loss": float(outputs.mean())}
