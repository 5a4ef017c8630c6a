"""Asking a generator for every treatment of some test inputs, and an independent judge what it wrote."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from unshortcut.console import muted_notes
from unshortcut.generation.decoding import Decoding, write
from unshortcut.generation.results import Judgement, Sample
from unshortcut.generation.rows import row_losses
from unshortcut.generation.texts import scores
from unshortcut.generation.texts.model import TextGenerator
from unshortcut.generation.texts.readers import load_reader
from unshortcut.labelled.examples import Examples
from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.models.text import TextClassifier
from unshortcut.results.estimates import Estimate
from unshortcut.runs import cache, fingerprints
from unshortcut.runs.folder import RunFolder
from unshortcut.settings import GeneratorSettings
from unshortcut.shortcuts import probing
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.spec import Shortcut

_MOST_REAL_ROWS = 1000
_MOST_ROWS_TO_SUGGEST_FROM = 20_000
_SAMPLES = 12


@dataclass(frozen=True)
class Trial:
    """`real` rows measure perplexity. The generator writes for the `asked` ones, whose inputs all differ."""

    real: Examples
    asked: Examples
    settings: GeneratorSettings
    judge: str
    decoding: Decoding

    @classmethod
    def of(cls, test: Examples, settings: GeneratorSettings, judge: str, inputs: int, decoding: Decoding) -> "Trial":
        shuffled = _shuffled(test)
        distinct = np.flatnonzero(~pd.Series(shuffled.identities[settings.input]).duplicated())
        real = shuffled.take(np.arange(len(test))[:_MOST_REAL_ROWS])
        return cls(real, shuffled.take(distinct[:inputs]), settings, judge, decoding)

    @property
    def digest(self) -> str:
        judge = fingerprints.of_model(self.judge) or self.judge
        return cache.digest(self.real.digest, self.asked.digest, judge, self.decoding.beams)

    def run(
        self, folder: RunFolder, judge: TextClassifier, known: Examples, device: torch.device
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
            agreement=scores.agreement(written),
            by_treatment={name: scores.agreement(rows) for name, rows in by_treatment.items()},
            habits={
                name: scores.habit(written, name, targets[self.real.target.labels == k]) for k, name in enumerate(names)
            },
            diversity={
                "written": scores.diversity(written["input"], written["text"]),
                "real": scores.diversity(inputs[: len(written)], targets[: len(written)]),
            },
            same_for_all=float((written.groupby("row")["text"].nunique() == 1).mean()),
            samples=[_sample(rows) for _, rows in written.groupby("row", sort=False)][:_SAMPLES],
        )
        return judgement, written

    def _written(
        self, generator: TextGenerator, judge: TextClassifier, known: Examples, device: torch.device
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
                "judged": names[judge.logits(pairs, device, "Judging").argmax(axis=1)],
                "suggested": names[self._suggested(known)[rows]],
            }
        )

    def _suggested(self, known: Examples) -> np.ndarray:
        """The treatment that each input makes likeliest, by the audit's model of that column alone."""
        known = _shuffled(known).take(np.arange(len(known))[:_MOST_ROWS_TO_SUGGEST_FROM])
        with muted_notes():
            (model,) = probing.prepare([Shortcut("only", self.settings.input)], known, ShortcutConfig.of(known))
            ensemble, _, _ = probing.combine([probing.probe(model, known, "temperature", 1)], known, "temperature")
        return np.asarray(ensemble.predict(self.asked)).argmax(axis=1)

    def _perplexity(self, generator: TextGenerator, device: torch.device) -> Estimate:
        real, settings = self.real, self.settings
        rows = generator.triples(real.texts(settings.input), real.target.labels, real.texts(settings.target))
        tokens, losses = rows.targets.lengths, row_losses(generator, rows, device, "Measuring perplexity")
        return estimate(np.exp(Bootstrap(real.identities[settings.input]).mean(losses / tokens, tokens)))


def _shuffled(data: Examples) -> Examples:
    return data.take(np.random.default_rng(0).permutation(len(data)))


def _accuracy(reader: TextClassifier, rows: Examples, device: torch.device) -> Estimate:
    right = rows.target.is_right(rows.target.decisions(reader.logits(rows.inputs, device, "Reading real rows")))
    return estimate(Bootstrap(np.arange(len(rows))).mean(right), len(rows))


def _sample(rows: pd.DataFrame) -> Sample:
    by_treatment = rows.set_index("asked_for")
    return Sample(
        input=rows["input"].iloc[0],
        suggested=rows["suggested"].iloc[0],
        written=by_treatment["text"].to_dict(),
        judged=by_treatment["judged"].to_dict(),
    )
