"""Dividing a batch into parts whose gradients add up to its own, to bound both its memory and its padding.

One long text pads its whole batch. A GPU then raises an error that we can explain, but a CPU's process is killed.
"""

from dataclasses import dataclass

import numpy as np
from torch import nn
from transformers import PreTrainedModel

from unshortcut import processes

_MOST_BYTES = 1.5e9
# Padding of this size takes about as long as one more pass through the network.
_BYTES_WORTH_A_PART = 5e7
# What the backward pass keeps, measured on BERT with dropout.
_BYTES_FOR_A_UNIT, _BYTES_FOR_AN_ATTENTION_WEIGHT = 7, 14


@dataclass(frozen=True)
class Footprint:
    """A token passes `units` inputs or outputs of matrices, and `heads` attention heads, over all layers."""

    units: int
    heads: int

    @classmethod
    def of(cls, network: nn.Module) -> "Footprint | None":
        """None for a network that reads no tokens. Those for pictures often normalise over the whole batch."""
        modules = list(network.modules())
        model = next((each for each in modules if isinstance(each, PreTrainedModel)), None)
        if model is None or model.main_input_name != "input_ids":
            return None
        weights = (each.parameters(recurse=False) for each in modules if not isinstance(each, nn.Embedding))
        config = model.config.get_text_config()
        return cls(
            units=sum(max(weight.shape) for own in weights for weight in own if weight.ndim == 2),
            heads=getattr(config, "num_attention_heads", 0) * getattr(config, "num_hidden_layers", 0),
        )

    def of_rows(self, lengths: np.ndarray) -> np.ndarray:
        """In bytes."""
        lengths = lengths.astype(float).clip(min=1)
        return lengths * (_BYTES_FOR_A_UNIT * self.units + _BYTES_FOR_AN_ATTENTION_WEIGHT * self.heads * lengths)

    def divide(self, lengths: np.ndarray) -> list[np.ndarray]:
        """The positions in each part. Every process cuts at the same places, since they take each pass together."""
        order = np.argsort(-lengths, kind="stable")
        sizes = np.max(processes.gather(self.of_rows(lengths[order])), axis=0)
        cuts = [0]
        for row, size in enumerate(sizes[1:], 1):
            padded = sizes[cuts[-1]]
            is_full = padded * (row - cuts[-1] + 1) > _MOST_BYTES
            if is_full or (padded - size) * (len(sizes) - row) > _BYTES_WORTH_A_PART:
                cuts.append(row)
        return np.split(order, cuts[1:])
