"""DeBERTa's attention with the same result and less work.

transformers projects all 512 relative positions in every layer, and copies them for every row of a batch. Here only
the distances that occur are projected, once, and the last layer works out the first token alone.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from unshortcut.models.speed import keep_first_token


def share_position_terms(network: Any) -> None:
    config = network.config
    if not (type(network).__module__.startswith("transformers.models.") and config.model_type == "deberta-v2"):
        return
    layers = network.base_model.encoder.layer
    first = layers[0].attention.self
    if not (first.relative_attention and first.share_att_key and set(first.pos_att_type) == {"c2p", "p2c"}):
        return
    for layer in layers:
        # A convolution beside the first layer needs all of its tokens.
        is_last = layer is layers[-1] and len(layers) > 1
        layer.attention.self.forward = partial(_attention, layer.attention.self, 1 if is_last else None)
        if is_last:
            layer.attention.output.register_forward_pre_hook(keep_first_token)


def _attention(
    layer: Any,
    queries: int | None,
    states: Tensor,
    mask: Tensor,
    *_: Any,
    relative_pos: Tensor,
    rel_embeddings: Tensor,
    **__: Any,
) -> tuple[Tensor, None]:
    def by_head(projection: nn.Module, values: Tensor) -> Tensor:
        return projection(values).unflatten(-1, (layer.num_attention_heads, -1)).transpose(-2, -3)

    span = layer.pos_ebd_size
    # An exported graph serves every length.
    reach = span if torch.compiler.is_exporting() else min(states.shape[1] - 1, span)
    positions = layer.pos_dropout(rel_embeddings[span - reach : min(span + reach + 1, 2 * span)])
    distance = (relative_pos[0, :queries] + reach).clamp(0, len(positions) - 1)

    query, key = by_head(layer.query_proj, states[:, :queries]), by_head(layer.key_proj, states)
    rows, heads = query.shape[:2]
    to_position = torch.einsum("bhqd,hpd->bhqp", query, by_head(layer.key_proj, positions))
    from_position = torch.einsum("bhkd,hpd->bhkp", key, by_head(layer.query_proj, positions))
    bias = to_position.gather(-1, distance.expand(rows, heads, -1, -1))
    bias = bias + from_position.gather(-1, distance.T.expand(rows, heads, -1, -1)).mT

    scale = (3 * query.shape[-1]) ** -0.5
    bias = (bias * scale).masked_fill(mask[:, :, :queries] == 0, torch.finfo(bias.dtype).min)
    dropout = layer.dropout.p if layer.training else 0.0
    mixed = functional.scaled_dot_product_attention(
        query, key, by_head(layer.value_proj, states), attn_mask=bias, dropout_p=dropout, scale=scale
    )
    # Not a view, which the ONNX exporter would trace with other strides than it then runs with.
    return torch.cat(mixed.unbind(dim=1), dim=-1), None
