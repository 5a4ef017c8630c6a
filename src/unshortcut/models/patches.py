"""A frozen backbone's view of a picture: one vector for the whole, and one for each cell of a coarse grid."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, layer_norm
from transformers import AutoModel
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from unshortcut.data.digests import digest_of_cells
from unshortcut.data.pictures import Picture
from unshortcut.errors import InputError
from unshortcut.models import hub
from unshortcut.models.encoded import map_rows
from unshortcut.models.images import Pixels
from unshortcut.runs import cache

_GRID = 3
_PICTURES_KEPT_AT_ONCE = 1024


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
            raise InputError(f"{name} cannot take pictures of {self.side} pixels. Change --image-size.") from error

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
