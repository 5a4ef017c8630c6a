"""How figures are written, everywhere."""

import math
import re

from unshortcut.results.estimates import Estimate
from unshortcut.results.shown import Column


def figure(value: float | None, column: Column, sign: str = "") -> str:
    if value is None or math.isnan(value):
        return "–"
    return f"{column.scale * value:{sign}z.{column.digits}f}".replace("-", "−")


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
