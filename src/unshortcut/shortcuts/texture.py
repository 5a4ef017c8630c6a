"""`texture`: a linear model on the first stage of a pretrained ResNet."""

import numpy as np

from unshortcut.errors import InputError
from unshortcut.labelled.examples import Examples
from unshortcut.models.texture import EarlyLayers
from unshortcut.runs import arrays
from unshortcut.shortcuts.linear import OnMeasurements


class EarlyTexture(OnMeasurements):
    def prepare(self, data: Examples) -> None:
        if self.config.texture_model is None:
            raise InputError("`texture` needs a --texture-model. `texture+model=bagnet` needs none.")
        layers = EarlyLayers(self.config.texture_model)
        self.arrays |= arrays.nest("layers", arrays.pack_folder(layers.save))

    def measure(self, data: Examples) -> np.ndarray:
        with arrays.unpacked_folder(arrays.unnest("layers", self.arrays)) as folder:
            return EarlyLayers(folder).pooled(data.inputs[0], self.config.device)
