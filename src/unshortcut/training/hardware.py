"""The precision and the optimiser that suit a network on the device at hand."""

from dataclasses import replace

import torch
from torch import nn

from unshortcut import processes
from unshortcut.models.devices import has_bf16
from unshortcut.settings import Schedule
from unshortcut.training.sparse import large_word_table

# In a smaller network, the casts cost more than the faster products save.
_LEAST_WEIGHTS_FOR_BF16 = 3_000_000


def suited(schedule: Schedule, network: nn.Module, device: torch.device, started: Schedule | None = None) -> Schedule:
    """A run that has `started` keeps what it chose then, wherever it is resumed."""
    if started:
        return replace(schedule, precision=started.precision, optimizer=started.optimizer)
    layers = (module for module in network.modules() if not isinstance(module, nn.Embedding))
    weights = sum(each.numel() for layer in layers for each in layer.parameters(recurse=False))
    if weights >= _LEAST_WEIGHTS_FOR_BF16 and processes.agree(has_bf16(device)):
        schedule = replace(schedule, precision="bf16")
    if device.type == "cpu" and schedule.optimizer == "adamw" and large_word_table(network) is not None:
        schedule = replace(schedule, optimizer="sparse-adamw")
    return schedule
