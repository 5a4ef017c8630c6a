"""Asking a generator for every treatment of some test inputs, and scoring what it writes with an independent judge."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import torch

from unshortcut.core.console import muted_notes
from unshortcut.core.results.base import Estimate
from unshortcut.core.settings import GeneratorSettings
from unshortcut.core.spec import Shortcut
from unshortcut.data.names import words_of
from unshortcut.generation.decoding import Decoding, write
from unshortcut.generation.results import Agreement, Diversity, Habit, Judgement, Sample
from unshortcut.generation.texts.model import TextGenerator
from unshortcut.generation.texts.readers import AnyReader, load_reader, probabilities_of
from unshortcut.generation.training import row_losses
from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.models.classifier import Inputs
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder, of_model
from unshortcut.shortcuts import fitting
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.tasks.examples import Examples

_MOST_REAL_ROWS = 1000
_MOST_ROWS_TO_SUGGEST_FROM = 20_000
_SAMPLES = 12
_NO_ANSWER = "(no answer)"


def agreement(written: pd.DataFrame) -> Agreement:
    """From the columns `row`, `asked_for`, `judged` and `suggested`. An input's texts are resampled together."""
    bootstrap = Bootstrap(written["row"].to_numpy())
    agrees, suggested = ((written[name] == written["asked_for"]).to_numpy() for name in ("judged", "suggested"))

    def among(rows: np.ndarray) -> Estimate | None:
        return estimate(bootstrap.mean(agrees, rows), int(rows.sum())) if rows.any() else None

    overall = estimate(bootstrap.mean(agrees), len(written))
    return Agreement(overall=overall, suggested=among(suggested), not_suggested=among(~suggested))


def habit(written: pd.DataFrame, treatment: str, real: Iterable[str]) -> Habit | None:
    """A word that is common under every treatment gives none of them away, so it is no habit."""
    asked = written["asked_for"] == treatment
    ours, others, theirs = map(_word_shares, (written["text"][asked], written["text"][~asked], real))
    if not (ours and theirs):
        return None
    word = max(sorted(ours), key=lambda word: ours[word] - max(theirs.get(word, 0), others.get(word, 0)))
    return Habit(word=word, share=ours[word], real_share=theirs.get(word, 0), other_share=others.get(word, 0))


def diversity(inputs: Iterable[str], texts: Iterable[str]) -> Diversity:
    rows = [words_of(text) for text in texts]
    words, pairs = [word for row in rows for word in row], [pair for row in rows for pair in pairwise(row)]
    return Diversity(
        words=len(words) / len(rows),
        distinct_1=len(set(words)) / max(len(words), 1),
        distinct_2=len(set(pairs)) / max(len(pairs), 1),
        copies=sum(words_of(given) == row for given, row in zip(inputs, rows, strict=True)) / len(rows),
    )


def _word_shares(texts: Iterable[str]) -> dict[str, float]:
    rows = [set(words_of(text)) for text in texts]
    return {word: count / len(rows) for word, count in Counter(word for row in rows for word in row).items()}


