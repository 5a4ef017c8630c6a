"""Savings that leave a network's weights, and the function that it computes, as they are."""

import torch
from torch import Tensor, nn

# Their heads read only the first token, and their layers share BERT's layout.
_FIRST_TOKEN_MODELS = {"bert", "roberta", "xlm-roberta", "camembert", "electra"}


def first_token_only_in_last_layer(network: nn.Module) -> None:
    """After the last attention no token affects another, so all but the first can be dropped there."""
    config = getattr(network, "config", None)
    is_stock = type(network).__module__.startswith("transformers.models.")
    if is_stock and config and config.model_type in _FIRST_TOKEN_MODELS and not config.chunk_size_feed_forward:
        projection = network.get_submodule(
            f"{network.base_model_prefix}.encoder.layer.{config.num_hidden_layers - 1}.attention.output"
        )
        projection.register_forward_pre_hook(lambda _, states: tuple(each[:, :1] for each in states))


def cheapen_dropout(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Dropout:
                setattr(parent, name, CheapDropout(child.p).train(child.training))


class CheapDropout(nn.Dropout):
    """On a CPU, random numbers are most of dropout's cost. This cuts four 16-bit draws from each 64-bit one."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and 0 < self.p < 1):
            return super().forward(input)
        words = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        kept = words.view(torch.int16)[: input.numel()].view(input.shape) >= round(self.p * 2**16) - 2**15
        return input * kept.to(input.dtype).mul_(1 / (1 - self.p))
