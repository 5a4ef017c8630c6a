"""The flags, each described once."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from unshortcut.errors import InputError
from unshortcut.methods import DEFAULT_METHOD, METHODS


def flag(panel: str | None, name: str, metavar: str | None, help: str) -> Any:
    return Option(name, metavar=metavar, help=help, rich_help_panel=panel)


Data = Annotated[
    list[str],
    Argument(
        metavar="DATA...",
        help="A table (CSV, TSV, JSON, JSON Lines, Parquet, xlsx), its shards, a folder of pictures, or hf:NAME.",
    ),
]
Out = Annotated[Path, flag(None, "--out", "RUN", "The folder for the run.")]
OptionalOut = Annotated[Path | None, flag(None, "--out", "RUN", "A folder for the results and the HTML report.")]
OutFile = Annotated[Path, flag(None, "--out", "FILE", "A .csv, .tsv, .jsonl or .parquet file.")]
Json = Annotated[bool, flag(None, "--json", None, "Print the results object, and nothing else, on stdout.")]
Shortcuts = Annotated[
    list[str] | None,
    flag(
        None,
        "--shortcut",
        "SPEC",
        "only:COL, overlap, length, words:A,B, words:@FILE, column:COL, order, shallow, file:PATH; for pictures "
        "texture, colour, border, size, brightness. Repeatable.",
    ),
]
Tests = Annotated[list[str] | None, flag(None, "--test", "NAME=FILE", "A test set. Repeatable.")]
Groups = Annotated[
    list[str] | None,
    flag(None, "--group", "COL_OR_SPEC", "Also score by this column, or by words:A,B. Several are crossed."),
]

Inputs = Annotated[
    list[str] | None, flag("Columns", "--input", "COL", "An input column; twice for a pair. Guessed if left out.")
]
Label = Annotated[str | None, flag("Columns", "--label", "COL", "The label column. Guessed if left out.")]
Input = Annotated[str | None, flag("Columns", "--input", "COL", "The text that is read. Guessed if left out.")]
Treatment = Annotated[str | None, flag("Columns", "--treatment", "COL", "The label to write for. Guessed if left out.")]
Target = Annotated[str | None, flag("Columns", "--target", "COL", "The text that is written. Guessed if left out.")]
Rename = Annotated[
    list[str] | None, flag("Columns", "--rename", "OLD=NEW", "Another name that a file has for a column.")
]
LabelMap = Annotated[
    list[str] | None, flag("Columns", "--label-map", "LABEL=A+B", "A test label and the classes that it stands for.")
]
Unlabelled = Annotated[
    list[str] | None, flag("Columns", "--unlabelled", "VALUE", "A label that means none, in place of - and -1.")
]
Symmetric = Annotated[bool, flag("Columns", "--symmetric", None, "The two inputs can be swapped.")]

Method = Annotated[
    str | None, flag("Debiasing", "--method", "NAME", f"One of {', '.join(METHODS)}. By default {DEFAULT_METHOD}.")
]
Strength = Annotated[
    float | None,
    flag(
        "Debiasing",
        "--strength",
        "S",
        "How much of the shortcut to remove. By default 0.7 for hard-rows, and else 1: all of it.",
    ),
]
MaxCost = Annotated[
    float | None,
    flag("Debiasing", "--max-cost", "POINTS", "Keep the most robust model that loses at most this much accuracy."),
]
Calibrator = Annotated[str, flag("Debiasing", "--calibrator", "NAME", "dirichlet, temperature or none.")]
EaseIn = Annotated[
    int | None, flag("Debiasing", "--ease-in", "STEPS", "Go from plain to debiased training over this many updates.")
]
Prior = Annotated[str | None, flag("Debiasing", "--prior", "train|uniform", "The class shares to expect in use.")]

Model = Annotated[
    str | None,
    flag(
        "Model",
        "--model",
        "NAME_OR_FOLDER",
        "A Hugging Face model. By default a six-layer MiniLM for text, and ResNet-50 for pictures.",
    ),
]
MaxLength = Annotated[
    int | None, flag("Model", "--max-length", "N", "Tokens to keep of each row. By default the model's limit.")
]
ImageSize = Annotated[int | None, flag("Model", "--image-size", "N", "The side of the pictures, in pixels.")]
Freeze = Annotated[
    bool, flag("Model", "--freeze", None, "Train only the last layer, on picture features computed once.")
]
FromScratch = Annotated[
    bool, flag("Model", "--from-scratch", None, "Take the model's architecture but not its weights.")
]
TextureModel = Annotated[
    str, flag("Model", "--texture-model", "NAME|none", "The ResNet whose first layers read the texture of pictures.")
]
Beams = Annotated[int, flag("Model", "--beams", "N", "For writing; 1 is greedy.")]
TrustModel = Annotated[bool, flag("Model", "--trust-model", None, "Allow the model's own code and pickled weights.")]
Device = Annotated[str, flag("Model", "--device", "NAME", "auto, cpu, cuda or mps.")]

Valid = Annotated[str | None, flag("Training", "--valid", "FILE", "Validation rows. By default some of DATA.")]
Epochs = Annotated[int | None, flag("Training", "--epochs", "N", "By default 3; 30 with --freeze.")]
BatchSize = Annotated[
    int | None, flag("Training", "--batch-size", "N", "Rows in one update, over all processes. By default 32.")
]
LearningRate = Annotated[
    float | None, flag("Training", "--learning-rate", "RATE", "By default 1e-4 for small models, 3e-5 for others.")
]
Accumulation = Annotated[
    int | None, flag("Training", "--accumulation", "N", "Compute each batch in N parts, to save memory.")
]
Patience = Annotated[
    int | None,
    flag("Training", "--patience", "N", "Stop after N epochs without a better validation score. By default 2."),
]
Dropout = Annotated[
    bool | None, flag("Training", "--dropout/--no-dropout", None, "By default on, except for a single epoch.")
]
Precision = Annotated[str | None, flag("Training", "--precision", "NAME", "fp32 (the default), or bf16 or fp16 mixed.")]
MaxSteps = Annotated[int | None, flag("Training", "--max-steps", "N", "Train each model for at most N updates.")]
MaxRows = Annotated[
    int | None, flag("Training", "--max-rows", "N", "Train the main model on N rows. Shortcut models see all.")
]
Seeds = Annotated[list[int] | None, flag("Training", "--seed", "N", "Repeat it for several seeds. By default 0.")]
NoBaseline = Annotated[
    bool, flag("Training", "--no-baseline", None, "Skip the baseline: half the time, and no gains to show.")
]
ReportTo = Annotated[
    list[str] | None, flag("Training", "--report-to", "NAME", "A transformers logger, such as tensorboard or wandb.")
]


def pairs(option: str, values: list[str] | None, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for value in values or []:
        name, _, rest = value.partition("=")
        if not (name and rest):
            raise InputError(f"Write {option} as {form}, not {value!r}.")
        if found.setdefault(name, rest) != rest:
            raise InputError(f"{option} gives the name {name!r} twice. Write each as {form}, with its own name.")
    return found


def as_arguments(flags: dict[str, Any]) -> dict[str, Any]:
    """A command's flags as the arguments of its Python twin."""
    arguments = {name: value for name, value in flags.items() if name != "as_json"}
    return arguments | {"rename": pairs("--rename", flags["rename"], "OLD=NEW")}


def named_files(option: str, values: list[str] | None) -> dict[str, str]:
    from unshortcut.jobs.common import test_name

    named = [
        value if "=" in value and not Path(value).exists() else f"{test_name(value)}={value}" for value in values or []
    ]
    return pairs(option, named, "NAME=FILE")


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
