"""The commands of generators and captioners. Each hands its flags to the Python function of the same name."""

from pathlib import Path
from typing import Annotated

import typer

import unshortcut
from unshortcut.cli import options as o
from unshortcut.cli import shell
from unshortcut.cli.options import flag
from unshortcut.console import say
from unshortcut.settings import (
    DEFAULT_ALPHAS,
    DEFAULT_BACKBONE,
    DEFAULT_GENERATOR,
    DEFAULT_MODELS,
    ESTIMATORS,
    NEGATIVES,
)

generator = typer.Typer(no_args_is_help=True, help="Train a model that writes a text for any label, and add its rows.")
captioner = typer.Typer(no_args_is_help=True, help="Train a captioner not to invent objects, and score captions.")

Method = Annotated[str, flag("Objective", "--method", "NAME", "mle, implicit or explicit.")]
Alpha = Annotated[
    float | None,
    flag(
        "Objective",
        "--alpha",
        "WEIGHT",
        "Of the counterfactual term. By default {implicit} for implicit, {explicit} for explicit.".format(
            **DEFAULT_ALPHAS
        ),
    ),
]
Estimator = Annotated[str, flag("Objective", "--estimator", "NAME", f"For explicit: {', '.join(ESTIMATORS)}.")]
WarmUp = Annotated[int | None, flag("Objective", "--warm-up", "STEPS", "Updates of plain MLE to begin with.")]
Test = Annotated[str | None, flag(None, "--test", "FILE", "The rows to report on. By default the validation rows.")]
Objects = Annotated[
    Path | None, flag(None, "--objects", "FILE", "One object a line: its name, then its synonyms, with commas between.")
]
Images = Annotated[
    Path | None, flag(None, "--images", "FOLDER", "Where the pictures' paths start, as for COCO's JSON.")
]
Epochs = Annotated[int | None, flag("Training", "--epochs", "N", "By default 3 for text, 8 for captions.")]
BatchSize = Annotated[
    int | None, flag("Training", "--batch-size", "N", "Rows in one update. By default 32 for text, 64 for captions.")
]
LearningRate = Annotated[
    float | None, flag("Training", "--learning-rate", "RATE", "By default 1e-3 for T5 and captions, 5e-5 for others.")
]
MaxRows = Annotated[int | None, flag("Training", "--max-rows", "N", "Train on N rows, or N pictures.")]
Seed = Annotated[int, flag("Training", "--seed", "N", "For the first weights, the batches and the sampling.")]


@generator.command("train")
def train_generator(
    data: o.Data,
    out: o.Out,
    test: Test = None,
    as_json: o.Json = False,
    input: o.Input = None,
    treatment: o.Treatment = None,
    target: o.Target = None,
    rename: o.Rename = None,
    unlabelled: o.Unlabelled = None,
    method: Method = "explicit",
    alpha: Alpha = None,
    estimator: Estimator = ESTIMATORS[0],
    warm_up: WarmUp = None,
    balanced: Annotated[
        bool, flag("Objective", "--balanced", None, "Give each treatment as many rows a batch.")
    ] = False,
    critic: Annotated[
        str | None, flag("Objective", "--critic", "NAME_OR_FOLDER", "A classifier, or a model to train as one.")
    ] = None,
    judge: Annotated[
        str, flag("Report", "--judge", "NAME_OR_FOLDER", "Another classifier, or a model to train as one.")
    ] = DEFAULT_MODELS["text"],
    judged_inputs: Annotated[int, flag("Report", "--judged-inputs", "N", "Test inputs to write for.")] = 200,
    beams: o.Beams = 5,
    model: Annotated[str, flag("Model", "--model", "NAME_OR_FOLDER", "An encoder-decoder.")] = DEFAULT_GENERATOR,
    max_length: Annotated[
        int | None, flag("Model", "--max-length", "N", "Tokens of each text. By default 256.")
    ] = None,
    trust_model: o.TrustModel = False,
    device: o.Device = "auto",
    valid: o.Valid = None,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    accumulation: o.Accumulation = None,
    patience: o.Patience = None,
    dropout: o.Dropout = None,
    precision: o.Precision = None,
    max_steps: o.MaxSteps = None,
    max_rows: MaxRows = None,
    seed: Seed = 0,
    report_to: o.ReportTo = None,
) -> None:
    """Train a model to write the target, given the input and any treatment. Repeat the command to resume."""
    flags = dict(locals())
    with shell.running():
        results = unshortcut.generator.train(**o.as_arguments(flags))
    shell.show(results, out, as_json=as_json)
    say(f"Model:  {out / 'model'}")


