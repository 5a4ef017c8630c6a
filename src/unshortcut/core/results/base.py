"""What all results are made of: figures with intervals, a verdict, and the way to JSON and back."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pydantic import TypeAdapter

from unshortcut.core.console import printable

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2


@dataclass(frozen=True, kw_only=True)
class Caveat:
    code: str
    text: str
    test: str | None = None


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """`sections` are the sentences of the `summary` under their headings. `next_step` leads to the results' command."""

    headline: str = ""
    summary: list[str] = field(default_factory=list)
    sections: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[Caveat] = field(default_factory=list)
    next_step: str = ""

    @classmethod
    def of(cls, headline: str, sections: dict[str, list[str]], warnings: list[Caveat], next_step: str) -> Verdict:
        sections = {heading: sentences for heading, sentences in sections.items() if sentences}
        summary = [sentence for sentences in sections.values() for sentence in sentences]
        return cls(headline=headline, summary=summary, sections=sections, warnings=warnings, next_step=next_step)

    @classmethod
    def listing(cls, said: Iterable[str | Caveat]) -> Verdict:
        """From sentences and warnings, with no headings."""
        said = list(said)
        warnings = [each for each in said if isinstance(each, Caveat)]
        return cls(summary=[each for each in said if isinstance(each, str)], warnings=warnings)


class Column(NamedTuple):
    """How a score is written in a table: as a percentage, unless this says otherwise."""

    title: str
    scale: int = 100
    digits: int = 1


@dataclass(frozen=True, kw_only=True, repr=False)
class Shown(ABC):
    """What a job returns: it gives JSON and a frame, and shows itself in a terminal or a notebook."""

    columns: ClassVar[dict[str, Column]] = {}

    verdict: Verdict = field(default_factory=Verdict)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        plain = to_plain(self)
        last = {name: plain.pop(name) for name in ("verdict", "notes")}
        return plain | last

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The main table."""

    def __repr__(self) -> str:
        return printable("\n".join([*self._sentences(), "", self.to_frame().to_string(float_format="{:.3f}".format)]))

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{html.escape(sentence)}</p>" for sentence in self._sentences())
        return paragraphs + self.to_frame().to_html(float_format="{:.3f}".format)

    def _sentences(self) -> list[str]:
        warnings = [f"Warning: {caveat.text}" for caveat in self.verdict.warnings]
        return list(filter(None, [self.verdict.headline, *self.verdict.summary, *warnings]))


@dataclass(frozen=True)
class Estimate:
    """A value with its 95 % interval."""

    value: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Score(Estimate):
    """The mean over seeds. The interval is over rows; `gain` is against the plain model with the same prior."""

    by_seed: list[float]
    gain: Score | None = None


def estimates_frame(rows: dict[str, Any], index: str) -> pd.DataFrame:
    import pandas as pd

    values = {name: {key: each and each.value for key, each in row.items()} for name, row in rows.items()}
    return pd.DataFrame.from_dict(values, orient="index", dtype=float).rename_axis(index)


def values_of(record: Any) -> dict[str, float | None]:
    """Its estimates, but for the accuracy on easy rows, which follows from the others."""
    names = [each.name for each in fields(record) if str(each.type).startswith(("Score", "Estimate"))]
    return {name: (found := getattr(record, name)) and found.value for name in names if name != "easy_accuracy"}


def to_plain(record: Any) -> Any:
    """A record as JSON values."""
    return _adapter(type(record)).dump_python(record, mode="json")


def from_plain(kind: Any, values: Any) -> Any:
    """The record of type `kind` that `to_plain` turned into `values`."""
    return _adapter(kind).validate_python(values)


_adapter: Any = cache(TypeAdapter)
