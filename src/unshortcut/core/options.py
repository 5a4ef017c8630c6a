"""The options that several jobs share. Nothing here imports more than `--help` needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from unshortcut.core.errors import InputError
from unshortcut.core.flags import Argument, Flag, Options, flag, several
from unshortcut.core.spec import Shortcut

DEFAULT_TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
DEFAULT_TEXTURE_MODEL = "microsoft/resnet-50"
MAX_FLIPS = 0.02
CALIBRATORS = ("dirichlet", "temperature", "none")
ANSWERS = ("from-0", "from-1", "letter", "text", "first-wins", "signed")
HEADERS = ("auto", "yes", "no")
DIRICHLET_PENALTY = 0.06
JUDGED_BY = {
    "accuracy": "accuracy",
    "balanced": "balanced_accuracy",
    "auc": "auc",
    "micro-f1": "micro_f1",
    "macro-f1": "macro_f1",
    "worst-group": "worst_group_accuracy",
}
PRIORS = ("train", "uniform")
# Each is a class in a file of `debiasing`.
METHODS = {
    "hard-rows": "hard_rows:HardRows",
    "poe": "poe:ProductOfExperts",
    "drift": "poe:ProductOfExperts",
    "inverse-reweight": "reweighting:InverseReweight",
    "learned-mixin": "learned_mixin:LearnedMixin",
    "example-reweight": "reweighting:ExampleReweight",
    "focal": "reweighting:DebiasedFocal",
    "confidence-regularisation": "confidence:ConfidenceRegularisation",
    "jtt": "reweighting:JustTrainTwice",
    "group-dro": "group_dro:GroupDro",
    "dfr": "dfr:DeepFeatureReweighting",
    "cautious": "cautious:Cautious",
}

Names: TypeAlias = str | Sequence[str] | None
Specs: TypeAlias = str | Shortcut | Sequence[str | Shortcut] | None

Data = Annotated[
    Any,
    Argument(
        "DATA...",
        "A table (CSV, TSV, JSON, JSON Lines, Parquet, xlsx), its shards, a folder of pictures or texts, or hf:NAME.",
        many="sources",
    ),
]
Out = Annotated[str | Path, Flag("RUN", "The folder for the run.")]
OptionalOut = Annotated[str | Path | None, Flag("RUN", "A folder for the results and the HTML report.")]
OutFile = Annotated[str | Path, Flag("FILE", "A .csv, .tsv, .jsonl or .parquet file.")]
Images = Annotated[
    str | Path | None,
    Flag("FOLDER", "The folder that holds the pictures, or their folders, for all files.", panel="Data"),
]
Inputs = Annotated[
    Names,
    Flag(
        "COL", "An input column. Repeat it for several texts. Guessed if left out.", "--input", "values", panel="Data"
    ),
]
Label = Annotated[
    Names,
    Flag("COL", "The label column. Repeat it for 0/1 columns. Guessed if left out.", many="values", panel="Data"),
]
Symmetric = Annotated[bool, Flag(None, "The two inputs can be swapped.", panel="Data")]
Calibrator = Annotated[
    str, Flag("NAME", "For the shortcut model: dirichlet, temperature or none.", choices=CALIBRATORS, panel="Debiasing")
]
PRIOR = Flag("train|uniform", "The class shares to expect in use.", choices=PRIORS, panel="Debiasing")
Model = Annotated[
    str | Path | None,
    Flag(
        "NAME_OR_FOLDER",
        "A Hugging Face model. By default a small DeBERTa if it knows the task, else MiniLM; ResNet-50 for pictures.",
        panel="Model",
    ),
]
TrustModel = Annotated[bool, Flag(None, "Allow the model's own code and pickled weights.", panel="Model")]
ImageSize = Annotated[int | None, Flag("N", "The side of the pictures, in pixels.", least=8, panel="Model")]
MaxRows = Annotated[
    int | None, Flag("N", "Train on N rows, or N pictures. Shortcut models see all.", least=2, panel="Training")
]


@dataclass(frozen=True, kw_only=True)
class FileOptions(Options):
    panel = "Data"
    rename: Annotated[
        Mapping[str, str] | None, Flag("OLD=NEW", "Another name that a file has for a column.", many="pairs")
    ] = None
    encoding: Annotated[str | None, Flag("NAME", "The encoding of all text files. Guessed if left out.")] = None
    header: Annotated[
        str, Flag("yes|no", "Whether tables begin with names of columns. Guessed if left out.", choices=HEADERS)
    ] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            b" ".decode(self.encoding or "ascii", "ignore")
        except LookupError:
            raise InputError(
                f"{flag('--encoding', self.encoding)} is unknown. Try cp1250, cp1251, gbk or cp932."
            ) from None


@dataclass(frozen=True, kw_only=True)
class LabelOptions(FileOptions):
    panel = "Data"
    unlabelled: Annotated[Names, Flag("VALUE", "A label that means none, in place of - and -1.", many="values")] = None
    exact_labels: Annotated[
        bool, Flag(None, "Take each label as it is spelled: a is not A, and 1.5 is a name rather than a number.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class ChoiceColumns(Options):
    panel = "Preferences and multiple choice"
    chosen: Annotated[str | None, Flag("COL", "The better answer. Guessed if left out.")] = None
    rejected: Annotated[Names, Flag("COL", "The worse answer. Repeat it for several.", many="values")] = None
    choices: Annotated[
        Names, Flag("COL", "A list of choices, or repeat it for a column each. --label has the answer.", many="values")
    ] = None
    answer_is: Annotated[
        str | None,
        Flag("KIND", f"How the label names a choice, if that is unclear: {', '.join(ANSWERS)}.", choices=ANSWERS),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.chosen) != bool(self.rejected) or (self.chosen and self.choices):
            raise InputError(f"Give both {flag('--chosen')} and {flag('--rejected')}, or else {flag('--choices')}.")


@dataclass(frozen=True, kw_only=True)
class DataOptions(ChoiceColumns, LabelOptions):
    """How to read labelled files. A run keeps these."""

    panel = "Data"
    inputs: Inputs = None
    label: Label = None
    label_map: Annotated[
        Mapping[str, str | Sequence[str]] | None,
        Flag("LABEL=A+B", "A test label and the classes that it stands for.", many="sums"),
    ] = None
    label_separator: Annotated[
        str | None, Flag("TEXT", "What stands between a row's several labels. Guessed if left out.")
    ] = None
    images: Images = None

    @property
    def named_columns(self) -> list[str]:
        return [
            name
            for each in (self.inputs, self.label, self.chosen, self.rejected, self.choices)
            for name in several(each)
        ]

    def continuing(self, earlier: "DataOptions") -> "DataOptions":
        """These options, with what a run was told about labels wherever they are silent."""
        unlabelled = earlier.unlabelled if self.unlabelled is None else self.unlabelled
        label_map = {**(earlier.label_map or {}), **(self.label_map or {})}
        return replace(
            self,
            label_map=label_map,
            unlabelled=unlabelled,
            answer_is=self.answer_is or earlier.answer_is,
            label_separator=self.label_separator or earlier.label_separator,
        )


@dataclass(frozen=True, kw_only=True)
class PairColumns(Options):
    panel = "Data"
    input: Annotated[str | None, Flag("COL", "The text that is read. Guessed if left out.")] = None
    treatment: Annotated[str | None, Flag("COL", "The label to write for. Guessed if left out.")] = None
    target: Annotated[str | None, Flag("COL", "The text that is written. Guessed if left out.")] = None


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(Options):
    panel = "Model"
    trust_model: TrustModel = False
    device: Annotated[str, Flag("NAME", "auto, cpu, cuda or mps.")] = "auto"


@dataclass(frozen=True, kw_only=True)
class LlmOptions(Options):
    panel = "Prompted models (llm:NAME)"

    prompt: Annotated[
        str | Path | None, Flag("FILE", "The prompt, with {COLUMN} for each input, and {A}, {B}... for choices.")
    ] = None
    llm_url: Annotated[
        str | None, Flag("URL", "An OpenAI-compatible server. By default OPENAI_BASE_URL. The key is OPENAI_API_KEY.")
    ] = None
    classes: Annotated[
        Names, Flag("NAME", "An answer that it may give. By default the data's labels.", "--class", "values")
    ] = None
    reply_pattern: Annotated[
        str | None, Flag("REGEX", "Where the answer is in a reply: in the group of the last match.")
    ] = None
    llm_options: Annotated[
        Mapping[str, Any] | None,
        Flag("KEY=VALUE", "A field of the request, such as max_tokens=5.", "--llm-option", "pairs"),
    ] = None
    parallel: Annotated[int, Flag("N", "Calls at once.", least=1)] = 8
    llm_timeout: Annotated[float, Flag("SECONDS", "How long to wait for a reply before asking again.", least=0.01)] = (
        120
    )


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    panel = "Model"
    max_length: Annotated[
        int | None, Flag("N", "Tokens to keep of each row. By default the model's limit.", least=8)
    ] = None
    image_size: ImageSize = None
    freeze: Annotated[bool, Flag(None, "Train only the last layer, on picture features computed once.")] = False
    from_scratch: Annotated[bool, Flag(None, "Take the model's architecture but not its weights.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.freeze and self.from_scratch:
            raise InputError(
                f"{flag('--freeze')} keeps the pretrained weights and {flag('--from-scratch')} drops them. Choose one."
            )


@dataclass(frozen=True, kw_only=True)
class ScheduleOptions(Options):
    """None leaves the choice to the model. An option that is added here is in every `Schedule` too."""

    panel = "Training"
    epochs: Annotated[int | None, Flag("N", "By default 3; 30 on frozen features, 8 for captions.", least=1)] = None
    batch_size: Annotated[
        int | None, Flag("N", "Rows in one update, over all processes. By default 32; 64 for captions.", least=1)
    ] = None
    learning_rate: Annotated[float | None, Flag("RATE", "By default one that suits the model.")] = None
    accumulation: Annotated[int | None, Flag("N", "Compute each batch in N parts, to save memory.", least=1)] = None
    patience: Annotated[int | None, Flag("N", "Stop after N epochs without a better validation score.", least=1)] = None
    dropout: Annotated[
        bool | None, Flag(None, "By default on, except for a single epoch.", "--dropout/--no-dropout")
    ] = None
    precision: Annotated[
        str | None,
        Flag("NAME", "fp32, bf16 or fp16. By default bf16 where that is faster.", choices=("fp32", "bf16", "fp16")),
    ] = None
    max_steps: Annotated[int | None, Flag("N", "Train each model for at most N updates.", least=1)] = None


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(ScheduleOptions, DeviceOptions):
    panel = "Training"
    valid: Annotated[Any, Flag("FILE", "Validation rows. By default some of the data.")] = None
    report_to: Annotated[Names, Flag("NAME", "A transformers logger, such as tensorboard.", many="values")] = None


@dataclass(frozen=True, kw_only=True)
class DebiasingOptions(Options):
    """None leaves the choice to the data and the method. An option that is added here is in a run's `Settings` too."""

    panel = "Debiasing"
    method: Annotated[
        str | None, Flag("NAME", f"One of {', '.join(METHODS)}. The first is the default.", choices=tuple(METHODS))
    ] = None
    calibrator: Calibrator = "dirichlet"
    dirichlet_penalty: Annotated[
        float, Flag("WEIGHT", "MoCaD's λ. A larger one keeps the calibrator from mixing the classes.", least=0)
    ] = DIRICHLET_PENALTY
    prior: Annotated[str, PRIOR] = "train"
    strength: Annotated[
        float | None,
        Flag("S", "How much of the shortcut to remove. By default 0.7 for hard-rows, and else 1: all of it.", least=0),
    ] = None
    max_cost: Annotated[
        float | None, Flag("POINTS", "Keep the most robust model that loses at most this much accuracy.", least=0)
    ] = None
    ease_in: Annotated[
        int | None, Flag("STEPS", "Go from plain to debiased training over this many updates.", least=0)
    ] = None
    symmetric: Symmetric = False
    max_rows: MaxRows = None
    baseline: Annotated[
        bool, Flag(None, "Without a baseline, training takes half the time and shows no gains.", "--no-baseline")
    ] = True
    seeds: Annotated[
        int | Sequence[int], Flag("N", "Give several to train once with each. By default 0.", "--seed", "values")
    ] = 0


