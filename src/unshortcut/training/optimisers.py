"""The precision and the optimiser that suit a network and its device, with sparse updates of word embeddings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from unshortcut.core import processes
from unshortcut.core.settings import Schedule
from unshortcut.models.devices import has_bf16

_LEAST_ENTRIES = 2**20
# In a smaller network, the casts cost more than the faster products save.
_LEAST_WEIGHTS_FOR_BF16 = 3_000_000


def large_word_table(network: nn.Module) -> nn.Parameter | None:
    """The word embeddings, if they are many and are only looked up: as an output layer, every row gets a gradient."""
    tables = [module.weight for module in network.modules() if isinstance(module, nn.Embedding)]
    table = max(tables, key=Tensor.numel, default=None)
    if table is None or table.numel() < _LEAST_ENTRIES:
        return None
    return table if all(isinstance(module, nn.Embedding) for module in _readers(network, table)) else None  # type: ignore[return-value]


@contextmanager
def sparse_gradients(network: nn.Module, table: nn.Parameter) -> Iterator[None]:
    lookups = _readers(network, table)
    for lookup in lookups:
        lookup.sparse = True
    try:
        yield
    finally:
        for lookup in lookups:
            lookup.sparse = False


def clip_gradients(network: nn.Module, most: float) -> Tensor:
    """`clip_grad_norm_`, which itself refuses a sparse gradient."""
    gradients = []
    for parameter in network.parameters():
        gradient = parameter.grad
        if gradient is not None:
            parameter.grad = gradient.coalesce() if gradient.is_sparse else gradient
            gradients.append(parameter.grad.values() if gradient.is_sparse else gradient)
    norm = nn.utils.get_total_norm(gradients)
    nn.utils.clip_grads_with_norm_(network.parameters(), most, norm)
    return norm


class SparseAdamW(torch.optim.AdamW):
    """AdamW in which `table` has no momentum and no weight decay, so that an unused row stays where it is.

    A rare word then moves at once as far as momentum would have taken it. With `torch.optim.SparseAdam`, which keeps
    the momentum but applies it only while the word is in use, it would go a tenth of the way.
    """

    def __init__(self, groups: list[dict[str, Any]], *, table: nn.Parameter, **options: Any) -> None:
        others = [group | {"params": [each for each in group["params"] if each is not table]} for group in groups]
        super().__init__([*others, {"params": [table]}], fused=True, **options)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[-1]
        (table,), (_, decay) = group["params"], group["betas"]
        gradient, table.grad = table.grad.to_sparse(1).coalesce(), None
        (rows,), values, state = gradient.indices(), gradient.values(), self.state[table]
        if not state:
            state.update(step=table.new_zeros(()), squares=torch.zeros_like(table), used=table.new_zeros(len(table), 1))
        step = int(state["step"].add_(1))

        # A row's mean square catches up on the decay of the steps that it sat out.
        squares = state["squares"][rows].mul_(decay ** (step - state["used"][rows]))
        squares.addcmul_(values, values, value=1 - decay)
        state["squares"][rows], state["used"][rows] = squares, step
        size = squares.div_(1 - decay**step).sqrt_().add_(group["eps"])
        table.index_add_(0, rows, values / size, alpha=-group["lr"])
        return super().step(closure)


def _readers(network: nn.Module, table: Tensor) -> list[Any]:
    return [module for module in network.modules() if any(each is table for each in module.parameters(recurse=False))]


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
