"""What our terms mean. The terminal and the page explain those that they use, in these words."""

from unshortcut.results import Results, TestResult

MODELS = {
    "baseline": "The model as plain training left it.",
    "rebalanced": "The baseline with its thresholds moved to expect even classes.",
    "adjusted": "The baseline with the shortcut subtracted from its answers, at a strength from 0 (none) to 1 (all).",
    "debiased": "Trained not to lean on the shortcut.",
}
METRICS = {
    "accuracy": "The share of rows that it gets right.",
    "balanced_accuracy": "Accuracy with every class counting equally.",
    "auc": "How well it ranks rows, whatever the threshold. Chance is 50.",
    "hard_accuracy": "Accuracy on the rows that the shortcut alone gets wrong.",
    "neutral_accuracy": "Accuracy with the rows weighted so that the shortcut is no help.",
    "worst_group_accuracy": "The lowest accuracy among the groups.",
    "unbiased_accuracy": "Accuracy with every combination of texture and class counting equally.",
}
_SEES = {
    "only": "this input alone",
    "overlap": "the words that the texts share",
    "length": "the length of the text",
    "words": "which of these words occur",
    "column": "this column alone",
    "order": "the row's place in the file",
    "shallow": "what a barely trained model picks up",
    "file": "the probabilities in this file",
    "texture": "the picture's texture",
    "colour": "the picture's colours",
    "border": "the picture's border",
    "size": "the picture's size",
    "brightness": "the picture's brightness",
    "combined": "all of them together",
}


def what_it_sees(shortcut: str) -> str:
    return _SEES.get(shortcut.partition(":")[0].partition("+")[0].strip(), "this cue")


def metrics_of(test: TestResult) -> list[str]:
    return [metric for metric in METRICS if any(getattr(model, metric) for model in test.models.values())]


def models_of(results: Results) -> list[str]:
    return [name for name in MODELS if any(name in test.models for test in results.tests.values())]
