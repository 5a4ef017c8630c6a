"""Pictures as references to bytes on disk, decoded only when they are needed."""

import base64
import hashlib
import io
import tempfile
import warnings
import weakref
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageCms, ImageOps

from unshortcut.data import limits, names

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm"})
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM")
_THUMBNAIL_SIDE = 160


class Spool:
    """A temporary file for the pictures that came as bytes, so that memory does not grow with their number."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as its pictures)
        weakref.finalize(self, self._file.close)

    def add(self, content: bytes) -> tuple[int, int]:
        return self._file.seek(0, io.SEEK_END), self._file.write(content)

    def read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    place: Path | Spool
    span: tuple[int, int] = (0, 0)

    def __str__(self) -> str:
        return self.name

    def content(self) -> bytes:
        return self.place.read_bytes() if isinstance(self.place, Path) else self.place.read(*self.span)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content()).hexdigest()

    def open(self) -> Image.Image:
        """The picture as a person sees it: upright, in RGB, on white."""
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(self.content()), formats=_FORMATS)
            if image.width * image.height > limits.IMAGE_PIXELS:
                raise ValueError(f"{image.width} × {image.height} is above the limit of {limits.IMAGE_PIXELS:,} pixels")
            return _as_rgb(ImageOps.exif_transpose(image))

    def problem(self) -> str | None:
        """Why the picture cannot be used, if it cannot."""
        try:
            self.open()
        except FileNotFoundError:
            return "no such file"
        except Image.UnidentifiedImageError:
            return "not a picture"
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            return str(error)
        return None

    def thumbnail(self, side: int = _THUMBNAIL_SIDE) -> str:
        """A small copy as a data URI."""
        image, buffer = self.open(), io.BytesIO()
        image.thumbnail((side, side))
        image.save(buffer, "JPEG", quality=80)
        return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def is_embedded(cell: Any) -> bool:
    """Whether a cell holds a picture itself: bytes, the Hub's bytes-and-path struct, or a PIL image."""
    return isinstance(cell, bytes | Image.Image) or (isinstance(cell, dict) and cell.keys() == {"bytes", "path"})


def is_picture(cell: Any) -> bool:
    if isinstance(cell, str | Path):
        return Path(str(cell).strip()[-200:]).suffix.lower() in SUFFIXES
    return isinstance(cell, Picture) or is_embedded(cell)


def to_picture(cell: Any, folder: Path, spool: Spool) -> Picture:
    """A relative path starts at `folder` or, if nothing is there, at the working folder."""
    if isinstance(cell, Picture):
        return cell
    if isinstance(cell, dict) and cell.get("bytes"):
        return Picture(cell.get("path") or "", spool, spool.add(cell["bytes"]))
    if isinstance(cell, Image.Image):
        buffer = io.BytesIO()
        ImageOps.exif_transpose(cell).save(buffer, "TIFF")
        cell = buffer.getvalue()
    if isinstance(cell, bytes):
        return Picture("", spool, spool.add(cell))
    name = names.as_text(cell.get("path") if isinstance(cell, dict) else cell).strip()
    if not name:
        return Picture("", spool)
    candidates = [folder / name, Path(name), folder / name.replace("\\", "/")]
    return Picture(name, next((path for path in candidates if path.exists()), candidates[0]))


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these to 255, which turns a 16-bit picture white.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = 65535 if image.mode.startswith("I;16") else next((w for w in (1, 255) if values.max() <= w), 65535)
        image = Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        try:
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            return image.convert("RGB")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
