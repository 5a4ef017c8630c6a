"""What a frozen model makes of its input: a picture's patches and texture, and a word's vector."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, layer_norm
from transformers import AutoConfig, AutoModel
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.settings import ModelChoice
from unshortcut.data.cells import digest_of_cells
from unshortcut.data.pictures import Picture
from unshortcut.models import hub
from unshortcut.models.encoded import map_rows
from unshortcut.models.images import Pixels
from unshortcut.models.text import load_tokenizer
from unshortcut.runs import arrays, cache
from unshortcut.runs.arrays import Arrays

_GRID = 3
_PICTURES_KEPT_AT_ONCE = 1024
_SIDE = 128


class Backbone:
    def __init__(self, name: str | Path, side: int | None) -> None:
        self.preprocessor = hub.load(AutoImageProcessor, str(name), backend="pil")
        self.network = hub.load_weights(AutoModel, str(name)).eval()
        blank = Image.new("RGB", (64, 64))
        self.side = side or self.preprocessor(images=[blank], return_tensors="pt")["pixel_values"].shape[-1]
        try:
            with torch.no_grad():
                self.width = self._patches({"pixel_values": self._pixels([blank])}).shape[-1]
        except (ValueError, RuntimeError) as error:
            raise InputError(
                f"{name} cannot take pictures of {self.side} pixels. Change {flag('--image-size')}."
            ) from error

    def features(self, pictures: Sequence[Picture], device: torch.device, *, keep: bool = True) -> np.ndarray:
        """(pictures, patches, width), in float16. They are cached piece by piece, so a long job resumes."""
        weights = (value.cpu().numpy() for value in self.network.state_dict().values())
        key = cache.digest(self._pixels([Image.linear_gradient("L").convert("RGB")]).numpy(), *weights)

        def of(some: Sequence[Picture], title: str) -> np.ndarray:
            def compute() -> dict[str, np.ndarray]:
                pixels = Pixels(some, self._pixels, self.side, augment=False)
                return {"patches": map_rows(self.network, pixels, device, self._patches, title).astype(np.float16)}

            entry = cache.entry("patches", key, digest_of_cells([some]))
            return (cache.cached(entry, compute) if keep else compute())["patches"]

        starts = range(0, len(pictures), _PICTURES_KEPT_AT_ONCE)
        return np.concatenate(
            [
                of(pictures[start : start + _PICTURES_KEPT_AT_ONCE], f"Reading pictures, part {part} of {len(starts)}")
                for part, start in enumerate(starts, 1)
            ]
        )

    def save(self, folder: Path) -> None:
        hub.save(folder, self.network, self.preprocessor)

    def _pixels(self, images: list[Image.Image]) -> Tensor:
        # Squeezed and not cropped, since a caption may name what is at the edge.
        squares = [image.resize((self.side, self.side), Image.Resampling.BICUBIC) for image in images]
        return self.preprocessor(images=squares, do_resize=False, do_center_crop=False, return_tensors="pt")[
            "pixel_values"
        ]

    def _patches(self, batch: dict[str, Tensor]) -> Tensor:
        states = self.network(**batch).last_hidden_state
        if states.ndim == 4:
            whole, grid = states.mean(dim=(2, 3)), states
        else:
            side = math.isqrt(states.shape[1])
            whole = states[:, 0] if states.shape[1] > side**2 else states.mean(dim=1)
            grid = states[:, -(side**2) :].mT.unflatten(2, (side, side))
        patches = torch.cat([whole[:, None], _cell_means(grid).flatten(2).mT], dim=1)
        return layer_norm(patches, patches.shape[-1:])


def _cell_means(grid: Tensor) -> Tensor:
    """`adaptive_avg_pool2d` as two products. On MPS that function refuses sides that the grid does not divide."""
    down, across = (adaptive_avg_pool1d(torch.eye(side, device="cpu"), _GRID).to(grid) for side in grid.shape[-2:])
    return down.T @ grid @ across


class EarlyLayers:
    def __init__(self, name: str | Path) -> None:
        config = hub.load(AutoConfig, str(name))
        if config.model_type != "resnet":
            raise InputError(f"{flag('--texture-model')} must be a ResNet, and {name} is a {config.model_type}.")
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


@dataclass(frozen=True)
class WordVectors:
    tokenizer: Any
    matrix: np.ndarray

    @staticmethod
    def pack(model: ModelChoice) -> Arrays:
        """The model's tokenizer and standardised embeddings, in the form that a run stores."""
        tokenizer = load_tokenizer(model.name)
        network = hub.load_weights(AutoModel, model.name)
        matrix = network.get_input_embeddings().weight.detach().numpy()
        matrix = (matrix - matrix.mean(axis=0)) / matrix.std()
        files = arrays.pack_folder(lambda folder: hub.save(folder, tokenizer))
        return {"matrix": matrix.astype(np.float16), **arrays.nest("tokenizer", files)}

    @classmethod
    def unpack(cls, packed: Arrays) -> "WordVectors":
        with arrays.unpacked_folder(arrays.unnest("tokenizer", packed)) as folder:
            tokenizer = load_tokenizer(str(folder))
        tokenizer.model_max_length = min(tokenizer.model_max_length, 512)
        return cls(tokenizer, packed["matrix"].astype(np.float32))

    def of_words(self, words: Sequence[str]) -> np.ndarray:
        """A unit vector for each word: the direction of the sum of its pieces."""
        pieces = self.tokenizer([f" {word}" for word in words], add_special_tokens=False, truncation=True)["input_ids"]
        vectors = np.stack([self.matrix[ids].sum(axis=0) for ids in pieces])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
