"""The options of the jobs on classifiers. A class's docstring is its command's help."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from unshortcut.flags import Argument, Flag, Options
from unshortcut.options import (
    DEFAULT_TEXTURE_MODEL,
    PRIOR,
    Calibrator,
    Data,
    DataOptions,
    DebiasingOptions,
    DeviceOptions,
    FileOptions,
    Images,
    Model,
    ModelOptions,
    OptionalOut,
    Out,
    OutFile,
    PredictOptions,
    Specs,
    Symmetric,
    TrainingOptions,
    TrustModel,
)

Shortcuts = Annotated[
    Specs,
    Flag(
        "SPEC",
        "only:COL, overlap, length, words:A,B, words:@FILE, identity, style:NAME, column:COL, order, shallow, "
        "file:PATH; for pictures texture, colour, border, size, brightness. One or several.",
        "--shortcut",
        "values",
    ),
]
Tests = Annotated[Any, Flag("NAME=FILE", "Test sets, each with its name.", "--test", "files", may_be_left_out=True)]
Challenges = Annotated[
    Any, Flag("NAME=FILE", "Test sets on which the shortcut is meant to fail.", "--challenge", "files")
]
Groups = Annotated[
    Specs,
    Flag(
        "COL_OR_SPEC",
        "Also score by this column, by words:A,B or by identity. Several are crossed.",
        "--group",
        "values",
    ),
]


@dataclass(frozen=True, kw_only=True)
class _ShortcutModels(Options):
    panel = "Model"
    model: Model = None
    texture_model: Annotated[
        str | Path | None, Flag("NAME|none", "The ResNet whose first layers read the texture of pictures.")
    ] = DEFAULT_TEXTURE_MODEL


@dataclass(frozen=True, kw_only=True)
class AuditOptions(DeviceOptions, _ShortcutModels, DataOptions):
    """Name the shortcuts in a data set, and say how strong they are.

    With no shortcut named, it tries all those that need no training of a neural network, and looks for boilerplate
    and ways of writing that give the label away. It sorts what it finds into suspects, leaks and the task itself.
    """

    data: Data = field(kw_only=False)
    shortcuts: Shortcuts = None
    tests: Tests = None
    challenges: Challenges = None
    themes: Annotated[
        bool, Flag(None, "Group the telling words by meaning, with the sentence encoder of --model (MiniLM).")
    ] = False
    find_groups: Annotated[
        bool, Flag(None, "Find pictures that are unusual for their class, with the backbone of --model (DINOv2).")
    ] = False
    symmetric: Symmetric = False
    calibrator: Calibrator = "dirichlet"
    export: Annotated[str | Path | None, Flag("FILE", "Write the rows with their shortcut probabilities.")] = None
    out: OptionalOut = None


@dataclass(frozen=True, kw_only=True)
class TrainOptions(TrainingOptions, ModelOptions, _ShortcutModels, DebiasingOptions, DataOptions):
    """Train a baseline and a debiased model, and report the gain and the cost.

    With no shortcut named, it audits and lists the suspects; the shortcut "auto" takes the strongest. Repeat it with
    the same data and settings to resume the run, or to get its results.
    """

    data: Data = field(kw_only=False)
    out: Out
    shortcuts: Shortcuts = None
    tests: Tests = None
    challenges: Challenges = None
    groups: Groups = None


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(DeviceOptions, DataOptions):
    """Score a run on more test sets, or see whether a model of your own leans on shortcuts.

    A model of your own is called `baseline` in the results.
    """

    model: Annotated[Any, Argument("RUN", "A run, any Hugging Face classifier, or a table of predictions.")] = field(
        kw_only=False
    )
    tests: Tests = field(default=None, kw_only=False)
    challenges: Challenges = None
    groups: Groups = None
    train: Annotated[Any, Flag("DATA", "For your own model: its training data, to find the shortcuts in.")] = None
    shortcuts: Shortcuts = None
    prior: Annotated[str | None, PRIOR] = None
    out: OptionalOut = None


@dataclass(frozen=True, kw_only=True)
class PredictToFileOptions(PredictOptions):
    """Give new rows a label, a text or a caption, and write them to a file. Every row and column is kept, in order."""

    out: OutFile = field(kw_only=False)


@dataclass(frozen=True, kw_only=True)
class ExportOptions(FileOptions):
    """Write a run's classifier for serving without torch, and check it against the original."""

    run: Annotated[Any, Argument("RUN", "A run of `train`.")] = field(kw_only=False)
    out: Annotated[str | Path, Flag("FOLDER", "A new folder for the model and its tokenizer or image processor.")]
    format: Annotated[str, Flag("onnx", "The only format so far.", choices=("onnx",))] = "onnx"
    int8: Annotated[bool, Flag(None, "Multiply in 8 bits: faster on a CPU, and a few labels change.")] = False
    data: Annotated[Any, Flag("FILE", "Check on this file's first rows. By default on validation rows.")] = None
    images: Images = None
    trust_model: TrustModel = False
