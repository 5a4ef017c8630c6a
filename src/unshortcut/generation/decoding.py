"""Writing with a trained generator."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from unshortcut.generation.generator import PADDING, Generator
from unshortcut.models import hub
from unshortcut.models.encoded import Encoded, map_rows
from unshortcut.settings import check_at_least

# In tokens. A word can take two, so this is the nearest to the paper's "no repeated bigram".
_NO_REPEATS_OF = 3
_TOP_P = 0.9


@dataclass(frozen=True)
class Decoding:
    """Beam search, which with one beam is greedy; or, given a `seed`, sampling from the likeliest tokens."""

    beams: int = 5
    seed: int | None = None

    def __post_init__(self) -> None:
        check_at_least(beams=(self.beams, 1))


def write(
    generator: Generator, sources: Encoded, treatments: np.ndarray, decoding: Decoding, device: torch.device
) -> list[str]:
    """A text for each source, under that row's treatment."""
    sampling = {"do_sample": True, "top_p": _TOP_P, "top_k": 50}
    options = {"num_beams": decoding.beams} if decoding.seed is None else sampling

    def tokens_for(batch: dict[str, Tensor]) -> Tensor:
        prompt = generator.prompt(batch.pop("treatments"))
        memory = generator.read(**batch).as_arguments()
        tokens = generator.network.generate(
            **memory, decoder_input_ids=prompt, no_repeat_ngram_size=_NO_REPEATS_OF, use_cache=True, **options
        )[:, prompt.shape[1] :]
        return pad(tokens, (0, generator.longest - tokens.shape[1]), value=PADDING)

    with hub.quiet(), torch.random.fork_rng():
        torch.manual_seed(decoding.seed or 0)
        tokens = map_rows(generator, _Requests(sources, treatments, decoding.beams), device, tokens_for, "Writing")
    return generator.texts(torch.from_numpy(tokens).long())


class _Requests(Encoded):
    def __init__(self, sources: Encoded, treatments: np.ndarray, beams: int) -> None:
        self.sources, self.treatments = sources, treatments
        self.lengths = sources.lengths * beams

    def batch(self, rows: np.ndarray, draws: np.ndarray | None = None) -> dict[str, Tensor]:
        return {**self.sources.batch(rows), "treatments": torch.from_numpy(self.treatments[rows])}
