"""The commands. Each hands its flags to the Python function of the same name, and shows what that returns."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import typer

import unshortcut
from unshortcut.cli import shell
from unshortcut.cli.shell import add_command
from unshortcut.core.console import command_line, say
from unshortcut.core.errors import InputError, listed
from unshortcut.generation.options import AugmentOptions, CaptionerOptions, GeneratorOptions, ScoreOptions
from unshortcut.jobs.options import (
    AuditOptions,
    CleanOptions,
    EditOptions,
    EvaluateOptions,
    ExportOptions,
    PredictToFileOptions,
    RepairOptions,
    StressOptions,
    TrainOptions,
)
from unshortcut.studies.options import BuildOptions, TallyOptions

Json = Annotated[bool, typer.Option("--json", help="Print the results object, and nothing else, on stdout.")]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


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


@app.command()
def demo(
    kind: Annotated[str, typer.Argument(metavar="[text|images|preferences|labels]")] = "text",
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="By default runs/demo-KIND.")] = None,
    as_json: Json = False,
) -> None:
    """Run the whole job, offline, on made-up data with a planted shortcut. The data is left in RUN/data."""
    _showing("jobs.demo:demo")({"kind": kind, "out": out or Path("runs", f"demo-{kind}")}, as_json)


def _audit(
    arguments: dict[str, Any],
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 3 on a suspect or a leak that is not allowed.")
    ] = False,
    check_all: Annotated[
        bool,
        typer.Option("--check-all", help="As --check, and also on findings that are unsure."),
    ] = False,
    allow: Annotated[list[str] | None, typer.Option(metavar="SPEC", help="A shortcut that --check accepts.")] = None,
    as_json: Json = False,
) -> None:
    with shell.running():
        from unshortcut.shortcuts.discovery.suspects import Allowed

        allowed, results = Allowed(allow or []), unshortcut.audit(**arguments)
    shell.show(results, arguments.get("out"), as_json=as_json)
    if (check or check_all) and (found := allowed.violations(results.shortcuts, with_unsure=check_all)):
        say(f"Check failed: found {listed(found)}. Mend the data, or accept one with --allow SPEC.")
        raise typer.Exit(shell.FOUND)


def _stress(
    arguments: dict[str, Any],
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 3 if the model fails, or if the test could not show a pass.")
    ] = False,
    as_json: Json = False,
) -> None:
    if check:
        # No word that it finds could fail the check.
        arguments["search"] = False
    with shell.running():
        results = unshortcut.stress(**arguments)
    shell.show(results, arguments.get("out"), as_json=as_json)
    if check:
        shell.exit_on(results.failures())


def _repair(
    arguments: dict[str, Any],
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 3 unless the repaired model passes within the cost.")
    ] = False,
    as_json: Json = False,
) -> None:
    with shell.running():
        results = unshortcut.repair(**arguments)
    shell.show(results, arguments["out"], as_json=as_json)
    if check:
        shell.exit_on(results.failures())


def _edit(arguments: dict[str, Any], as_json: Json = False) -> None:
    with shell.running():
        rows = unshortcut.edit(**arguments)
    if as_json:
        shell.print_json({"kind": "edit", "rows": rows, "out": arguments["out"]})
    say(f"Wrote {rows:,} rows to {arguments['out']}.")
    say("Next: add the model's answers, as a `prediction` column or a probability_CLASS for each class, and run:")
    say(f"  {command_line(['stress', arguments['out']])}")


def _evaluate(
    arguments: dict[str, Any],
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 3 if the model leans on a shortcut, or if that cannot be told.")
    ] = False,
    as_json: Json = False,
) -> None:
    with shell.running():
        from unshortcut.runs.folder import RunFolder

        if check and not arguments.keys() & {"train", "min_accuracy"} and not RunFolder.at(arguments["model"]):
            raise InputError("--check needs the model's training data, to find its shortcuts. Give that with --train.")
        results = unshortcut.evaluate(**arguments)
    shell.show(results, arguments.get("out"), as_json=as_json)
    if check:
        shell.exit_on(results.failures())


def _train(arguments: dict[str, Any], as_json: Json = False) -> None:
    with shell.running():
        named = arguments.pop("shortcuts", None)
        results = shell.with_consent(lambda chosen: unshortcut.train(**arguments, shortcuts=chosen), named)
    shell.show(results, arguments["out"], as_json=as_json)


def _predict(arguments: dict[str, Any], as_json: Json = False) -> None:
    with shell.running():
        rows = unshortcut.predict_to_file(**arguments)
    if as_json:
        shell.print_json({"kind": "predict", "rows": rows, "out": arguments["out"]})
    say(f"Wrote {rows:,} rows to {arguments['out']}.")


def _export(arguments: dict[str, Any], as_json: Json = False) -> None:
    with shell.running():
        exported = unshortcut.export(**arguments)
    shell.print_json(exported.to_dict()) if as_json else shell.print_text(str(exported))


def _cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete what it holds. Runs stay whole.")] = False,
    as_json: Json = False,
) -> None:
    """Show the cache of work that runs share: where it is, its size and its limit."""
    with shell.running():
        from unshortcut.jobs.cache import cache, in_words

        held = cache(clear=clear)
    shell.print_json(held) if as_json else shell.print_text(in_words(held))


def _showing(function: str) -> Callable[..., None]:
    def handle(arguments: dict[str, Any], as_json: Json = False) -> None:
        with shell.running():
            results = resolve_name(f"unshortcut.{function}")(**arguments)
        shell.show(results, arguments.get("out"), as_json=as_json)

    return handle


def _group(name: str, help: str) -> typer.Typer:
    group = typer.Typer(no_args_is_help=True, help=help)
    app.add_typer(group, name=name)
    return group


add_command(app, "audit", AuditOptions, _audit)
add_command(app, "clean", CleanOptions, _showing("jobs.clean:clean"))
add_command(app, "stress", StressOptions, _stress)
add_command(app, "edit", EditOptions, _edit)
add_command(app, "repair", RepairOptions, _repair)
add_command(app, "train", TrainOptions, _train)
add_command(app, "evaluate", EvaluateOptions, _evaluate)
add_command(app, "predict", PredictToFileOptions, _predict)
add_command(app, "export", ExportOptions, _export)
app.command("cache")(_cache)

_generator = _group("generator", "Train a model that writes a text for any label, and add its rows.")
add_command(_generator, "train", GeneratorOptions, _showing("generation.texts.train:train"))
add_command(_generator, "augment", AugmentOptions, _showing("generation.texts.augment:augment"))

_captioner = _group("captioner", "Train a captioner not to invent objects, and score captions.")
add_command(_captioner, "train", CaptionerOptions, _showing("generation.captions.train:train"))
add_command(_captioner, "score", ScoreOptions, _showing("generation.captions.score:score"))

_study = _group("study", "Have people compare systems, blind.")
add_command(_study, "build", BuildOptions, _showing("studies.jobs:build"))
add_command(_study, "tally", TallyOptions, _showing("studies.jobs:tally"))
