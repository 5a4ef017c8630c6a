"""The first stage of a pretrained ResNet, which sees texture and colour but no shapes."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from transformers import AutoConfig, AutoModel

from unshortcut.data.digests import digest_of_cells
from unshortcut.data.pictures import Picture
from unshortcut.errors import InputError
from unshortcut.models import hub
from unshortcut.models.encoded import map_rows
from unshortcut.models.images import Pixels
from unshortcut.runs import cache

_SIDE = 128


class EarlyLayers:
    def __init__(self, name: str | Path) -> None:
        config = hub.load(AutoConfig, str(name))
        if config.model_type != "resnet":
            raise InputError(f"--texture-model must be a ResNet, and {name} is a {config.model_type}.")
        config.depths, config.hidden_sizes = config.depths[:1], config.hidden_sizes[:1]
        config.stage_names = config.stage_names[:2]
        config.out_features = config.stage_names[-1:]
        config.num_labels = 2
        self.network = hub.load_weights(AutoModel, str(name), config=config)

    def save(self, folder: Path) -> None:
        hub.save(folder, self.network)

    def pooled(self, pictures: Sequence[Picture], device: torch.device) -> np.ndarray:
        """The mean of each channel after the first stage."""
        return self._run("pooled", pictures, device, lambda pixels: self.network(pixels).pooler_output.flatten(1))

    def gram(self, pictures: Sequence[Picture], device: torch.device) -> np.ndarray:
        """The Gram matrix of the first convolution's channels, flattened and scaled to unit length."""

        def read(pixels: Tensor) -> Tensor:
            channels = self.network.embedder.embedder(pixels).flatten(2)
            return torch.nn.functional.normalize((channels @ channels.mT).flatten(1))

        return self._run("gram", pictures, device, read)

    def _run(
        self, what: str, pictures: Sequence[Picture], device: torch.device, read: Callable[[Tensor], Tensor]
    ) -> np.ndarray:
        def compute() -> dict[str, np.ndarray]:
            pixels = Pixels.square(pictures, _SIDE)
            return {
                what: map_rows(
                    self.network, pixels, device, lambda batch: read(batch["pixel_values"]), "Reading textures"
                )
            }

        weights = [value.cpu().numpy() for value in self.network.state_dict().values()]
        return cache.cached(cache.entry("features", what, digest_of_cells([pictures]), *weights), compute)[what]
