"""All the commands, under one name."""

from typing import Annotated

import typer

import unshortcut
from unshortcut.cli import classifiers, generators, studies

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(classifiers.app)
app.add_typer(generators.generator, name="generator")
app.add_typer(generators.captioner, name="captioner")
app.add_typer(studies.study, name="study")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"unshortcut {unshortcut.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find the shortcuts in labelled data, train a model that does not lean on them, and see the gain and the cost."""
