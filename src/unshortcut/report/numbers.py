"""How figures are written, everywhere."""

import math
import re

from unshortcut.results import Estimate

CAPTION_TITLES = {
    "cider": "CIDEr-D",
    "bleu4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "chair_s": "CHAIRs, %",
    "chair_i": "CHAIRi, %",
    "object_recall": "object recall, %",
    "length": "words",
}
LOSS_TITLES = {
    "nll": "Negative log-likelihood of a real text",
    "imbalance": "Imbalance of the encoder's states",
    "critic_loss": "The critic's loss on counterfactual texts",
}


def figure(value: float | None, metric: str, sign: str = "") -> str:
    """A score of captions or of a study. All but the first three of `CAPTION_TITLES` and the length are shares."""
    if value is None or math.isnan(value):
        return "–"
    scale, digits = (1, 3) if metric in ("cider", "bleu4", "rouge_l") else (1, 1) if metric == "length" else (100, 1)
    return f"{scale * value:{sign}z.{digits}f}".replace("-", "−")


def with_interval(share: Estimate) -> str:
    return f"{percent(share)} % (95 % interval {percent(share.interval[0])} to {percent(share.interval[1])})"


def percent(share: float | Estimate | None) -> str:
    if share is None:
        return "–"
    return f"{100 * (share.value if isinstance(share, Estimate) else share):.1f}"


def signed(share: float) -> str:
    text = f"{100 * share:+.1f}".replace("-", "−")
    return "0.0" if text[1:] == "0.0" else text


def gain_with_interval(gain: Estimate) -> str:
    return f"{signed(gain.value)} points (95 % interval {signed(gain.interval[0])} to {signed(gain.interval[1])})"


def span_in_points(change: Estimate) -> str:
    return f"{signed(change.interval[0])} to {signed(change.interval[1])} points"


def unbroken(sentence: str) -> str:
    """With no line break between a figure and its percent sign."""
    return re.sub(r"(?<=\d) %", "\N{NO-BREAK SPACE}%", sentence)


def bits(amount: float | Estimate | None) -> str:
    if amount is None:
        return "–"
    return f"{amount.value if isinstance(amount, Estimate) else amount:z.3f}"
