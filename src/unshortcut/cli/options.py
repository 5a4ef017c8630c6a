"""The flags, each described once."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from unshortcut.errors import InputError
from unshortcut.methods import METHODS


def _flag(panel: str | None, name: str, metavar: str | None, help: str) -> Any:
    return Option(name, metavar=metavar, help=help, rich_help_panel=panel)


Data = Annotated[
    list[str],
    Argument(
        metavar="DATA...",
        help="A table (CSV, TSV, JSON, JSON Lines, Parquet, xlsx), its shards, a folder of pictures, or hf:NAME.",
    ),
]
Out = Annotated[Path, _flag(None, "--out", "RUN", "The folder for the run.")]
OptionalOut = Annotated[Path | None, _flag(None, "--out", "RUN", "A folder for the results and the HTML report.")]
Json = Annotated[bool, _flag(None, "--json", None, "Print the results object, and nothing else, on stdout.")]
Shortcuts = Annotated[
    list[str] | None,
    _flag(
        None,
        "--shortcut",
        "SPEC",
        "only:COL, overlap, length, words:A,B, words:@FILE, column:COL, order, shallow, file:PATH; for pictures "
        "texture, colour, border, size, brightness. Repeatable.",
    ),
]
Tests = Annotated[list[str] | None, _flag(None, "--test", "NAME=FILE", "A test set. Repeatable.")]
Groups = Annotated[
    list[str] | None,
    _flag(None, "--group", "COL_OR_SPEC", "Also score by this column, or by words:A,B. Several are crossed."),
]

Inputs = Annotated[
    list[str] | None, _flag("Columns", "--input", "COL", "An input column; twice for a pair. Guessed if left out.")
]
Label = Annotated[str | None, _flag("Columns", "--label", "COL", "The label column. Guessed if left out.")]
Rename = Annotated[
    list[str] | None, _flag("Columns", "--rename", "OLD=NEW", "Another name that a file has for a column.")
]
LabelMap = Annotated[
    list[str] | None, _flag("Columns", "--label-map", "LABEL=A+B", "A test label and the classes that it stands for.")
]
Unlabelled = Annotated[
    list[str] | None, _flag("Columns", "--unlabelled", "VALUE", "A label that means none, in place of - and -1.")
]
Symmetric = Annotated[bool, _flag("Columns", "--symmetric", None, "The two inputs can be swapped.")]

Method = Annotated[str, _flag("Debiasing", "--method", "NAME", f"One of {', '.join(METHODS)}.")]
Strength = Annotated[
    float, _flag("Debiasing", "--strength", "S", "How much of the shortcut to remove: 1 is all of it.")
]
MaxCost = Annotated[
    float | None,
    _flag("Debiasing", "--max-cost", "POINTS", "Keep the most robust model that loses at most this much accuracy."),
]
Calibrator = Annotated[str, _flag("Debiasing", "--calibrator", "NAME", "dirichlet, temperature or none.")]
EaseIn = Annotated[
    int | None, _flag("Debiasing", "--ease-in", "STEPS", "Go from plain to debiased training over this many updates.")
]
Prior = Annotated[str | None, _flag("Debiasing", "--prior", "train|uniform", "The class shares to expect in use.")]

Model = Annotated[
    str | None,
    _flag(
        "Model",
        "--model",
        "NAME_OR_FOLDER",
        "A Hugging Face model. By default all-MiniLM-L6-v2 for text, ResNet-50 for pictures.",
    ),
]
MaxLength = Annotated[
    int | None, _flag("Model", "--max-length", "N", "Tokens to keep of each row. By default the model's limit.")
]
ImageSize = Annotated[int | None, _flag("Model", "--image-size", "N", "The side of the pictures, in pixels.")]
Freeze = Annotated[
    bool, _flag("Model", "--freeze", None, "Train only the last layer, on picture features computed once.")
]
FromScratch = Annotated[
    bool, _flag("Model", "--from-scratch", None, "Take the model's architecture but not its weights.")
]
TextureModel = Annotated[
    str, _flag("Model", "--texture-model", "NAME|none", "The ResNet whose first layers read the texture of pictures.")
]
TrustModel = Annotated[bool, _flag("Model", "--trust-model", None, "Allow the model's own code and pickled weights.")]
Device = Annotated[str, _flag("Model", "--device", "NAME", "auto, cpu, cuda or mps.")]

Valid = Annotated[str | None, _flag("Training", "--valid", "FILE", "Validation rows. By default some of DATA.")]
Epochs = Annotated[int | None, _flag("Training", "--epochs", "N", "By default 3; 30 with --freeze.")]
BatchSize = Annotated[
    int | None, _flag("Training", "--batch-size", "N", "Rows in one update, over all processes. By default 32.")
]
LearningRate = Annotated[
    float | None, _flag("Training", "--learning-rate", "RATE", "By default 1e-4 for small models, 3e-5 for others.")
]
Accumulation = Annotated[
    int | None, _flag("Training", "--accumulation", "N", "Compute each batch in N parts, to save memory.")
]
Patience = Annotated[
    int | None,
    _flag("Training", "--patience", "N", "Stop after N epochs without a better validation score. By default 2."),
]
Dropout = Annotated[
    bool | None, _flag("Training", "--dropout/--no-dropout", None, "By default on, except for a single epoch.")
]
Precision = Annotated[
    str | None, _flag("Training", "--precision", "NAME", "fp32 (the default), or bf16 or fp16 mixed.")
]
MaxSteps = Annotated[int | None, _flag("Training", "--max-steps", "N", "Train each model for at most N updates.")]
MaxRows = Annotated[
    int | None, _flag("Training", "--max-rows", "N", "Train the main model on N rows. Shortcut models see all.")
]
Seeds = Annotated[list[int] | None, _flag("Training", "--seed", "N", "Repeat it for several seeds. By default 0.")]
NoBaseline = Annotated[
    bool, _flag("Training", "--no-baseline", None, "Skip the baseline: half the time, and no gains to show.")
]
ReportTo = Annotated[
    list[str] | None, _flag("Training", "--report-to", "NAME", "A transformers logger, such as tensorboard or wandb.")
]


def pairs(flag: str, values: list[str] | None, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for value in values or []:
        name, _, rest = value.partition("=")
        if not (name and rest):
            raise InputError(f"Write {flag} as {form}, not {value!r}.")
        if found.setdefault(name, rest) != rest:
            raise InputError(f"{flag} gives the name {name!r} twice. Write each as {form}, with its own name.")
    return found


def tests(values: list[str] | None) -> dict[str, str]:
    from unshortcut.jobs.common import test_name

    named = [
        value if "=" in value and not Path(value).exists() else f"{test_name(value)}={value}" for value in values or []
    ]
    return pairs("--test", named, "NAME=FILE")


def reading(
    inputs: Inputs, label: Label, rename: Rename, label_map: LabelMap, unlabelled: Unlabelled
) -> dict[str, Any]:
    mapped = pairs("--label-map", label_map, "LABEL=CLASS+CLASS")
    return {
        "inputs": inputs,
        "label": label,
        "rename": pairs("--rename", rename, "OLD=NEW"),
        "label_map": {name: classes.split("+") for name, classes in mapped.items()},
        "unlabelled": unlabelled,
    }
