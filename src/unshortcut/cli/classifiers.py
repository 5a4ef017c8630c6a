"""The commands of classifiers, and `predict`. Each hands its flags to the Python function of the same name."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import unshortcut
from unshortcut.cli import options as o
from unshortcut.cli import shell
from unshortcut.console import say
from unshortcut.errors import listed
from unshortcut.settings import DEFAULT_TEXTURE_MODEL

app = typer.Typer()


@app.command()
def demo(
    kind: Annotated[str, typer.Argument(metavar="[text|images]")] = "text",
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="By default runs/demo-text or runs/demo-images.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Run the whole job, offline, on made-up data with a planted shortcut. The data is left in RUN/data."""
    out = out or Path("runs", f"demo-{kind}")
    with shell.running():
        from unshortcut.jobs.demo import demo as run_demo

        results = run_demo(kind, out)
    shell.show(results, out, as_json=as_json)


@app.command()
def audit(
    data: o.Data,
    shortcuts: o.Shortcuts = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 3 if a shortcut is found that is not allowed.")
    ] = False,
    allow: Annotated[list[str] | None, typer.Option(metavar="SPEC", help="A shortcut that --check accepts.")] = None,
    tests: o.Tests = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rows with their shortcut probabilities.")
    ] = None,
    out: o.OptionalOut = None,
    as_json: o.Json = False,
    inputs: o.Inputs = None,
    label: o.Label = None,
    rename: o.Rename = None,
    label_map: o.LabelMap = None,
    unlabelled: o.Unlabelled = None,
    symmetric: o.Symmetric = False,
    calibrator: o.Calibrator = "dirichlet",
    model: o.Model = None,
    texture_model: o.TextureModel = DEFAULT_TEXTURE_MODEL,
    trust_model: o.TrustModel = False,
    device: o.Device = "auto",
) -> None:
    """Name the shortcuts in a data set, and say how strong they are."""
    with shell.running():
        from unshortcut.jobs.suspects import Allowed

        allowed = Allowed(allow or [])
        results = unshortcut.audit(
            data,
            shortcuts=shortcuts,
            tests=o.named_files("--test", tests),
            symmetric=symmetric,
            calibrator=calibrator,
            model=model,
            texture_model=texture_model,
            trust_model=trust_model,
            device=device,
            export=export,
            out=out,
            **o.reading(inputs, label, rename, label_map, unlabelled),
        )
    shell.show(results, out, as_json=as_json)
    if check and (found := allowed.violations(results.shortcuts)):
        say(f"Check failed: found {listed(found)}. Mend the data, or accept one with --allow SPEC.")
        raise typer.Exit(shell.FOUND)


@app.command()
def train(
    data: o.Data,
    out: o.Out,
    shortcuts: o.Shortcuts = None,
    tests: o.Tests = None,
    groups: o.Groups = None,
    as_json: o.Json = False,
    method: o.Method = None,
    calibrator: o.Calibrator = "dirichlet",
    prior: o.Prior = "train",
    strength: o.Strength = None,
    max_cost: o.MaxCost = None,
    ease_in: o.EaseIn = None,
    inputs: o.Inputs = None,
    label: o.Label = None,
    rename: o.Rename = None,
    label_map: o.LabelMap = None,
    unlabelled: o.Unlabelled = None,
    symmetric: o.Symmetric = False,
    model: o.Model = None,
    max_length: o.MaxLength = None,
    image_size: o.ImageSize = None,
    freeze: o.Freeze = False,
    from_scratch: o.FromScratch = False,
    texture_model: o.TextureModel = DEFAULT_TEXTURE_MODEL,
    trust_model: o.TrustModel = False,
    device: o.Device = "auto",
    valid: o.Valid = None,
    epochs: o.Epochs = None,
    batch_size: o.BatchSize = None,
    learning_rate: o.LearningRate = None,
    accumulation: o.Accumulation = None,
    patience: o.Patience = None,
    dropout: o.Dropout = None,
    precision: o.Precision = None,
    max_steps: o.MaxSteps = None,
    max_rows: o.MaxRows = None,
    seeds: o.Seeds = None,
    no_baseline: o.NoBaseline = False,
    report_to: o.ReportTo = None,
) -> None:
    """Train a baseline and a debiased model, and report the gain and the cost.

    Without --shortcut it audits and asks; --shortcut auto takes the strongest suspect. Repeat the command to resume.
    """
    with shell.running():
        job = partial(
            unshortcut.train,
            data,
            out=out,
            method=method,
            calibrator=calibrator,
            prior=prior or "train",
            strength=strength,
            max_cost=max_cost,
            ease_in=ease_in,
            valid=valid,
            tests=o.named_files("--test", tests),
            groups=groups,
            baseline=not no_baseline,
            symmetric=symmetric,
            model=model,
            max_length=max_length,
            image_size=image_size,
            freeze=freeze,
            from_scratch=from_scratch,
            texture_model=texture_model,
            trust_model=trust_model,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            accumulation=accumulation,
            patience=patience,
            dropout=dropout,
            precision=precision,
            max_steps=max_steps,
            max_rows=max_rows,
            seeds=seeds or 0,
            device=device,
            report_to=report_to,
            **o.reading(inputs, label, rename, label_map, unlabelled),
        )
        results = shell.with_consent(lambda chosen: job(shortcuts=chosen), shortcuts)
    shell.show(results, out, as_json=as_json)
    say(f"Model:  {out / 'model'}")


@app.command()
def evaluate(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A run, any Hugging Face classifier, or a file of predictions.")
    ],
    tests: o.Tests = None,
    groups: o.Groups = None,
    train: Annotated[
        str | None,
        typer.Option(metavar="DATA", help="For your own model: its training data, to find the shortcuts in."),
    ] = None,
    shortcuts: o.Shortcuts = None,
    prior: o.Prior = None,
    out: o.OptionalOut = None,
    as_json: o.Json = False,
    inputs: o.Inputs = None,
    label: o.Label = None,
    rename: o.Rename = None,
    label_map: o.LabelMap = None,
    unlabelled: o.Unlabelled = None,
    trust_model: o.TrustModel = False,
    device: o.Device = "auto",
) -> None:
    """Score a run on more test sets, or see whether a model of your own leans on shortcuts."""
    with shell.running():
        results = unshortcut.evaluate(
            run,
            o.named_files("--test", tests),
            groups=groups,
            train=train,
            shortcuts=shortcuts,
            prior=prior,
            trust_model=trust_model,
            device=device,
            out=out,
            **o.reading(inputs, label, rename, label_map, unlabelled),
        )
    shell.show(results, out, as_json=as_json)


@app.command()
def predict(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run of a classifier, a generator or a captioner.")],
    data: o.Data,
    out: o.OutFile,
    treatment: Annotated[
        str | None,
        typer.Option("--as", metavar="TREATMENT", help="What a generator writes. By default each row's own."),
    ] = None,
    beams: Annotated[int | None, typer.Option(metavar="N", help="For texts and captions. By default 5.")] = None,
    rename: o.Rename = None,
    trust_model: o.TrustModel = False,
    device: o.Device = "auto",
    as_json: o.Json = False,
) -> None:
    """Give new rows a label, a text or a caption. Every row and column is kept, in order."""
    flags = dict(locals())
    with shell.running():
        rows = unshortcut.predict_to_file(**o.as_arguments(flags))
    if as_json:
        shell.print_json({"kind": "predict", "rows": rows, "out": str(out)})
    say(f"Wrote {rows:,} rows to {out}.")
