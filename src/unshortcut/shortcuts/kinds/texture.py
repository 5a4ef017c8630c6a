"""`texture`: a linear model on a pretrained ResNet's first stage, or MoCaD's BagNet, which sees small patches."""

from typing import ClassVar

import numpy as np
from torch import Tensor, nn

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.models.features import EarlyLayers
from unshortcut.models.images import Pixels
from unshortcut.runs import arrays
from unshortcut.shortcuts.kinds.networks import Neural
from unshortcut.shortcuts.linear import OnMeasurements
from unshortcut.tasks.examples import Examples


class EarlyTexture(OnMeasurements):
    def prepare(self, data: Examples) -> None:
        if self.config.texture_model is None:
            raise InputError(f"`texture` needs a {flag('--texture-model')}. `texture+model=bagnet` needs none.")
        layers = EarlyLayers(self.config.texture_model)
        self.arrays |= arrays.nest("layers", arrays.pack_folder(layers.save))

    def measure(self, data: Examples) -> np.ndarray:
        with arrays.unpacked_folder(arrays.unnest("layers", self.arrays)) as folder:
            return EarlyLayers(folder).pooled(data.inputs[0], self.config.device)


class BagNetTexture(Neural):
    """`width=64+depth=2` is the size of a ResNet-18. The defaults are for a CPU."""

    options: ClassVar[tuple[str, ...]] = (*Neural.options, "size", "width", "depth")
    default_epochs = 10

    def prepare(self, data: Examples) -> None:
        self.features(data, fitting=True)
        self.network()

    def features(self, data: Examples, *, fitting: bool) -> Pixels:
        return Pixels.square(data.inputs[0], self.whole_number("size", 64, least=16))

    def network(self) -> nn.Module:
        return BagNet(self.n_targets, width=self.whole_number("width", 16), depth=self.whole_number("depth", 1))


class BagNet(nn.Module):
    """Only the stem and the first block of two stages have 3 × 3 kernels, so each position sees 9 × 9 pixels."""

    def __init__(self, classes: int, *, width: int, depth: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [_convolution(3, width, kernel=3), nn.ReLU()]
        inputs = width
        for stage, (kernel, stride) in enumerate([(3, 2), (3, 2), (1, 2), (1, 1)]):
            outputs = width * 2**stage
            layers += [_Block(inputs, outputs, kernel, stride), *(_Block(outputs, outputs) for _ in range(depth - 1))]
            inputs = outputs
        self.patches = nn.Sequential(*layers)
        self.classify = nn.Linear(inputs, classes)

    def forward(self, pixel_values: Tensor) -> dict[str, Tensor]:
        return {"logits": self.classify(self.patches(pixel_values).mean(dim=(2, 3)))}


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            _convolution(inputs, outputs, kernel, stride), nn.ReLU(), _convolution(outputs, outputs)
        )
        self.skip = nn.Identity() if (inputs, stride) == (outputs, 1) else _convolution(inputs, outputs, stride=stride)

    def forward(self, states: Tensor) -> Tensor:
        return (self.residual(states) + self.skip(states)).relu()


def _convolution(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs)
    )
