"""What all results share: a verdict, and showing themselves."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from unshortcut.console import printable
from unshortcut.results.plain import to_plain

if TYPE_CHECKING:
    import pandas as pd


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
