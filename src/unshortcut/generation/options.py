"""The options of generators and captioners. A class's docstring is its command's help."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from unshortcut.core.errors import InputError
from unshortcut.core.flags import Argument, Flag, flag
from unshortcut.core.options import (
    DEFAULT_TEXT_MODEL,
    Data,
    DeviceOptions,
    FileOptions,
    Images,
    ImageSize,
    LabelOptions,
    LlmOptions,
    MaxRows,
    OptionalOut,
    Out,
    OutFile,
    PairColumns,
    TrainingOptions,
)

DEFAULT_GENERATOR = "google/flan-t5-small"
HEAD_WIDTH = 32
_METHODS = ("mle", "implicit", "explicit")
_ESTIMATORS = ("reinforce", "gumbel", "straight-through")

Beams = Annotated[int, Flag("N", "For writing; 1 is greedy.", least=1, panel="Model")]
Objects = Annotated[
    str | Path | None, Flag("FILE", "One object a line: its name, then its synonyms, with commas between.")
]


@dataclass(frozen=True, kw_only=True)
class CounterfactualOptions(TrainingOptions):
    panel = "Objective"
    method: Annotated[str, Flag("NAME", "mle, implicit or explicit.", choices=_METHODS)] = "explicit"
    alpha: Annotated[float | None, Flag("WEIGHT", "Of the counterfactual term. By default 1.", least=0)] = None
    estimator: Annotated[str, Flag("NAME", f"For explicit: {', '.join(_ESTIMATORS)}.", choices=_ESTIMATORS)] = (
        "reinforce"
    )
    gumbel_temperature: Annotated[
        float, Flag("T", "For the two estimators with soft tokens. A lower one makes them sharper.")
    ] = 1
    warm_up: Annotated[int | None, Flag("STEPS", "Updates of plain MLE to begin with.", least=0)] = None
    beams: Beams = 5
    max_rows: MaxRows = None
    seed: Annotated[
        int, Flag("N", "For the first weights, the batches and the sampling.", least=0, panel="Training")
    ] = 0
    test: Annotated[Any, Flag("FILE", "The rows to report on. By default the validation rows.", panel="Report")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seed >= 2**32:
            raise InputError(f"{flag('--seed')} must be below 2³², not {self.seed}.")
        if not 0 < self.gumbel_temperature < math.inf:
            raise InputError(f"{flag('--gumbel-temperature')} must be above 0, not {self.gumbel_temperature}.")
        if self.gumbel_temperature != 1 and (self.method in ("mle", "implicit") or self.estimator == "reinforce"):
            raise InputError(
                f"{flag('--gumbel-temperature')} is for {flag('--method', 'explicit')} with "
                f"{flag('--estimator', 'gumbel')} or straight-through."
            )


@dataclass(frozen=True, kw_only=True)
class GeneratorOptions(LlmOptions, CounterfactualOptions, LabelOptions, PairColumns):
    """Train a model to write the target, given the input and any treatment.

    Repeat it to resume the run, or to get its results. With another test set or judge it is judged again.
    """

    data: Data = field(kw_only=False)
    out: Out
    balanced: Annotated[bool, Flag(None, "Give each treatment as many rows a batch.", panel="Objective")] = False
    critic: Annotated[
        str | Path | None, Flag("NAME_OR_FOLDER", "A run, a classifier, or a model to train as one.", panel="Objective")
    ] = None
    judge: Annotated[
        str | Path, Flag("NAME_OR_FOLDER", "Another classifier, llm:NAME, or a model to train as one.", panel="Report")
    ] = DEFAULT_TEXT_MODEL
    judged_inputs: Annotated[int, Flag("N", "Test inputs to write for.", least=1, panel="Report")] = 200
    model: Annotated[str | Path, Flag("NAME_OR_FOLDER", "An encoder-decoder.", panel="Model")] = DEFAULT_GENERATOR
    max_length: Annotated[int | None, Flag("N", "Tokens of each text. By default 256.", panel="Model")] = None


@dataclass(frozen=True, kw_only=True)
class AugmentOptions(LlmOptions, DeviceOptions, FileOptions):
    """Add, for each row, a new one with each other label. The result feeds `train`. Repeat it to resume."""

    run: Annotated[Any, Argument("RUN", "A run of `generator train`.")] = field(kw_only=False)
    data: Data = field(kw_only=False)
    out: OutFile
    filter: Annotated[bool, Flag(None, "Drop new rows whose label one text gives away.", "--filter/--no-filter")] = (
        False
    )
    candidates: Annotated[
        int, Flag("N", "Also sample N − 1 texts, and take the one that the classifier prefers.", least=1)
    ] = 1
    classifier: Annotated[
        str | Path | None,
        Flag("NAME_OR_FOLDER", "What checks the new labels, which may be llm:NAME. By default the critic."),
    ] = None
    min_probability: Annotated[
        float, Flag("P", "Keep a row only if the classifier is at least this sure.", least=0)
    ] = 0
    max_rows: Annotated[int | None, Flag("N", "Write new rows for only N of the rows.", least=1)] = None
    beams: Beams = 5


@dataclass(frozen=True, kw_only=True)
class CaptionerOptions(CounterfactualOptions, FileOptions):
    """Train a captioner on a frozen backbone's features. Repeat it to resume the run, or to get its results."""

    data: Annotated[
        Any, Argument("DATA...", "A table of pictures and captions, or COCO's JSON files.", many="sources")
    ] = field(kw_only=False)
    out: Out
    objects: Objects = None
    images: Images = None
    method: Annotated[
        str,
        Flag(
            "NAME",
            "mle, implicit or explicit. auto is mle on real captions, or explicit if you tune its objective.",
            choices=("auto", *_METHODS),
            panel="Objective",
        ),
    ] = "auto"
    negatives: Annotated[
        str | None,
        Flag(
            "swap|mistakes",
            "How the hallucinated captions are made. auto is swap, for a method that you name.",
            choices=("auto", "swap", "mistakes"),
            off=("--no-negatives", "Train on real captions alone."),
            panel="Objective",
        ),
    ] = "auto"
    rerank: Annotated[
        bool | None,
        Flag(
            None, "Choose the beam whose objects a detector sees. By default on.", "--rerank/--no-rerank", panel="Model"
        ),
    ] = None
    model: Annotated[str | Path, Flag("NAME_OR_FOLDER", "The frozen backbone.", panel="Model")] = (
        "facebook/dinov2-small"
    )
    image_size: ImageSize = None
    width: Annotated[int, Flag("N", "Of the Transformer.", least=HEAD_WIDTH, panel="Model")] = 192
    layers: Annotated[int, Flag("N", "Of its decoder. Its encoder has half as many.", least=1, panel="Model")] = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % HEAD_WIDTH:
            raise InputError(f"{flag('--width')} must be a multiple of {HEAD_WIDTH}, not {self.width}.")
        if self.negatives is None and self.method not in ("auto", "mle"):
            raise InputError(
                f"{flag('--method', self.method)} needs hallucinated captions. Leave out {flag('--no-negatives')}."
            )


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(FileOptions):
    """Score captions: BLEU-4, CIDEr-D, ROUGE-L, invented objects (CHAIR), object recall and length."""

    captions: Annotated[
        Any, Argument("[NAME=]FILE...", "Tables of `image_id` and `caption`, each against the first.", many="files")
    ] = field(kw_only=False)
    references: Annotated[Any, Flag("DATA", "The real `captions` and `objects`, or COCO's two files.", many="sources")]
    objects: Objects = None
    images: Images = None
    out: OptionalOut = None
