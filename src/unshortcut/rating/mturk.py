"""The rows of a results file from Mechanical Turk."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass

from unshortcut.data import limits
from unshortcut.data.formats.text import TextFile
from unshortcut.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Assignment:
    place: str
    id: str
    worker: str
    saved: str
    rejected: bool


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
        raise InputError(f"{file.path} is damaged after line {rows.line_num} ({error}). Give a whole copy.") from error
