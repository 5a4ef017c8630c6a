"""How figures are written, everywhere."""

from unshortcut.results import Estimate

METRIC_TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced",
    "auc": "AUC",
    "hard_accuracy": "hard rows",
    "neutral_accuracy": "shortcut-neutral",
    "worst_group_accuracy": "worst group",
    "unbiased_accuracy": "unbiased",
}


def percent(share: float | Estimate | None) -> str:
    if share is None:
        return "–"
    return f"{100 * (share.value if isinstance(share, Estimate) else share):.1f}"


def signed(share: float) -> str:
    text = f"{100 * share:+.1f}".replace("-", "−")
    return "0.0" if text[1:] == "0.0" else text


def gain_with_interval(gain: Estimate) -> str:
    return f"{signed(gain.value)} points (95 % interval {signed(gain.interval[0])} to {signed(gain.interval[1])})"


def bits(amount: float | Estimate | None) -> str:
    if amount is None:
        return "–"
    return f"{amount.value if isinstance(amount, Estimate) else amount:z.3f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
