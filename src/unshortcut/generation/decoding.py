"""Writing with a trained generator or captioner."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import NoRepeatNGramLogitsProcessor

from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.options import PredictOptions
from unshortcut.data.labels import ClassNames
from unshortcut.generation.generator import PADDING, Generator, Memory, token_by_token
from unshortcut.models import hub
from unshortcut.models.encoded import Encoded, map_rows
from unshortcut.models.scorers.predictors import Predictor
from unshortcut.runs.folder import RunFolder

# In tokens. A word can take two, so this is the nearest to the paper's "no repeated bigram".
_NO_REPEATS_OF = 3
_TOP_K, _TOP_P = 50, 0.9
_without_repeats: Any = NoRepeatNGramLogitsProcessor(_NO_REPEATS_OF)


@dataclass(frozen=True)
class Decoding:
    """Beam search, which with one beam is greedy; or, given a `seed`, sampling from the likeliest tokens."""

    beams: int = 5
    seed: int | None = None


def write(
    generator: Generator, sources: Encoded, treatments: np.ndarray, decoding: Decoding, device: torch.device
) -> list[str]:
    """A text for each source, under that row's treatment."""

    def tokens_for(batch: dict[str, Tensor]) -> Tensor:
        asked, memory = batch.pop("treatments"), generator.read(**batch)
        if decoding.seed is None and decoding.beams > 1:
            tokens, _ = _by_beam_search(generator, memory, asked, decoding.beams)
        else:
            # Not `generate`, which runs every row until the longest has ended.
            tokens = token_by_token(generator, memory, asked, _likeliest if decoding.seed is None else _drawn)
        return pad(tokens, (0, generator.longest - tokens.shape[1]), value=PADDING)

    with hub.quiet(), torch.random.fork_rng():
        torch.manual_seed(decoding.seed or 0)
        tokens = map_rows(generator, _Requests(sources, treatments, decoding.beams), device, tokens_for, "Writing")
    return generator.texts(torch.from_numpy(tokens).long())


def write_beams(
    generator: Generator, sources: Encoded, treatments: np.ndarray, beams: int, device: torch.device
) -> tuple[list[list[str]], np.ndarray]:
    """For each source the text of every beam, best first, and each one's mean log-probability for a token."""

    def scores_and_tokens(batch: dict[str, Tensor]) -> Tensor:
        asked = batch.pop("treatments")
        tokens, scores = _by_beam_search(generator, generator.read(**batch), asked, beams, every_beam=True)
        tokens = pad(tokens, (0, generator.longest - tokens.shape[1]), value=PADDING)
        return torch.column_stack([scores, tokens]).unflatten(0, (-1, beams))

    with hub.quiet():
        found = map_rows(generator, _Requests(sources, treatments, beams), device, scores_and_tokens, "Writing")
    return [generator.texts(torch.from_numpy(each[:, 1:]).long()) for each in found], found[:, :, 0]


def _by_beam_search(
    generator: Generator, memory: Memory, treatments: Tensor, beams: int, *, every_beam: bool = False
) -> tuple[Tensor, Tensor]:
    """The tokens and, with `every_beam`, their scores."""
    prompt = generator.prompt(treatments)
    options = {"num_beams": beams, "no_repeat_ngram_size": _NO_REPEATS_OF, "use_cache": True}
    options |= {"num_return_sequences": beams, "output_scores": True} if every_beam else {}
    found = generator.network.generate(
        **memory.as_arguments(), decoder_input_ids=prompt, return_dict_in_generate=True, **options
    )
    return found.sequences[:, prompt.shape[1] :], found.sequences_scores


def _likeliest(so_far: Tensor, logits: Tensor) -> Tensor:
    return _without_repeats(so_far, logits).argmax(dim=-1)


def _drawn(so_far: Tensor, logits: Tensor) -> Tensor:
    best, tokens = _without_repeats(so_far, logits).topk(min(_TOP_K, logits.shape[1]))
    chances = best.softmax(dim=1)
    in_nucleus = chances.cumsum(dim=1) - chances < _TOP_P
    return tokens.gather(1, (chances * in_nucleus).multinomial(1))[:, 0]


class _Requests(Encoded):
    def __init__(self, sources: Encoded, treatments: np.ndarray, beams: int) -> None:
        self.sources, self.treatments = sources, treatments
        self.lengths = sources.lengths * beams

    def batch(self, rows: np.ndarray, draws: np.ndarray | None = None) -> dict[str, Tensor]:
        return {**self.sources.batch(rows), "treatments": torch.from_numpy(self.treatments[rows])}


class WritingPredictor(Predictor):
    """`treatment` is the number of the one that was asked for, if any was."""

    def __init__(self, folder: RunFolder, options: PredictOptions) -> None:
        super().__init__(folder, options)
        if options.precision != "fp32":
            raise InputError(f"{flag('--precision')} is for classifiers, and {folder.path} is a {self.manifest.kind}.")
        self.settings, classes = folder.generating(self.manifest.kind), self.manifest.classes
        self.decoding = Decoding() if options.beams is None else Decoding(options.beams)
        self.treatment = ClassNames(classes).find(options.treatment)
        if self.treatment is None and options.treatment is not None:
            raise InputError(
                f"{flag('--as', options.treatment)} is not a treatment of this run. Choose from {listed(classes)}."
            )
