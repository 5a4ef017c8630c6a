"""Any Hugging Face image classifier or backbone: fine-tuned, from scratch, or frozen."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn
from transformers import AutoModelForImageClassification
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.settings import ModelChoice, Schedule
from unshortcut.data.cells import digest_of_cells
from unshortcut.data.pictures import Picture
from unshortcut.models import hub
from unshortcut.models.classifier import Classifier, Inputs
from unshortcut.models.encoded import Encoded, Features, HeadAlone, pooled_states
from unshortcut.runs import cache

_PIXELS_IN_A_TOKEN = 256
# Each holds one picture at its full size.
_MOST_DECODERS = 8
_IMAGENET_MEAN, _IMAGENET_SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], dtype=np.float32)


class ImageClassifier(Classifier):
    auto_class = AutoModelForImageClassification

    def __init__(self, choice: ModelChoice, *, seed: int = 0, only_asked: bool = False) -> None:
        if choice.max_length:
            raise InputError(
                f"{flag('--max-length')} is for text, and this input is pictures. Did you mean {flag('--image-size')}?"
            )
        super().__init__(choice, seed=seed, only_asked=only_asked)
        self.preprocessor = hub.load(AutoImageProcessor, choice.name, backend="pil")
        if choice.image_size:
            _resize(self.preprocessor, choice.image_size)
        blank = self._pixels([Image.new("RGB", (96, 64))])
        self.side = blank.shape[-1]
        try:
            with torch.no_grad():
                self.network.eval()(pixel_values=blank)
        except (ValueError, RuntimeError) as error:
            raise InputError(
                f"{choice.name} cannot take pictures of {self.side} pixels ({error}). Change {flag('--image-size')}."
            ) from error

    @property
    def resolved_choice(self) -> ModelChoice:
        return replace(self.choice, image_size=self.side)

    @property
    def usual_schedule(self) -> Schedule:
        if self.choice.freeze:
            return Schedule(epochs=30, learning_rate=3e-3, batch_size=64, patience=30)
        if self.choice.from_scratch:
            return Schedule(
                epochs=120,
                learning_rate=1e-3,
                batch_size=128,
                optimizer="adamp",
                decay="cosine",
                warmup=0,
                patience=120,
            )
        is_transformer = hasattr(self.config, "num_attention_heads")
        return Schedule(epochs=3, learning_rate=3e-5) if is_transformer else super().usual_schedule

    @property
    def trainable(self) -> nn.Module:
        return HeadAlone(self.head) if self.choice.freeze else self.network

    def encode(self, inputs: Inputs, device: torch.device, *, keep: bool = True, swap: bool = False) -> Encoded:
        pixels = Pixels(inputs[0], self._pixels, self.side, augment=self.choice.from_scratch)
        if not self.choice.freeze:
            return pixels
        if not keep:
            return Features(self._pooled(pixels, device))
        entry = cache.entry("features", self.digest(with_head=False), digest_of_cells(inputs))
        return Features(cache.cached(entry, lambda: {"pooled": self._pooled(pixels, device)})["pooled"])

    def batch_of(self, inputs: Inputs) -> dict[str, Tensor]:
        return {"pixel_values": torch.cat([self._pixels([picture.open()]) for picture in inputs[0]])}

    def example_batch(self) -> dict[str, Tensor]:
        return {"pixel_values": self._pixels([Image.new("RGB", (96, 64))] * 2)}

    def preprocessing(self) -> str:
        sample = Image.linear_gradient("L").resize((96, 64)).convert("RGB")
        return cache.digest(self._pixels([sample]).float().numpy())

    def _pixels(self, images: list[Image.Image]) -> Tensor:
        return self.preprocessor(images=images, return_tensors="pt")["pixel_values"].to(self.network.dtype)

    def _pooled(self, pixels: Encoded, device: torch.device) -> np.ndarray:
        return pooled_states(self.network, pixels, len(self.classes), device)


class Pixels(Encoded):
    """Pictures, decoded in threads, one batch ahead."""

    def __init__(
        self, pictures: Sequence[Picture], convert: Callable[[list[Image.Image]], Tensor], side: int, *, augment: bool
    ) -> None:
        self._pictures, self._convert, self._augment = pictures, convert, augment
        self.lengths = np.full(len(pictures), max(side**2 // _PIXELS_IN_A_TOKEN, 8))
        self._decoders = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_DECODERS))
        self._started: dict[tuple[int, int | None], Future[Tensor]] = {}

    @classmethod
    def square(cls, pictures: Sequence[Picture], side: int) -> "Pixels":
        """Centre crops with ImageNet's normalisation, for networks that come with no image processor."""

        def convert(images: list[Image.Image]) -> Tensor:
            values = np.array([ImageOps.fit(image, (side, side)) for image in images], dtype=np.float32) / 255
            return torch.from_numpy((values - _IMAGENET_MEAN) / _IMAGENET_SPREAD).permute(0, 3, 1, 2)

        return cls(pictures, convert, side, augment=False)

    def batch(self, rows: np.ndarray, draws: np.ndarray | None = None) -> dict[str, Tensor]:
        started, self._started = self._start(rows, draws), {}
        return {"pixel_values": torch.cat([each.result() for each in started])}

    def expect(self, rows: np.ndarray, draws: np.ndarray | None = None) -> None:
        self._start(rows, draws)

    def _start(self, rows: np.ndarray, draws: np.ndarray | None) -> list[Future[Tensor]]:
        wanted = list(zip(rows, draws if self._augment and draws is not None else repeat(None), strict=False))
        for each in wanted:
            if each not in self._started:
                self._started[each] = self._decoders.submit(self._decoded, *each)
        return [self._started[each] for each in wanted]

    def _decoded(self, row: int, draw: int | None) -> Tensor:
        image = self._pictures[row].open()
        return self._convert([image if draw is None else _cropped_and_mirrored(image, draw)])


def _cropped_and_mirrored(image: Image.Image, draw: int) -> Image.Image:
    rng = np.random.default_rng(draw)
    width, height = (max(round(side * rng.uniform(0.6, 1)), 1) for side in image.size)
    left, top = int(rng.integers(image.width - width + 1)), int(rng.integers(image.height - height + 1))
    cropped = image.crop((left, top, left + width, top + height))
    return ImageOps.mirror(cropped) if rng.random() < 0.5 else cropped


def _resize(processor: Any, side: int) -> None:
    """Make the processor give `side` pixels, keeping the proportion of its resize to its crop."""
    names = [name for name in ("crop_size", "size") if getattr(processor, name, None)]
    if not getattr(processor, "do_center_crop", False):
        names = ["size"]
    sizes = {name: {key: value for key, value in dict(getattr(processor, name)).items() if value} for name in names}
    scale = side / min(sizes[names[0]].values())
    for name, size in sizes.items():
        setattr(
            processor,
            name,
            type(getattr(processor, name))(**{key: round(value * scale) for key, value in size.items()}),
        )
