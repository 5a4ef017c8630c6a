"""An edit that the user wrote in Python."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from numpy.random import Generator
from PIL import Image

from unshortcut.data.picture_files import PictureFinder
from unshortcut.data.pictures import Picture
from unshortcut.edits.base import Edit, Row, Variant
from unshortcut.errors import InputError, RunError
from unshortcut.files import first_line
from unshortcut.flags import check_choice
from unshortcut.spec import Shortcut


class Function(Edit):
    """It takes one text or picture, and returns the new one, or None where it does not apply.

    Its attributes `expects` and `column`, if it has them, are as for any edit.
    """

    does = "is your own function"

    def __init__(self, function: Callable[[Any], Any], pool: pd.DataFrame) -> None:
        name = getattr(function, "__name__", type(function).__name__).strip("<>")
        super().__init__(Shortcut(name, **{"column": function.column} if hasattr(function, "column") else {}), pool)
        self._function, self._pictures = function, PictureFinder(())
        self.expects = getattr(function, "expects", "same")
        check_choice(f"`expects` of the edit `{name}`", self.expects, ("same", "change"))

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        yield Variant({column: self._edited(row[column]) for column in self.columns})

    def _edited(self, cell: str | Picture) -> str | Picture:
        is_text = isinstance(cell, str)
        try:
            new = self._function(cell.open() if isinstance(cell, Picture) else cell)
        except Exception as error:
            raise RunError(
                f"The edit `{self.name}` raised {type(error).__name__} on {str(cell)[:60]!r}: {first_line(error)}"
            ) from error
        if not isinstance(new, (str if is_text else Image.Image) | None):
            wanted = "a str" if is_text else "a PIL image"
            raise InputError(
                f"The edit `{self.name}` returned a {type(new).__name__}. It must return {wanted} or None."
            )
        return cell if new is None else new if isinstance(new, str) else self._pictures.picture(new)
