"""CMLE where p(y | x, t) is known: the error under the treatments that a row did not get, as confounding grows.

The generator has the paper's shape: an encoder that does not see the treatment, and a decoder that does. Some features
of x show a cue, and `confounding` is the share of rows in which the cue dictates t.
Only the public losses are used, as in a loop of one's own.
"""

import statistics
from functools import partial
from itertools import product

import torch
from common import main
from torch import nn
from torch.nn.functional import cross_entropy, one_hot

from unshortcut import losses

CAUSES, CONFOUNDERS, TREATMENTS, OUTPUTS, NOISE = 4, 8, 3, 6, 0.5
ROWS, BATCH, STEPS, WARM_UP = 600, 100, 400, 100
CONFOUNDING = (0, 0.9, 0.99, 1)
SEEDS = range(5)
# Chosen from 0.01 to 1 on the seeds 100 and 101.
EXPLICIT_ALPHA = 0.3


class World:
    """t depends on the cue alone, and y on t and the causes. y is a vector, or one of `OUTPUTS` symbols."""

    def __init__(self, discrete, confounding):
        self.discrete, self.confounding = discrete, confounding
        self.cues = 2 * torch.randn(TREATMENTS, CONFOUNDERS)
        self.from_causes = torch.randn(CAUSES, OUTPUTS) / CAUSES**0.5
        self.effects = (2 if discrete else 1) * torch.linalg.qr(torch.randn(OUTPUTS, TREATMENTS))[0].T * 2

    def truth(self, x, t):
        return torch.tanh(x[:, :CAUSES] @ self.from_causes) + self.effects[t]

    def draw(self, rows):
        x = torch.randn(rows, CAUSES + CONFOUNDERS)
        cue, free = torch.randint(TREATMENTS, (2, rows))
        x[:, CAUSES:] += self.cues[cue]
        t = cue.where(torch.rand(rows) < self.confounding, free)
        return x, t, self.sample(self.truth(x, t))

    def sample(self, output):
        if self.discrete:
            return losses.gumbel_softmax(output, losses.gumbel_noise(output), straight_through=True)
        return losses.reparameterise(output, NOISE)

    def nll(self, output, y):
        return cross_entropy(output, y, reduction="none") if self.discrete else self.divergence(y, output)

    def divergence(self, truth, output):
        """KL from the true distribution of y to the model's, in nats."""
        if self.discrete:
            return (truth.softmax(dim=1) * (truth.log_softmax(dim=1) - output.log_softmax(dim=1))).sum(dim=1)
        return (truth - output).square().sum(dim=1) / (2 * NOISE**2)


class Generator(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(CAUSES + CONFOUNDERS, 32), nn.ELU(), nn.Linear(32, 8))
        self.decoder = nn.Sequential(nn.Linear(8 + TREATMENTS, 32), nn.ELU(), nn.Linear(32, OUTPUTS))

    def forward(self, x, t):
        states = self.encoder(x)
        return self.decoder(torch.cat([states, one_hot(t, TREATMENTS)], dim=1)), states


def fit(model, loss, validation_loss):
    """Every model gets the same updates, and keeps the weights with the best factual loss on held-out rows."""
    optimiser, best = torch.optim.Adam(model.parameters(), lr=5e-3, fused=True), (torch.inf, None)
    for step in range(1, STEPS + 1):
        optimiser.zero_grad()
        loss(torch.randint(ROWS, (BATCH,)), step).mean().backward()
        optimiser.step()
        if step % 25 == 0 and step > WARM_UP and (score := validation_loss().item()) < best[0]:
            best = score, {name: value.clone() for name, value in model.state_dict().items()}
    model.load_state_dict(best[1])
    return model.requires_grad_(False)


def critic_for(x, t, y, valid, *, sees_cue):
    seen = CAUSES + CONFOUNDERS * sees_cue
    critic = nn.Linear(seen + OUTPUTS, TREATMENTS)

    def loss(x, t, y):
        return cross_entropy(critic(torch.cat([x[:, :seen], y], dim=1)), t, reduction="none")

    fit(critic, lambda rows, _: loss(x[rows], t[rows], y[rows]), lambda: loss(*valid).mean())
    return loss


def errors(discrete, confounding, seed):
    torch.manual_seed(seed)
    world = World(discrete, confounding)
    (x, t, y), valid, test = (world.draw(rows) for rows in (ROWS, 200, 5000))
    shares = t.bincount() / ROWS

    critics = {"explicit": critic_for(x, t, y, valid, sees_cue=True)}
    critics["blind"] = critic_for(x, t, y, valid, sees_cue=False)

    def error(method):
        torch.manual_seed(seed)
        model = Generator()

        def loss(rows, step):
            output, states = model(x[rows], t[rows])
            nll = world.nll(output, y[rows])
            if method == "mle" or step <= WARM_UP:
                return nll
            if method == "implicit":
                return (
                    losses.implicit_cmle(nll, losses.imbalance(states, t[rows], shares), t[rows], shares) / TREATMENTS
                )
            asked = losses.other_treatments(t[rows], TREATMENTS)
            judged = critics[method](x[rows], asked, world.sample(model(x[rows], asked)[0]))
            return losses.explicit_cmle(nll, judged, t[rows], shares, alpha=EXPLICIT_ALPHA) / TREATMENTS

        fit(model, loss, lambda: world.nll(model(*valid[:2])[0], valid[2]).mean())
        others = [(test[1] + shift) % TREATMENTS for shift in range(1, TREATMENTS)]
        return statistics.fmean(world.divergence(world.truth(test[0], k), model(test[0], k)[0]).mean() for k in others)

    return {method: error(method) for method in ("mle", "implicit", *critics)}


def measure(output, confounding):
    by_seed = [errors(output == "discrete", confounding, seed) for seed in SEEDS]
    row = {"output": output, "confounding": confounding}
    for method in by_seed[0]:
        values = [each[method] for each in by_seed]
        row |= {method: statistics.fmean(values), f"{method}_sd": statistics.stdev(values)}
    yield row


def tables(_):
    worlds = product(("continuous", "discrete"), CONFOUNDING)
    return {"simulation": {"{} {}".format(*world): partial(measure, *world) for world in worlds}}


if __name__ == "__main__":
    torch.set_num_threads(1)
    main(tables, __doc__)
