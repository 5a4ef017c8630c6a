"""The commands of human studies."""

from pathlib import Path
from typing import Annotated

import typer

import unshortcut
from unshortcut.cli import options as o
from unshortcut.cli import shell
from unshortcut.cli.options import flag

study = typer.Typer(no_args_is_help=True, help="Have people compare systems, blind.")


@study.command()
def build(
    of: Annotated[str, typer.Argument(metavar="labels|captions")],
    systems: Annotated[
        list[str], typer.Argument(metavar="SYSTEM=FILE...", help="What each system wrote, from `predict` or `augment`.")
    ],
    out: Annotated[Path, flag(None, "--out", "DIR", "A new folder for the study.")],
    items: Annotated[int | None, flag(None, "--items", "N", "By default 200 inputs, or 150 pictures.")] = None,
    images: Annotated[
        str | None, flag(None, "--images", "DATA", "The table or folder of the pictures, if the files lack them.")
    ] = None,
    definitions: Annotated[
        list[str] | None,
        flag(None, "--define", "LABEL=TEXT", "What a label means. It may add one to the files' labels."),
    ] = None,
    example: Annotated[str | None, flag(None, "--example", "TEXT", "A worked example for the instructions.")] = None,
    seed: Annotated[int, flag(None, "--seed", "N", "For the choice of items.")] = 0,
    input: o.Input = None,
    treatment: o.Treatment = None,
    target: o.Target = None,
    rename: o.Rename = None,
    as_json: o.Json = False,
) -> None:
    """Write an offline rating page, and a Mechanical Turk template and batch, for items on which systems differ."""
    flags = dict(locals())
    with shell.running():
        flags["systems"] = o.named_files("the systems", systems)
        flags["definitions"] = o.pairs("--define", definitions, "LABEL=TEXT")
        results = unshortcut.study.build(**o.as_arguments(flags))
    shell.show(results, None, as_json=as_json)


@study.command()
def tally(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")],
    answers: Annotated[
        list[Path],
        typer.Argument(metavar="ANSWERS...", help="Files saved from the page, or Mechanical Turk's results."),
    ],
    as_json: o.Json = False,
) -> None:
    """Score the raters' answers, with intervals and their agreement."""
    with shell.running():
        results = unshortcut.study.tally(folder, answers)
    shell.show(results, None, as_json=as_json)
