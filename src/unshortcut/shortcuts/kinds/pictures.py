"""`colour`, `border`, `size` and `brightness`: what a picture gives away without showing its subject."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image

from unshortcut.core.console import progress
from unshortcut.shortcuts.indicators import Indicators
from unshortcut.shortcuts.linear import OnIndicators, OnMeasurements
from unshortcut.tasks.examples import Examples

_SIDE = 32
_BORDER = 4
_LEVELS = 4
_LUMA = np.array([0.299, 0.587, 0.114])
_measured: WeakKeyDictionary[Examples, "_Appearance"] = WeakKeyDictionary()


class Colour(OnMeasurements):
    def measure(self, data: Examples) -> np.ndarray:
        return _appearance(data).colour


class Border(OnMeasurements):
    """The outer eighth on each side, which is mostly background."""

    def measure(self, data: Examples) -> np.ndarray:
        return _appearance(data).border


class Size(OnIndicators):
    def indicators(self, data: Examples, *, fitting: bool) -> Indicators:
        width, height = _appearance(data).size.T.astype(float)
        measures = {"width": width, "height": height, "width / height": np.round(width / height, 2)}
        return Indicators.join([Indicators.ranges(name, values, self.arrays) for name, values in measures.items()])


class Brightness(OnIndicators):
    def indicators(self, data: Examples, *, fitting: bool) -> Indicators:
        measures = zip(("brightness", "contrast"), _appearance(data).light.T.astype(float).round(2), strict=True)
        return Indicators.join([Indicators.ranges(name, values, self.arrays) for name, values in measures])


@dataclass(frozen=True)
class _Appearance:
    colour: np.ndarray
    border: np.ndarray
    size: np.ndarray
    light: np.ndarray


def _appearance(data: Examples) -> _Appearance:
    """All four in one pass, since decoding the pictures is the cost."""
    if data not in _measured:
        rows = []
        with progress("Measuring pictures", len(data)) as advance:
            for picture in data.inputs[0]:
                rows.append([np.float32(values) for values in _measure(picture.open())])
                advance(1)
        _measured[data] = _Appearance(*map(np.stack, zip(*rows, strict=True)))
    return _measured[data]


def _measure(image: Image.Image) -> tuple[np.ndarray, ...]:
    pixels = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BOX)) / 256
    sides = [pixels[:_BORDER], pixels[-_BORDER:], pixels[:, :_BORDER], pixels[:, -_BORDER:]]
    border = np.concatenate(
        [*(_moments(side) for side in sides), _histogram(np.vstack([side.reshape(-1, 3) for side in sides]))]
    )
    light = pixels @ _LUMA
    return np.r_[_moments(pixels), _histogram(pixels)], border, np.array(image.size), np.r_[light.mean(), light.std()]


def _moments(pixels: np.ndarray) -> np.ndarray:
    return np.r_[pixels.mean(axis=(0, 1)), pixels.std(axis=(0, 1))]


def _histogram(pixels: np.ndarray) -> np.ndarray:
    """The square root keeps one dominant colour from drowning the others."""
    cells = (pixels.reshape(-1, 3) * _LEVELS).astype(int) @ _LEVELS ** np.arange(3)
    return np.sqrt(np.bincount(cells, minlength=_LEVELS**3) / len(cells))
