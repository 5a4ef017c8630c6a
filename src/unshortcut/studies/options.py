"""The options of human studies. A class's docstring is its command's help."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from unshortcut.core.flags import Argument, Flag, Options
from unshortcut.core.options import FileOptions, PairColumns


@dataclass(frozen=True, kw_only=True)
class BuildOptions(FileOptions, PairColumns):
    """Write an offline rating page for items on which systems differ."""

    of: Annotated[str, Argument("labels|captions", "What the systems wrote.")] = field(kw_only=False)
    systems: Annotated[
        Mapping[str, Any], Argument("SYSTEM=FILE...", "Each system's rows, from `predict` or `augment`.", many="files")
    ] = field(kw_only=False)
    out: Annotated[str | Path, Flag("DIR", "A new folder for the study.")]
    items: Annotated[int | None, Flag("N", "By default 200 inputs, or 150 pictures.", least=1)] = None
    images: Annotated[Any, Flag("DATA", "The table or folder of the pictures, if the files lack them.")] = None
    definitions: Annotated[
        Mapping[str, str] | None,
        Flag("LABEL=TEXT", "What a label means. A label that the files lack is added.", "--define", "pairs"),
    ] = None
    example: Annotated[str | None, Flag("TEXT", "A worked example for the instructions.")] = None
    seed: Annotated[int, Flag("N", "For the choice of items.", least=0)] = 0


@dataclass(frozen=True)
class TallyOptions(Options):
    """Score the raters' answers, with intervals and their agreement."""

    study: Annotated[str | Path, Argument("DIR", "The study's folder.")]
    answers: Annotated[
        str | Path | Sequence[str | Path],
        Argument("ANSWERS...", "Files saved from the page, or Mechanical Turk's results.", many="values"),
    ]