@dataclass(frozen=True, kw_only=True)
class PredictOptions(FileOptions, DeviceOptions):
    """Give new rows a label, a text or a caption. Every row and column is kept, in order."""

    run: Annotated[Any, Argument("RUN", "A run of a classifier, a repair, a generator or a captioner.")] = field(
        kw_only=False
    )
    data: Data = field(kw_only=False)
    treatment: Annotated[
        str | None, Flag("TREATMENT", "What a generator writes. By default each row's own.", "--as")
    ] = None
    beams: Annotated[int | None, Flag("N", "For texts and captions. By default 5.", least=1)] = None
    precision: Annotated[
        str,
        Flag("NAME", "For classifiers: fp32, bf16, or int8 on a CPU.", choices=("fp32", "bf16", "int8"), panel="Model"),
    ] = "fp32"
    threshold: Annotated[
        Any, Flag("CLASS=P", "Predict this class where its probability is P or more, and only there.")
    ] = None
    model: Annotated[
        Any,
        Flag(
            "MODEL", "For a repair that is a wrapper: the original, in place of the one that it names.", panel="Model"
        ),
    ] = None
    llm_url: Annotated[str | None, Flag("URL", "For a wrapper around llm:NAME: its server.", panel="Model")] = None
    subtract: Annotated[
        float | None, Flag("STRENGTH", "Use the baseline, less this much of the shortcut: the free fix.", least=0)
    ] = None
    images: Images = None
