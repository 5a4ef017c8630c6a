"""Plain maximum likelihood, and CMLE's Implicit and Explicit objectives, for any generator."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from unshortcut import losses, processes
from unshortcut.generation.critic import Critic
from unshortcut.generation.generator import Generator, Memory, log_likelihood
from unshortcut.generation.sampling import Written, allowed, sample
from unshortcut.settings import Counterfactual
from unshortcut.training.objective import Objective

_REINFORCE_SAMPLES = 2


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
