"""What building a human study made, and what its raters said: as records, and in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from unshortcut.core.errors import code, counted, listed
from unshortcut.core.flags import flag
from unshortcut.core.results.base import FORMAT, Caveat, Estimate, Score, Shown, estimates_frame
from unshortcut.report.wording import gain_with_interval, percent, with_interval

if TYPE_CHECKING:
    import pandas as pd

_LOW_AGREEMENT = 0.4
_MANY_FAILED_CHECKS = 0.25
_MOST_RATERS = 20


@dataclass(frozen=True, kw_only=True, repr=False)
class Study(Shown):
    """What `study.build` returns. Its `items` were drawn from the `eligible` ones, on which all systems differ."""

    kind: Literal["study"] = "study"
    study: str
    of: str
    systems: list[str]
    labels: list[str] = field(default_factory=list)
    eligible: int
    items: int
    screens: int
    files: dict[str, str]

    def to_frame(self) -> pd.DataFrame:
        """The files that were written."""
        import pandas as pd

        return pd.Series(self.files, name="path").rename_axis("file").to_frame()


@dataclass(frozen=True, kw_only=True, repr=False)
class Tally(Shown):
    """What `study.tally` returns. Gains are against the first system, and `agreement` is Krippendorff's alpha.

    A question has a winner only if one system is clearly ahead of every other.
    """

    format: int = FORMAT
    kind: Literal["tally"] = "tally"
    study: str
    of: str
    raters: int
    items: int
    answers: int
    dropped: dict[str, int]
    by_rater: dict[str, dict[str, int]] = field(default_factory=dict)
    systems: dict[str, dict[str, Score | None]]
    winners: dict[str, str | None] = field(default_factory=dict)
    ties: dict[str, Estimate]
    agreement: dict[str, float | None]

    def to_frame(self) -> pd.DataFrame:
        """The scores, for each system."""
        return estimates_frame(self.systems, "system")


def of_study(results: Study) -> Iterator[str]:
    yield (
        f"Study {results.study} has {counted(results.items, 'item')} on {counted(results.screens, 'screen')}, "
        f"from the {results.eligible:,} on which all systems differ."
    )
    if results.labels:
        yield (
            f"Raters choose among {listed(results.labels)}. If the task has more labels, add them with "
            f"{flag('--define')}."
        )
    yield f"Send raters {results.files['page']} alone. Keep {results.files['key']} to yourself."


def of_tally(results: Tally) -> Iterator[str | Caveat]:
    yield (
        f"Counted {counted(results.answers, 'answer')} from {counted(results.raters, 'rater')} on "
        f"{counted(results.items, 'item')}{_dropped(results.dropped)}."
    )
    yield from _accuracies(results)
    yield from _winners(results)
    yield from _agreement(results.agreement)
    yield from _raters(results)


def _accuracies(results: Tally) -> Iterator[str]:
    first = next(iter(results.systems))
    for name, scores in results.systems.items():
        accuracy = scores["accuracy"]
        if accuracy is None:
            yield f"{code(name)} has no answers."
            continue
        judged = "Raters chose the label asked of {}" if results.of == "labels" else "Raters called {} accurate"
        if accuracy.gain:
            share = f"{percent(accuracy)} % of the time: {gain_with_interval(accuracy.gain)} against {code(first)}"
        else:
            share = f"{with_interval(accuracy)} of the time"
        yield f"{judged.format(code(name))} {share}."


def _winners(results: Tally) -> Iterator[str]:
    for question, winner in results.winners.items():
        sentence = f"{question.capitalize()}: {'no clear winner' if winner is None else f'{code(winner)} wins'}."
        if question in results.ties:
            shares = {f"{code(name)}": scores[question] for name, scores in results.systems.items()}
            pictures = [
                f"{name} {round(share.value * results.items):,}"
                for name, share in (shares | {"tied": results.ties[question]}).items()
                if share
            ]
            sentence += f" Pictures won: {', '.join(pictures)}."
        yield sentence


def _agreement(agreement: Mapping[str, float | None]) -> Iterator[str | Caveat]:
    alphas = {name: alpha for name, alpha in agreement.items() if alpha is not None}
    if not alphas:
        yield "The raters' agreement is unknown: it needs screens with several raters, and answers that vary."
        return
    figures = ", ".join(f"{name} {alpha:z.2f}" for name, alpha in alphas.items())
    yield f"Agreement (Krippendorff's α, from 0 for chance to 1): {figures}."
    if low := [name for name, alpha in alphas.items() if alpha < _LOW_AGREEMENT]:
        yield Caveat(code="low_agreement", text=f"Raters agree little on {', '.join(low)}.")


def _raters(results: Tally) -> Iterator[str | Caveat]:
    raters = sorted(results.by_rater.items(), key=lambda each: -each[1]["failed_check"])
    for name, counts in raters[:_MOST_RATERS]:
        figures = [f"{counted(counts['answers'], 'answer')} counted"]
        if results.of == "labels":
            figures.append(counted(counts["failed_check"], "failed check"))
        figures += [f"{counts[reason]:,} {reason}" for reason in ("repeated", "rejected") if counts[reason]]
        yield f"Rater {listed([name])}: {', '.join(figures)}."
    if len(raters) > _MOST_RATERS:
        yield f"--json lists all {len(raters):,} raters."
    if careless := [name for name, counts in raters if _fails_often(counts)]:
        yield Caveat(
            code="failed_checks",
            text=f"{listed(careless)} failed over {100 * _MANY_FAILED_CHECKS:.0f} % of their checks. A guess passes "
            "some, and those answers count: consider leaving out their files, or rejecting their work.",
        )


def _fails_often(counts: Mapping[str, int]) -> bool:
    passed, failed = counts["answers"], counts["failed_check"]
    return passed > 0 and failed > _MANY_FAILED_CHECKS * (passed + failed)


def _dropped(dropped: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in dropped.items() if count)
    return f" (dropped: {reasons})" if reasons else ""
