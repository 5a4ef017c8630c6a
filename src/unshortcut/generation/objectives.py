"""Plain maximum likelihood, and CMLE's Implicit and Explicit objectives with the frozen critic p(t | x, y)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from unshortcut import losses
from unshortcut.core import processes
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.settings import Counterfactual
from unshortcut.generation.generator import Generator, Memory, Written, allowed, log_likelihood, sample
from unshortcut.models.text import TextClassifier
from unshortcut.training.objective import Objective

_REINFORCE_SAMPLES = 2


class Critic(ABC):
    @abstractmethod
    def logits(self, rows: Tensor, written: Written) -> Tensor:
        """(rows, treatments), for what was written about the inputs at these positions in the training set."""


class TextCritic(Critic):
    """A classifier of pairs. `position` is the written text's place in a pair: 0 or 1."""

    def __init__(self, classifier: TextClassifier, generator: Generator, inputs: Sequence[str], position: int) -> None:
        self.network, self.tokenizer = classifier.network.eval(), classifier.preprocessor
        self.generator, self.inputs, self.position = generator, inputs, position

    def logits(self, rows: Tensor, written: Written) -> Tensor:
        self.network.to(rows.device)
        inputs = [self.inputs[row] for row in rows.tolist()]
        if written.weights is not None:
            return self._of_relaxed(inputs, written)
        pairs = self._tokenize(inputs, self.generator.texts(written.tokens), padding=True, return_tensors="pt")
        return self.network(**pairs.to(rows.device))["logits"].float()

    def check_reads_relaxed_samples(self, name: str) -> None:
        theirs, ours = self.tokenizer.get_vocab(), self.generator.tokenizer.get_vocab()
        banned = set(self.generator.banned)
        remedy = f"Pass {flag('--estimator', 'reinforce')}, which works with any critic."
        if any(theirs.get(token) != number for token, number in ours.items() if number not in banned):
            raise InputError(f"The critic {name!r} has another vocabulary than the generator. {remedy}")
        tokens = torch.tensor([[self.generator.end]], device=next(self.network.parameters()).device)
        try:
            alone = self._of_relaxed(["a"], Written(tokens))[0]
            padded = self._of_relaxed(["a", "a a a"], Written(tokens.repeat(2, 1)))[0]
        except (NotImplementedError, TypeError, ValueError) as error:
            raise InputError(f"The critic {name!r} cannot read soft tokens. {remedy}") from error
        # Given embeddings, a decoder cannot find a row's last token, and reads the padding.
        if not torch.allclose(alone, padded, atol=1e-3):
            raise InputError(f"The critic {name!r} cannot tell soft tokens from padding. {remedy}")

    def _of_relaxed(self, inputs: list[str], written: Written) -> Tensor:
        """Tokenise each pair with a placeholder for the written text, and put its embeddings there instead."""
        words = written.real & (written.tokens != self.generator.end)
        room = self.tokenizer.model_max_length
        words &= words.cumsum(dim=1) <= room // 2
        pairs = self._tokenize(inputs, ["a"] * len(inputs), max_length=room - int(words.sum(dim=1).max()))
        spliced, slots = [], []
        for row, length in enumerate(words.sum(dim=1).tolist()):
            first, *_ = place = [at for at, side in enumerate(pairs.sequence_ids(row)) if side == self.position]
            order = [*range(first), *[first] * length, *range(place[-1] + 1, len(pairs["input_ids"][row]))]
            spliced.append({name: [values[row][at] for at in order] for name, values in pairs.items()})
            slots.append(torch.tensor([at == first for at in order]))

        batch = self.tokenizer.pad(spliced, padding_side="right", return_tensors="pt").to(words.device)
        is_written = torch.nn.utils.rnn.pad_sequence(slots, batch_first=True).to(words.device)
        embedding = self.network.get_input_embeddings()
        embedded = embedding(batch.pop("input_ids"))
        embedded = embedded.masked_scatter(is_written[..., None], written.embedded(embedding)[words])
        return self.network(inputs_embeds=embedded, **batch)["logits"].float()

    def _tokenize(self, inputs: list[str], texts: list[str], **options: Any) -> Any:
        return self.tokenizer(*((inputs, texts) if self.position else (texts, inputs)), truncation=True, **options)


def objective_for(settings: Counterfactual, treatments: np.ndarray, critic: Critic | None) -> Objective:
    if settings.method == "mle":
        return Likelihood()
    counts = np.bincount(treatments)
    shares = torch.tensor(np.full(len(counts), 1 / len(counts)) if settings.balanced else counts / counts.sum())
    if settings.method == "implicit":
        return Implicit(settings, shares)
    assert critic is not None
    return Explicit(settings, shares, critic)


class Likelihood(Objective):
    def forward(self, model: nn.Module, inputs: dict[str, Any], labels: Tensor, rows: Tensor) -> Tensor:
        return self.record("nll", model(**inputs)["nll"])