@generator.command()
def augment(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run of `generator train`.")],
    data: o.Data,
    out: o.OutFile,
    candidates: Annotated[
        int, flag(None, "--candidates", "N", "Also sample N − 1 texts, and take the one that the classifier prefers.")
    ] = 1,
    classifier: Annotated[
        str | None, flag(None, "--classifier", "NAME_OR_FOLDER", "What checks the new labels. By default the critic.")
    ] = None,
    min_probability: Annotated[
        float, flag(None, "--min-probability", "P", "Keep a row only if the classifier is at least this sure.")
    ] = 0,
    max_rows: Annotated[int | None, flag(None, "--max-rows", "N", "Write new rows for only N of the rows.")] = None,
    beams: o.Beams = 5,
    rename: o.Rename = None,
    trust_model: o.TrustModel = False,
    device: o.Device = "auto",
    as_json: o.Json = False,
) -> None:
    """Add, for each row, a new one with each other label. The result feeds `train`. Repeat the command to resume."""
    flags = dict(locals())
    with shell.running():
        results = unshortcut.generator.augment(**o.as_arguments(flags))
    shell.show(results, None, as_json=as_json)


@captioner.command("train")
def train_captioner(
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="A table of pictures and captions, or COCO's JSON files.")
    ],
    out: o.Out,
    test: Test = None,
    objects: Objects = None,
    images: Images = None,
    rename: o.Rename = None,
    as_json: o.Json = False,
    method: Method = "explicit",
    negatives: Annotated[
        str, flag("Objective", "--negatives", "swap|mistakes", "How the hallucinated captions are made.")
    ] = NEGATIVES[0],
    no_negatives: Annotated[bool, flag("Objective", "--no-negatives", None, "Train on real captions alone.")] = False,
    alpha: Alpha = None,
    estimator: Estimator = ESTIMATORS[0],
    warm_up: WarmUp = None,
    model: Annotated[str, flag("Model", "--model", "NAME_OR_FOLDER", "The frozen backbone.")] = DEFAULT_BACKBONE,
    image_size: o.ImageSize = None,
    width: Annotated[int, flag("Model", "--width", "N", "Of the Transformer.")] = 192,
    layers: Annotated[int, flag("Model", "--layers", "N", "Of its decoder. Its encoder has half as many.")] = 2,
    beams: o.Beams = 5,
    trust_model: o.TrustModel = False,
    device: o.Device = "auto",
    valid: o.Valid = None,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    accumulation: o.Accumulation = None,
    patience: o.Patience = None,
    dropout: o.Dropout = None,
    precision: o.Precision = None,
    max_steps: o.MaxSteps = None,
    max_rows: MaxRows = None,
    seed: Seed = 0,
    report_to: o.ReportTo = None,
) -> None:
    """Train a captioner on a frozen backbone's features. Repeat the command to resume."""
    flags = dict(locals())
    if flags.pop("no_negatives"):
        flags["negatives"] = None
    with shell.running():
        results = unshortcut.captioner.train(**o.as_arguments(flags))
    shell.show(results, out, as_json=as_json)


@captioner.command()
def score(
    captions: Annotated[
        list[str],
        typer.Argument(metavar="[NAME=]FILE...", help="Tables of `image_id` and `caption`, each against the first."),
    ],
    references: Annotated[
        list[str], flag(None, "--references", "DATA", "The real `captions` and `objects`. Twice for COCO's two files.")
    ],
    objects: Objects = None,
    images: Images = None,
    rename: o.Rename = None,
    out: o.OptionalOut = None,
    as_json: o.Json = False,
) -> None:
    """Score captions: BLEU-4, CIDEr-D, ROUGE-L, invented objects (CHAIR), object recall and length."""
    flags = dict(locals())
    with shell.running():
        from unshortcut.jobs.captioner.score import score as score_captions

        flags["captions"] = o.named_files("the captions", captions)
        results = score_captions(**o.as_arguments(flags))
    shell.show(results, out, as_json=as_json)
