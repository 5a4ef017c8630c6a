"""One picture."""

from collections.abc import Sequence
from dataclasses import dataclass

from unshortcut.data import contents, picture_files
from unshortcut.data.pictures import Picture
from unshortcut.data.tables import Table
from unshortcut.modalities.base import Modality
from unshortcut.spec import Shortcut

_SIDE_KEPT = 320


@dataclass(frozen=True)
class Pictures(Modality):
    """`white` is the value that is white in pictures of more than 8 bits."""

    name = "image"
    most_inputs = 1
    classifier = "unshortcut.models.images:ImageClassifier"
    is_in_the_cell = False
    most_ease_in_steps = 0
    most_rows_kept = 200
    entropy_weight = 0.36
    rows_in_a_call = 32
    usual_calls = 3000

    white: float | None = None

    @staticmethod
    def recognises(table: Table, column: str) -> bool:
        return contents.holds_pictures(table, column) or contents.names_pictures(table, column)

    def read(self, table: Table, column: str) -> list[Picture]:
        return picture_files.on_one_scale(picture_files.checked(table, column), self.white, table.name)

    def learn(self, table: Table, column: str) -> tuple["Pictures", list[Picture]]:
        found = picture_files.checked(table, column)
        white = picture_files.white_for(found, table.name)
        return Pictures(white), picture_files.on_one_scale(found, white, table.name)

    def identity(self, cell: Picture) -> str:
        return cell.digest

    def thumbnail(self, cell: Picture) -> str:
        return cell.thumbnail()

    def small_copy(self, cell: Picture) -> bytes:
        return cell.as_jpeg(_SIDE_KEPT)

    def default_model(self, inputs: int) -> str:
        return "microsoft/resnet-50"

    def usual_shortcuts(self, inputs: Sequence[str]) -> list[Shortcut]:
        return [Shortcut(kind) for kind in ("colour", "border", "size", "brightness")]

    def usual_edits(self, inputs: Sequence[str]) -> list[Shortcut]:
        return [Shortcut(kind) for kind in ("grey", "recolour", "border", "corner", "resample", "patches")]
