"""`grey`, `recolour`, `border`, `corner`, `resample` and `patches`: a picture with one thing about it changed."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import product
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageOps

from unshortcut.data.pictures import Change, Picture
from unshortcut.edits.base import Edit, Row, Variant, pick
from unshortcut.tasks.inputs import Pictures

Box: TypeAlias = tuple[int, int, int, int]
Place: TypeAlias = tuple[float, float]
"""Left to right and top to bottom, from 0 to 1."""
Places: TypeAlias = tuple[Place, ...]

_HUE_TURNS = (90, 180, 270)
# As shares of each side. The border is the one that the `border` shortcut sees.
_BORDER, _CORNER = 1 / 8, 1 / 5
_CORNERS: Places = ((0, 0), (1, 0), (1, 1), (0, 1))
_MIDDLES_OF_SIDES: Places = ((0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5))
_LOOKED_AT, _LIKELIEST_MARKS = 200, 8
# Of the 255 levels of a colour.
_FAINT = 20
_PATCHES_ON_A_SIDE = 4


class _OfPictures(Edit):
    modality = Pictures

    @abstractmethod
    def changes(self, row: Row, rng: Generator) -> tuple[Change, Change | None]:
        """The edit and its control."""

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        (column,), (change, control) = self.columns, self.changes(row, rng)
        harmless = control and {column: row[column].changed(control, f"the control of {self.name}")}
        yield Variant({column: row[column].changed(change, self.name)}, control=harmless)


class Grey(_OfPictures):
    does = "removes the colour"

    def changes(self, row: Row, rng: Generator) -> tuple[Change, Change]:
        return _grey, partial(_as_far_in_brightness, _grey, pick((-1, 1), rng))


class Recolour(_OfPictures):
    does = "turns every hue into another"

    def changes(self, row: Row, rng: Generator) -> tuple[Change, Change]:
        change = partial(_hue_turned, pick(_HUE_TURNS, rng))
        return change, partial(_as_far_in_brightness, change, pick((-1, 1), rng))


class Border(_OfPictures):
    does = "takes the outer eighth on each side from another picture"
    is_harmless = True

    def changes(self, row: Row, rng: Generator) -> tuple[Change, Change]:
        # The control has the same seam, and its surround is still the picture's own.
        return partial(_framed_by, self.another(row, self.columns[0], rng)), _framed_by_its_mirror_image


class Corner(_OfPictures):
    """A mark may be on few pictures. So half of the corners come from those that seem to have one."""

    does = "takes what is in the four corners from another picture"
    is_harmless = True

    def changes(self, row: Row, rng: Generator) -> tuple[Change, Change]:
        (column,) = self.columns
        other, rank = self.another(row, column, rng), rng.integers(2 * _LIKELIEST_MARKS)

        def patching(places: Places) -> Change:
            marked = [each for each in self._seem_marked[places] if each is not row[column]]
            return partial(_patched_from, marked[rank] if rank < len(marked) else other, places)

        return patching(_CORNERS), patching(_MIDDLES_OF_SIDES)

    @cached_property
    def _seem_marked(self) -> dict[Places, list[Picture]]:
        """The control chooses its pictures in the same way, so that it is no gentler."""
        pictures = list({each.pixel_digest: each for each in self.pool.iloc[:_LOOKED_AT, 0]}.values())
        small = [each.open().resize((64, 64)) for each in pictures]
        ranked = {places: np.argsort(-_recurrence(small, places)) for places in (_CORNERS, _MIDDLES_OF_SIDES)}
        return {places: [pictures[at] for at in order[:_LIKELIEST_MARKS]] for places, order in ranked.items()}


class Resample(_OfPictures):
    does = "halves the resolution"
    is_harmless = True

    def changes(self, row: Row, rng: Generator) -> tuple[Change, None]:
        return _at_half_resolution, None


class Patches(_OfPictures):
    does = f"cuts the picture into {_PATCHES_ON_A_SIDE**2} patches and shuffles them"
    expects = "change"

    def changes(self, row: Row, rng: Generator) -> tuple[Change, None]:
        return partial(_shuffled, rng.permutation(_PATCHES_ON_A_SIDE**2).tolist()), None


def _grey(image: Image.Image) -> Image.Image:
    return image.convert("L").convert("RGB")


def _hue_turned(degrees: int, image: Image.Image) -> Image.Image:
    hue, *rest = image.convert("HSV").split()
    return Image.merge("HSV", [hue.point(lambda value: (value + degrees * 256 // 360) % 256), *rest]).convert("RGB")


def _as_far_in_brightness(change: Change, sign: int, image: Image.Image) -> Image.Image:
    """Lighter or darker, by as much as the change moves the average pixel."""
    step = sign * round(float(np.mean(np.asarray(ImageChops.difference(image, change(image))))))
    return image.point(lambda value: min(max(value + step, 0), 255))


def _framed_by(other: Picture, image: Image.Image) -> Image.Image:
    return _framed(image, other.open().resize(image.size))


def _framed_by_its_mirror_image(image: Image.Image) -> Image.Image:
    return _framed(image, ImageOps.mirror(image))


def _framed(image: Image.Image, frame: Image.Image) -> Image.Image:
    inside = _box(image, (0.5, 0.5), 1 - 2 * _BORDER)
    frame.paste(image.crop(inside), inside)
    return frame


def _patched_from(other: Picture, places: Places, image: Image.Image) -> Image.Image:
    """Each patch is moved to the colour of its new surroundings. So a mark comes over, but not the background."""
    source, patched = other.open().resize(image.size), image.copy()
    for place in places:
        pixels = _detail(source, place) + _background(image, place)
        patched.paste(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), _box(image, place, _CORNER))
    return patched


def _background(image: Image.Image, place: Place) -> np.ndarray:
    return np.median(np.asarray(image.crop(_box(image, place, 2 * _CORNER))), axis=(0, 1))


def _detail(image: Image.Image, place: Place) -> np.ndarray:
    return np.asarray(image.crop(_box(image, place, _CORNER))) - _background(image, place)


def _recurrence(images: list[Image.Image], places: Places) -> np.ndarray:
    """For each picture, the largest share of its detail at one of these places that another picture has too."""
    details = np.array([[_detail(image, place).ravel() for image in images] for place in places])
    energy = (details**2).sum(axis=2, keepdims=True)
    # (|a|² − |a − b|²) / |a|², with a floor so that two plain patches do not count as a mark.
    shared = (2 * details @ details.mT - energy.mT) / (energy + details.shape[2] * _FAINT**2)
    return np.where(np.eye(len(images)), 0, shared).max(axis=(0, 2))


def _box(image: Image.Image, place: Place, share: float) -> Box:
    width, height = (max(round(side * share), 1) for side in image.size)
    left, top = round((image.width - width) * place[0]), round((image.height - height) * place[1])
    return left, top, left + width, top + height


def _at_half_resolution(image: Image.Image) -> Image.Image:
    """It keeps its size, since a model may take no other."""
    return image.reduce(2).resize(image.size)


def _shuffled(order: list[int], image: Image.Image) -> Image.Image:
    width, height = (side // _PATCHES_ON_A_SIDE for side in image.size)
    cells = product(range(_PATCHES_ON_A_SIDE), repeat=2)
    boxes, shuffled = [(x * width, y * height, (x + 1) * width, (y + 1) * height) for x, y in cells], image.copy()
    for box, at in zip(boxes, order, strict=True):
        shuffled.paste(image.crop(boxes[at]), box)
    return shuffled
