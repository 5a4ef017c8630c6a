"""Mechanical Turk: a study as its layout and batch, and the rows of its results file."""

import base64
import csv
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from PIL import Image

from unshortcut.console import note
from unshortcut.data import limits
from unshortcut.data.formats.text import TextFile
from unshortcut.errors import InputError
from unshortcut.rating import pages
from unshortcut.rating.design import Design

# The service allows a task 65,535 bytes, of which some are left for the form that it puts around the layout.
_TASK_BYTES = 65_535 - 2_048
_SMALLER_SIDES = (320, 256, 192, 128)


@dataclass(frozen=True)
class Batch:
    """One row for each screen. `too_large` names the screens that the service would refuse."""

    template: str
    rows: list[dict[str, str]]
    too_large: list[str]


@dataclass(frozen=True, kw_only=True)
class Assignment:
    place: str
    id: str
    worker: str
    saved: str
    rejected: bool


def batch(design: Design, example: str | None) -> Batch:
    template = pages.render("mturk.html", design, example)
    room = _TASK_BYTES - len(template.encode(errors="backslashreplace"))
    rows = [_row(pages.outline(design), screen, room) for screen in design.screens]
    return Batch(template, rows, [row["screen"] for row in rows if sum(map(len, row.values())) > room])


def assignments(file: TextFile) -> Iterator[Assignment]:
    """The service's rows stop before the header's Approve and Reject, so the reader of tables would refuse them."""
    csv.field_size_limit(limits.FIELD_CHARACTERS)
    # A spreadsheet in which the work was reviewed may have saved it with another separator.
    separator = max(",;\t", key=next(file.lines(), "").count)
    rows = csv.DictReader(file.lines(), delimiter=separator, restval="", strict=True)
    try:
        if not {"WorkerId", "Answer.saved"} <= set(rows.fieldnames or ()):
            raise InputError(
                f"{file.path} is neither answers saved from the rating page nor results from Mechanical Turk."
            )
        for row in rows:
            if any(row.values()):
                yield Assignment(
                    place=f"{file.path}, line {rows.line_num}",
                    id=row.get("AssignmentId", ""),
                    worker=row["WorkerId"],
                    saved=row["Answer.saved"],
                    rejected=row.get("AssignmentStatus") == "Rejected" or bool(row.get("Reject", "").strip()),
                )
    except csv.Error as error:
        raise InputError(f"{file.path} is damaged after line {rows.line_num} ({error}). Download it again.") from error


def _row(study: dict[str, Any], screen: dict[str, Any], room: int) -> dict[str, str]:
    """The service pastes a cell into the page as it is. In Base64 it can be neither markup nor a formula."""
    content = {"study": study, "screen": {name: part for name, part in screen.items() if name != "picture"}}
    row = {"screen": screen["id"], "content": base64.b64encode(json.dumps(content).encode()).decode()}
    if "picture" in screen:
        row["picture"] = _fitted(screen["picture"], room - sum(map(len, row.values())))
    return row


def _fitted(picture: str, room: int) -> str:
    """The data URI, or the largest copy that fits. If none does, the picture is not what makes its task too large."""
    if len(picture) <= room:
        return picture
    prefix, content = picture.split(",")
    for side in _SMALLER_SIDES:
        image, buffer = Image.open(io.BytesIO(base64.b64decode(content))), io.BytesIO()
        image.thumbnail((side, side))
        image.save(buffer, "JPEG")
        if len(smaller := f"{prefix},{base64.b64encode(buffer.getvalue()).decode()}") <= room:
            note("Some pictures are smaller in Mechanical Turk's batch than on the page, to fit its limit on a task.")
            return smaller
    return picture
