"""From the cells of a table to pictures: where their files are, whether they open, and their scale of grey."""

import io
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageOps

from unshortcut.core.console import note, progress
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.data import names
from unshortcut.data.pictures import MISSING, Picture, Spool, is_picture, is_picture_file

if TYPE_CHECKING:
    from unshortcut.data.tables import Table

_NAMES_TRIED = _PROBLEMS_SHOWN = 20
_MOST_SUBFOLDERS = 100


class PictureFinder:
    """A relative path starts in one of the `folders`, or else in the working folder. It may lack its extension."""

    def __init__(self, folders: Sequence[Path], spool: Spool | None = None) -> None:
        self.folders, self.spool = list(folders), spool
        self._by_stem = cache(_pictures_by_stem)

    def look_deeper_for(self, cells: Sequence[Any], table_name: str) -> bool:
        """Whether most of these cells name files, if need be in one folder further down, which is then used."""
        paths = [name for cell in cells[:: len(cells) // _NAMES_TRIED + 1] if (name := _path_in(cell))]

        def holds_most(folders: Sequence[Path]) -> bool:
            return sum(bool(self._files(path, folders)) for path in paths) > len(paths) / 2

        if not paths or holds_most([*self.folders, Path()]):
            return bool(paths)
        below = [each for folder in self.folders[:1] for each in sorted(folder.iterdir()) if each.is_dir()]
        found = [folder for folder in below[:_MOST_SUBFOLDERS] if holds_most([folder])]
        # train.csv goes with train_images, though test_images has files of the same names.
        found = [folder for folder in found if Path(table_name).name.split(".")[0] in folder.name] or found
        if len(found) > 1:
            raise InputError(
                f"The pictures of {table_name} could be those in {listed(found)}. Choose with {flag('--images')}."
            )
        if found:
            note(f"{table_name}: the pictures were found in {found[0]}. {flag('--images')} names another folder.")
        self.folders = found + self.folders
        return bool(found)

    def picture(self, cell: Any) -> Picture:
        if isinstance(cell, Picture):
            return cell
        if name := _path_in(cell):
            files = self._files(name, [*self.folders, Path()])
            if len(files) > 1:
                raise InputError(f"The picture {name!r} could be any of {listed(files)}. Add its extension.")
            return Picture(name, files[0] if files else Path(name))
        self.spool = self.spool or Spool()
        if isinstance(cell, dict):
            return Picture(cell.get("path") or "", self.spool, self.spool.add(cell.get("bytes") or b""))
        if isinstance(cell, Image.Image):
            buffer = io.BytesIO()
            ImageOps.exif_transpose(cell).save(buffer, "TIFF")
            cell = buffer.getvalue()
        return Picture("", self.spool, self.spool.add(cell if isinstance(cell, bytes) else b""))

    def whole_path(self, cell: Any) -> Any:
        """The path of the cell's file, or the cell itself if there is none."""
        files = self._files(cell.strip(), self.folders) if isinstance(cell, str) else []
        return str(files[0].absolute()) if len(files) == 1 else cell

    def _files(self, name: str, folders: Sequence[Path]) -> list[Path]:
        for path in (folder / each for folder in folders for each in dict.fromkeys([name, name.replace("\\", "/")])):
            try:
                if path.is_file() and is_picture_file(path):
                    return [path]
                if completed := self._by_stem(path.parent).get(path.name):
                    return completed
            except (OSError, ValueError):  # Ordinary text is often no valid path.
                continue
        return []


def checked(table: "Table", column: str) -> list[Picture]:
    """The column's cells as pictures that are known to open."""
    found, problems = find(table, column), {}
    with progress("Checking pictures", len(found)) as advance:
        for at, picture in enumerate(found):
            if problem := picture.problem():
                problems[f"{table.locate(at)}: {picture.name or 'the picture'}"] = problem
            advance(1)
    if problems:
        remedy = (
            f"If they are in another folder, name it with {flag('--images')}" if MISSING in problems.values() else ""
        )
        lines = [f"{place}: {problem}" for place, problem in islice(problems.items(), _PROBLEMS_SHOWN)]
        lines += [f"and {len(problems) - len(lines):,} more"] if len(problems) > len(lines) else []
        raise InputError("\n  ".join([f"These pictures cannot be used. {remedy or 'Replace or remove them'}:", *lines]))
    return found


def find(table: "Table", column: str) -> list[Picture]:
    finder, cells = PictureFinder(table.folders), table.frame[column].tolist()
    finder.look_deeper_for(cells, table.name)
    return list(map(finder.picture, cells))


def white_for(found: Sequence[Picture], source: str) -> float | None:
    """For pictures of more than 8 bits: 1 for shares, and else the largest value of as many bits as they need."""
    peaks = [picture.peak for picture in found if picture.peak is not None]
    if not peaks:
        return None
    white = 1 if max(peaks) <= 1 else 2 ** max(math.ceil(math.log2(max(peaks) + 1)), 8) - 1
    note(f"{source}: the pictures have values up to {max(peaks):,g}, so all were scaled to make {white:,} white.")
    return white


def on_one_scale(found: Sequence[Picture], white: float | None, source: str) -> list[Picture]:
    """The pictures with this value as white, where they have more than 8 bits."""
    peaks = [picture.peak for picture in found if picture.peak is not None]
    if peaks and white is None:
        note(f"{source} has pictures of over 8 bits, for which the run has no scale. They may come out too dark.")
    elif white and any(peak > white for peak in peaks):
        note(f"{source} has values above {white:,g}, which is white in the training pictures. They count as white.")
    return [picture if picture.peak is None else replace(picture, white=white) for picture in found]


def _path_in(cell: Any) -> str:
    if isinstance(cell, dict):
        cell = None if cell.get("bytes") else cell.get("path")
    return "" if isinstance(cell, Picture | Image.Image | bytes) else names.as_text(cell).strip()


def _pictures_by_stem(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in sorted(filter(is_picture, folder.iterdir())) if folder.is_dir() else []:
        found[path.stem].append(path)
    return found