class _Counterfactual(Objective):
    """Plain likelihood for the first `warm_up` updates, and then `counterfactual`."""

    shares: Tensor

    def __init__(self, settings: Counterfactual, shares: Tensor) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("shares", shares.float(), persistent=False)

    def prepare(self, model: nn.Module, rows: int) -> None:
        # As an attribute it would become a submodule, and so this objective's own state.
        self._generator = [model]

    @property
    def generator(self) -> Generator:
        """The model without the wrapper of distributed training, which allows one call for each update."""
        return self._generator[0]  # type: ignore[return-value]

    def forward(self, model: nn.Module, inputs: dict[str, Any], labels: Tensor, rows: Tensor) -> Tensor:
        output = model(**inputs)
        nll = self.record("nll", output["nll"])
        if self.step < self.settings.warm_up:
            return nll
        # Both objectives weigh the mean row by the number of treatments, which would jolt the optimiser here.
        return self.counterfactual(nll, Memory(output["states"], output["mask"]), labels, rows) / len(self.shares)

    def counterfactual(self, nll: Tensor, memory: Memory, treatments: Tensor, rows: Tensor) -> Tensor:
        raise NotImplementedError


class Implicit(_Counterfactual):
    """The imbalance is that of the whole update's rows, however processes and accumulation divide them."""

    def begin_update(self, batches: list[dict[str, Tensor]]) -> None:
        self._part, self._parts = 0, []
        if len(batches) > 1 and self.step >= self.settings.warm_up:
            # Detached, and not under no_grad: MPS has attention with dropout only where a gradient is wanted.
            self._parts = [
                (self.generator.read(**batch).pooled().detach().cpu(), batch["labels"].cpu()) for batch in batches
            ]

    def counterfactual(self, nll: Tensor, memory: Memory, treatments: Tensor, rows: Tensor) -> Tensor:
        own = memory.pooled()
        mine = self._parts or [(own.detach().cpu(), treatments.cpu())]
        parts = [part for each in processes.gather(mine) for part in each]
        # Only this part has a gradient here. The trainer will weigh it by its share of the rows, which is undone.
        own = own.detach() + sum(len(states) for states, _ in parts) / len(own) * (own - own.detach())
        parts[processes.rank() * len(mine) + self._part] = own, treatments
        self._part += 1

        states, given = (torch.cat([each.to(own.device) for each in column]) for column in zip(*parts, strict=True))
        imbalance = self.record("imbalance", losses.imbalance(states, given, self.shares))
        return losses.implicit_cmle(nll, imbalance, treatments, self.shares, alpha=self.settings.alpha)


class Explicit(_Counterfactual):
    def __init__(self, settings: Counterfactual, shares: Tensor, critic: Critic) -> None:
        super().__init__(settings, shares)
        self.critic = critic

    def counterfactual(self, nll: Tensor, memory: Memory, treatments: Tensor, rows: Tensor) -> Tensor:
        asked = losses.other_treatments(treatments, len(self.shares))
        # With dropout, the pass that samples and the pass that differentiates would be two different models.
        self.generator.eval()
        try:
            critic_loss = self.record("critic_loss", self.critic_loss(memory, asked, rows))
        finally:
            self.generator.train()
        return losses.explicit_cmle(nll, critic_loss, treatments, self.shares, alpha=self.settings.alpha)

    def critic_loss(self, memory: Memory, asked: Tensor, rows: Tensor) -> Tensor:
        """J for each row, with an estimate of the gradient of its expectation."""
        if self.settings.estimator == "reinforce":
            return self._by_reinforce(memory, asked, rows)
        tokens, noise, logits = self._sample(memory, asked, keep_noise=True)
        assert noise is not None
        temperature, is_hard = self.settings.gumbel_temperature, self.settings.estimator == "straight-through"
        weights = losses.gumbel_softmax(logits, noise, temperature=temperature, straight_through=is_hard)
        return self._costs(Written(tokens, weights), asked, rows)

    def _by_reinforce(self, memory: Memory, asked: Tensor, rows: Tensor) -> Tensor:
        again = torch.arange(len(rows), device=rows.device).repeat(_REINFORCE_SAMPLES)
        memory, asked, rows = memory[again], asked[again], rows[again]
        tokens, _, logits = self._sample(memory, asked, keep_noise=False)
        with torch.no_grad():
            costs = self._costs(Written(tokens), asked, rows)
        return losses.reinforce(
            *(each.view(_REINFORCE_SAMPLES, -1) for each in (costs, log_likelihood(logits, tokens)))
        )

    def _sample(self, memory: Memory, asked: Tensor, *, keep_noise: bool) -> tuple[Tensor, Tensor | None, Tensor]:
        """What `sample` returns, and the tokens' logits with their gradient."""
        # Two contexts: autocast would reuse the weights that it cast without a gradient for the sampling.
        with self.mixed_precision():
            tokens, noise = sample(self.generator, memory, asked, keep_noise=keep_noise)
        with self.mixed_precision():
            return tokens, noise, allowed(self.generator, self.generator.token_logits(memory, asked, tokens))

    def _costs(self, written: Written, asked: Tensor, rows: Tensor) -> Tensor:
        with self.mixed_precision():
            return cross_entropy(self.critic.logits(rows, written).float(), asked, reduction="none")