@dataclass(frozen=True)
class Trial:
    """`real` rows measure perplexity. The generator writes for the `asked` ones, whose inputs all differ."""

    real: Examples
    asked: Examples
    settings: GeneratorSettings
    judge: str
    decoding: Decoding
    prompt: str = ""

    @classmethod
    def of(cls, test: Examples, settings: GeneratorSettings, judge: str, inputs: int, decoding: Decoding) -> "Trial":
        shuffled = _shuffled(test)
        distinct = np.flatnonzero(~pd.Series(shuffled.identities[settings.input]).duplicated())
        real = shuffled.take(np.arange(len(test))[:_MOST_REAL_ROWS])
        return cls(real, shuffled.take(distinct[:inputs]), settings, judge, decoding)

    @property
    def digest(self) -> str:
        judge = of_model(self.judge) or self.judge + self.prompt
        return cache.digest(self.real.digest, self.asked.digest, judge, self.decoding.beams)

    def run(
        self, folder: RunFolder, judge: AnyReader, known: Examples, device: torch.device
    ) -> tuple[Judgement, pd.DataFrame]:
        names = self.real.classes
        generator = TextGenerator.load(folder.exported_model)
        written = self._written(generator, judge, known, device)
        by_treatment = {name: written[written["asked_for"] == name] for name in names}
        inputs, targets = (pd.Series(self.real.texts(each)) for each in (self.settings.input, self.settings.target))
        judgement = Judgement(
            test=self.real.name,
            tests_hash=self.digest,
            judge=self.judge,
            beams=self.decoding.beams,
            inputs=len(self.asked),
            perplexity=self._perplexity(generator, device),
            judge_accuracy=_accuracy(judge, self.asked, device),
            critic_accuracy=_accuracy(load_reader(folder.critic, names), self.asked, device),
            agreement=agreement(written),
            by_treatment={name: agreement(rows) for name, rows in by_treatment.items()},
            habits={name: habit(written, name, targets[self.real.target.labels == k]) for k, name in enumerate(names)},
            diversity={
                "written": diversity(written["input"], written["text"]),
                "real": diversity(inputs[: len(written)], targets[: len(written)]),
            },
            same_for_all=float((written.groupby("row")["text"].nunique() == 1).mean()),
            samples=[_sample(rows) for _, rows in written.groupby("row", sort=False)][:_SAMPLES],
        )
        return judgement, written

    def _written(
        self, generator: TextGenerator, judge: AnyReader, known: Examples, device: torch.device
    ) -> pd.DataFrame:
        names = np.array(self.real.classes, dtype=object)
        rows, treatments = np.divmod(np.arange(len(self.asked) * len(names)), len(names))
        inputs = self.asked.take(rows).texts(self.settings.input)
        texts = write(generator, generator.encode(inputs), treatments, self.decoding, device)
        pairs = [texts if column == self.settings.target else inputs for column in self.real.schema.inputs]
        return pd.DataFrame(
            {
                "row": self.asked.frame.index[rows],
                "input": inputs,
                "asked_for": names[treatments],
                "text": texts,
                "judged": np.append(names, _NO_ANSWER)[_answers(judge, pairs, device, "Judging")],
                "suggested": names[self._suggested(known)[rows]],
            }
        )

    def _suggested(self, known: Examples) -> np.ndarray:
        """The treatment that each input makes likeliest, by the audit's model of that column alone."""
        known = _shuffled(known).take(np.arange(len(known))[:_MOST_ROWS_TO_SUGGEST_FROM])
        with muted_notes():
            models = fitting.prepare([Shortcut("only", self.settings.input)], known, ShortcutConfig.of(known))
            ensemble = fitting.fit(models, known, "temperature").ensemble
        return np.asarray(ensemble.predict(self.asked)).argmax(axis=1)

    def _perplexity(self, generator: TextGenerator, device: torch.device) -> Estimate:
        real, settings = self.real, self.settings
        rows = generator.triples(real.texts(settings.input), real.target.labels, real.texts(settings.target))
        tokens, losses = rows.targets.lengths, row_losses(generator, rows, device, "Measuring perplexity")
        return estimate(np.exp(Bootstrap(real.identities[settings.input]).mean(losses / tokens, tokens)))


def _shuffled(data: Examples) -> Examples:
    return data.take(np.random.default_rng(0).permutation(len(data)))


def _answers(reader: AnyReader, pairs: Inputs, device: torch.device, title: str) -> np.ndarray:
    """The number of a class, or −1."""
    found = probabilities_of(reader, pairs, device, title)
    return np.where(found.any(axis=1), found.argmax(axis=1), -1)


def _accuracy(reader: AnyReader, rows: Examples, device: torch.device) -> Estimate:
    right = _answers(reader, rows.inputs, device, "Reading real rows") == rows.target.labels
    return estimate(Bootstrap(np.arange(len(rows))).mean(right), len(rows))


def _sample(rows: pd.DataFrame) -> Sample:
    by_treatment = rows.set_index("asked_for")
    return Sample(
        input=rows["input"].iloc[0],
        suggested=rows["suggested"].iloc[0],
        written=by_treatment["text"].to_dict(),
        judged=by_treatment["judged"].to_dict(),
    )
