"""The options of the jobs on classifiers. A class's docstring is its command's help."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from unshortcut.core.errors import InputError
from unshortcut.core.flags import Argument, Flag, Options, flag, flags_of, several
from unshortcut.core.options import (
    DEFAULT_TEXTURE_MODEL,
    JUDGED_BY,
    MAX_FLIPS,
    PRIOR,
    Calibrator,
    Data,
    DataOptions,
    DebiasingOptions,
    DeviceOptions,
    FileOptions,
    Images,
    LlmOptions,
    Model,
    ModelOptions,
    Names,
    OptionalOut,
    Out,
    OutFile,
    PredictOptions,
    ScheduleOptions,
    Specs,
    Symmetric,
    TrainingOptions,
    TrustModel,
)

_MODELS = "A run, any Hugging Face classifier, a function or scikit-learn pipeline as module:name, llm:NAME"

Shortcuts = Annotated[
    Specs,
    Flag(
        "SPEC",
        "only:COL, overlap, length, format, words:A,B, words:@FILE, pattern:REGEX, identity, style:NAME, column:COL, "
        "order, shallow, unknown, file:PATH; for choices position; for pictures texture, colour, border, size, "
        "brightness. One or several.",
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
Threshold = Annotated[
    Any, Flag("CLASS=P", "Judge answers as you call them: this class from a probability of P.", panel="Checks")
]
MaxFlips = Annotated[
    float, Flag("SHARE", "The share of answers that an edit may change, beyond its control.", least=0, panel="Checks")
]
Metric = Annotated[
    str | None,
    Flag(
        "NAME",
        f"What the verdict judges by: {', '.join(JUDGED_BY)}. By default one that suits each test set.",
        choices=tuple(JUDGED_BY),
    ),
]


@dataclass(frozen=True, kw_only=True)
class _Gate(Options):
    panel = "Checks"
    allow: Annotated[Names, Flag("SPEC", "An edit or a shortcut that the check accepts.", many="values")] = None
    min_accuracy: Annotated[float | None, Flag("SHARE", "The check fails under this accuracy.", least=0)] = None
    summary: Annotated[str | Path | None, Flag("FILE", "Write the verdict as Markdown, as for a pull request.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_accuracy is not None:
            _check_share(flag("--min-accuracy"), self.min_accuracy)


def _check_share(option: str, value: object) -> None:
    with suppress(ValueError):
        if 0 <= float(str(value)) < 1:
            return
    raise InputError(f"{option} is a share below 1, as 0.02 for 2 %. It cannot be {value}.")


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
class CleanOptions(DataOptions):
    """Mend a file: strip the findings that you name, drop copies, and split it so that nothing leaks.

    It writes train, valid, test and hard, and the rows that were set aside, and audits the result.
    """

    data: Data = field(kw_only=False)
    out: Annotated[str | Path, Flag("FOLDER", "The folder for the new files and their report.")]
    strip: Annotated[
        Specs, Flag("FINDING", "A finding's name, a regular expression, or suspects for all of those.", many="values")
    ] = None
    symmetric: Symmetric = False
    test_share: Annotated[float, Flag("SHARE", "The share of the rows for test, and again for valid.", least=0)] = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.test_share <= 0.4:
            raise InputError(f"{flag('--test-share')} must be above 0 and at most 0.4, not {self.test_share:g}.")


@dataclass(frozen=True, kw_only=True)
class TrainOptions(TrainingOptions, ModelOptions, _ShortcutModels, DebiasingOptions, DataOptions):
    """Train a baseline and a debiased model, and report the gain and the cost.

    With no shortcut or edit named, it audits and lists the suspects, of which "auto" takes the strongest. Repeat it
    with the same data and settings to resume the run, or to get its results.
    """

    data: Data = field(kw_only=False)
    out: Out
    shortcuts: Shortcuts = None
    edits: Annotated[
        Specs,
        Flag(
            "SPEC",
            "Also train on rows with this edit, written as for stress. For one that changes the answer, +label=CLASS "
            "is the new label, and +from=CLASS edits only that class.",
            "--edit",
            "values",
        ),
    ] = None
    tests: Tests = None
    challenges: Challenges = None
    groups: Groups = None
    metric: Metric = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(map(callable, several(self.edits))):
            raise InputError("A run cannot keep an edit that is a function. Give it to `unshortcut.objective`.")
        given = self.given(DebiasingOptions)
        if "dirichlet_penalty" in given and self.calibrator != "dirichlet":
            raise InputError(f"{flag('--dirichlet-penalty')} does nothing for {flag('--calibrator', self.calibrator)}.")
        if self.edits and not self.shortcuts:
            of_shortcuts = {"method", "strength", "max_cost", "calibrator", "dirichlet_penalty"}
            for name in given.keys() & of_shortcuts:
                raise InputError(
                    f"{flag(flags_of(TrainOptions)[name].name)} is about a {flag('--shortcut')}, and only "
                    f"{flag('--edit')} is given."
                )


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(LlmOptions, _Gate, DeviceOptions, DataOptions):
    """Score a run on more test sets, or see whether a model of your own leans on shortcuts.

    A model of your own is called `baseline` in the results.
    """

    model: Annotated[Any, Argument("RUN", f"{_MODELS}, or a table of predictions.")] = field(kw_only=False)
    tests: Tests = field(default=None, kw_only=False)
    challenges: Challenges = None
    groups: Groups = None
    metric: Metric = None
    train: Annotated[Any, Flag("DATA", "For your own model: its training data, to find the shortcuts in.")] = None
    shortcuts: Shortcuts = None
    prior: Annotated[str | None, PRIOR] = None
    max_calls: Annotated[int | None, Flag("N", "Ask a model of your own about at most N inputs.", least=1)] = None
    out: OptionalOut = None


@dataclass(frozen=True, kw_only=True)
class PredictToFileOptions(PredictOptions):
    """Give new rows a label, a text or a caption, and write them to a file. Every row and column is kept, in order."""

    out: OutFile = field(kw_only=False)


@dataclass(frozen=True, kw_only=True)
class ExportOptions(FileOptions):
    """Write a run's classifier for serving without torch, and check it against the original."""

    run: Annotated[Any, Argument("RUN", "A run of `train` or `repair`.")] = field(kw_only=False)
    out: Annotated[str | Path, Flag("FOLDER", "A new folder for the model and its tokenizer or image processor.")]
    format: Annotated[str, Flag("onnx", "The only format so far.", choices=("onnx",))] = "onnx"
    int8: Annotated[bool, Flag(None, "Multiply in 8 bits: smaller, often faster, and a few labels change.")] = False
    data: Annotated[Any, Flag("FILE", "Check on this file's first rows. By default on validation rows.")] = None
    images: Images = None
    trust_model: TrustModel = False


