"""Pictures as references to bytes on disk, decoded only when they are needed."""

import base64
import hashlib
import io
import tempfile
import threading
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageCms, ImageOps

from unshortcut.data import limits

# Pillow opens these only through another program, or only as far as their header.
_NOT_DECODED = {"EPS", "WMF", "HDF5", "GRIB", "BUFR", "MPEG", "IPTC"}
Image.init()
_FORMATS = [name for name in Image.ID if name not in _NOT_DECODED]
_SUFFIXES = {".mpo"} | {suffix for suffix, name in Image.registered_extensions().items() if name in _FORMATS}
_WITH_A_CLEAR_MARK = [name for name in ("JPEG", "JPEG2000", "PNG", "GIF", "TIFF", "WEBP", "AVIF") if name in _FORMATS]
_FULL_16_BITS = 65535
_THUMBNAIL_SIDE = 160
MISSING = "no such file"

Change: TypeAlias = Callable[[Image.Image], Image.Image]


class Spool:
    """A temporary file for the pictures that came as bytes, so that memory does not grow with their number."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as its pictures)
        self._reading = threading.Lock()
        weakref.finalize(self, self._file.close)

    def add(self, content: bytes) -> tuple[int, int]:
        return self._file.seek(0, io.SEEK_END), self._file.write(content)

    def read(self, offset: int, size: int) -> bytes:
        with self._reading:
            self._file.seek(offset)
            return self._file.read(size)


@dataclass(eq=False)
class Picture:
    """For a picture of more than 8 bits, `white` is the value that is white, and `problem` finds its `peak`."""

    name: str
    place: Path | Spool
    span: tuple[int, int] = (0, 0)
    white: float | None = None
    peak: float | None = None

    def __str__(self) -> str:
        return self.name

    def content(self) -> bytes:
        return self.place.read_bytes() if isinstance(self.place, Path) else self.place.read(*self.span)

    @cached_property
    def digest(self) -> str:
        scale = "" if self.white in (None, _FULL_16_BITS) else f"/{self.white:g}"
        return hashlib.sha256(self.content() + scale.encode()).hexdigest()

    @cached_property
    def pixel_digest(self) -> str:
        image = self.open()
        return f"{image.width}:{hashlib.sha256(image.tobytes()).hexdigest()}"

    def open(self) -> Image.Image:
        """The picture as a person sees it: upright, in RGB, on white. Several threads may call this at once."""
        image = Image.open(io.BytesIO(self.content()), formats=_FORMATS)
        if image.width * image.height > limits.IMAGE_PIXELS:
            raise ValueError(f"{image.width} × {image.height} is above the limit of {limits.IMAGE_PIXELS:,} pixels")
        upright = ImageOps.exif_transpose(image)
        return _as_rgb(self._in_8_bits(upright) if upright.mode.startswith(("I", "F")) else upright)

    def changed(self, change: Change, name: str) -> "Picture":
        return _Changed(self, change, name)

    def problem(self) -> str | None:
        """Why the picture cannot be used, if it cannot."""
        try:
            with warnings.catch_warnings(action="ignore"):
                self.open()
        except FileNotFoundError:
            return MISSING
        except Image.UnidentifiedImageError:
            return "not a picture"
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            return str(error)
        return None

    def thumbnail(self, side: int = _THUMBNAIL_SIDE) -> str:
        """A small copy as a data URI."""
        return "data:image/jpeg;base64," + base64.b64encode(self.as_jpeg(side)).decode()

    def as_jpeg(self, side: int) -> bytes:
        image, buffer = self.open(), io.BytesIO()
        image.thumbnail((side, side))
        image.save(buffer, "JPEG", quality=80)
        return buffer.getvalue()

    def _in_8_bits(self, image: Image.Image) -> Image.Image:
        """Pillow would clip the values to 255, which turns a 16-bit picture white."""
        values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0)
        self.peak = float(values.max())
        own_whites = () if image.mode.startswith("I;16") else (1, 255)
        white = self.white or next((each for each in own_whites if self.peak <= each), _FULL_16_BITS)
        return Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))


class _Changed(Picture):
    """It is drawn whenever it is opened, and so takes no memory."""

    def __init__(self, source: Picture, change: Change, name: str) -> None:
        super().__init__(f"{source} after {name}".strip(), source.place)
        self._source, self._change = source, change

    def content(self) -> bytes:
        buffer = io.BytesIO()
        self.open().save(buffer, "PNG", compress_level=1)
        return buffer.getvalue()

    def open(self) -> Image.Image:
        return self._change(self._source.open())


def is_embedded(cell: Any) -> bool:
    """Whether a cell holds a picture itself: bytes, the Hub's bytes-and-path struct, or a PIL image."""
    return isinstance(cell, bytes | Image.Image) or (isinstance(cell, dict) and cell.keys() == {"bytes", "path"})


def is_picture(cell: Any) -> bool:
    if isinstance(cell, str | Path):
        return Path(str(cell).strip()[-200:]).suffix.lower() in _SUFFIXES
    return isinstance(cell, Picture) or is_embedded(cell)


def is_picture_file(path: Path) -> bool:
    """By its extension or, failing that, by its first bytes."""
    if is_picture(path):
        return True
    with path.open("rb") as file:
        head = file.read(16)
    return any(accept and accept(head) for _, accept in map(Image.OPEN.__getitem__, _WITH_A_CLEAR_MARK))


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        try:
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            return image.convert("RGB")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
