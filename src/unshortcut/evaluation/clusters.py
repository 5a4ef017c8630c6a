"""Texture clusters, over which unbiased accuracy is averaged."""

import warnings

import numpy as np
import torch
from sklearn.cluster import MiniBatchKMeans

from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.models.features import EarlyLayers
from unshortcut.tasks.examples import Examples

_CLUSTERS = 9
_CLUSTERINGS = 3


def texture_clusterings(data: Examples, texture_model: str | None, device: torch.device) -> list[np.ndarray]:
    """A cluster for each picture, from each of three seeds. Nothing without a texture model, as for text."""
    if texture_model is None or len(data) < _CLUSTERS:
        return []
    try:
        grams = EarlyLayers(texture_model).gram(data.inputs[0], device)
    except InputError as error:
        note(f"Unbiased accuracy is missing. {error}")
        return []
    with warnings.catch_warnings(action="ignore"):
        return [
            MiniBatchKMeans(_CLUSTERS, batch_size=1024, random_state=seed).fit_predict(grams)
            for seed in range(_CLUSTERINGS)
        ]