@dataclass(frozen=True, kw_only=True)
class _Editing(Options):
    edits: Annotated[
        Any,
        Flag(
            "SPEC",
            "swap:identity, swap:names, swap:A,B, swap:@FILE, mention, delete:A,B, strip:REGEX, insert:TEXT, pad, "
            "format, typos, case, order, blank:COL, mismatch:COL, reorder:COL, generated:@FILE; for pictures grey, "
            "recolour, border, corner, resample, patches. By default those that suit the inputs.",
            "--edit",
            "values",
        ),
    ] = None
    symmetric: Symmetric = False
    max_rows: Annotated[
        int | None, Flag("N", "The rows to draw from the data. By default 10,000, or 3,000 pictures.", least=1)
    ] = None
    max_calls: Annotated[
        int | None, Flag("N", "The different inputs for a model. By default 10,000 texts or 3,000 pictures.", least=1)
    ] = None
    seed: Annotated[int, Flag("N", "Decides the rows that are drawn, and how each is edited.", least=0)] = 0


@dataclass(frozen=True, kw_only=True)
class StressOptions(LlmOptions, _Gate, DeviceOptions, _Editing, DataOptions):
    """Edit rows, and see whether a model's answers change when they should not. Labels are optional.

    With no edit named, it also searches for the words that control the model. A model of your own is called
    `baseline` in the results.
    """

    model: Annotated[
        Any,
        Argument(
            "MODEL",
            f"{_MODELS}. Or, alone, a file from `edit` with answers added, or a log of verdicts in both orders.",
        ),
    ] = field(kw_only=False)
    data: Data = field(default=None, kw_only=False)
    train: Annotated[Any, Flag("DATA", "The model's training data. The search also tries its cues.")] = None
    search: Annotated[bool, Flag(None, "Do not search for words. --check never does.", "--no-search")] = True
    against: Annotated[
        Any, Flag("MODEL", "An old model, or the run of an earlier stress. Only what is worse fails.", panel="Checks")
    ] = None
    against_prompt: Annotated[
        str | Path | None,
        Flag("FILE", "The old prompt, of the same model unless --against names another.", panel="Checks"),
    ] = None
    threshold: Threshold = None
    max_flips: MaxFlips = MAX_FLIPS
    limits: Annotated[
        Mapping[str, float] | None, Flag("EDIT=SHARE", "The same for one edit.", "--limit", "pairs", panel="Checks")
    ] = None
    out: OptionalOut = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_share(flag("--max-flips"), self.max_flips)
        for share in (self.limits or {}).values():
            _check_share(flag("--limit"), share)


@dataclass(frozen=True, kw_only=True)
class EditOptions(_Editing, DataOptions):
    """Write original and edited rows, for a model that runs elsewhere. Add its answers, and give `stress` the file."""

    data: Data = field(kw_only=False)
    out: OutFile


@dataclass(frozen=True, kw_only=True)
class RepairOptions(LlmOptions, ScheduleOptions, DeviceOptions, DataOptions):
    """Mend a model that you have, by the cheapest cure that passes the test. Labels are optional.

    With no edit or shortcut named, it mends what the model fails among the usual edits. The original is never changed.
    Repeat it to resume.
    """

    model: Annotated[Any, Argument("MODEL", f"{_MODELS}. Or, alone, a log of verdicts in both orders.")] = field(
        kw_only=False
    )
    data: Data = field(default=None, kw_only=False)
    out: Out
    edits: Annotated[
        Specs, Flag("SPEC", "An edit that the model must pass, written as for stress.", "--edit", "values")
    ] = None
    shortcuts: Shortcuts = None
    max_cost: Annotated[
        float,
        Flag(
            "POINTS",
            "The accuracy that it may lose or, without labels, the share of its answers that may change.",
            least=0,
            panel="Checks",
        ),
    ] = 2
    max_flips: MaxFlips = MAX_FLIPS
    threshold: Threshold = None
    symmetric: Symmetric = False
    max_rows: Annotated[
        int | None, Flag("N", "The rows to draw from the data. By default 10,000, or 3,000 pictures.", least=1)
    ] = None
    max_calls: Annotated[
        int | None, Flag("N", "Stop before asking the original about more inputs than this.", least=1)
    ] = None
    seed: Annotated[int, Flag("N", "Decides how the rows are divided and edited.", least=0)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_share(flag("--max-flips"), self.max_flips)
        if any(map(callable, several(self.edits))):
            raise InputError("A repair cannot keep an edit that is a function. Write it as `strip:` or `swap:`.")
