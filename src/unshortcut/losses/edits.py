"""Losses for edited rows."""

from torch import Tensor


def consistency(logits: Tensor, edited: Tensor) -> Tensor:
    """(KL(p ‖ q) + KL(q ‖ p)) / 2, between the answers to rows and to their edited copies. Both are (rows, classes).

    After counterfactual logit pairing (Garg et al. 2019), on probabilities.
    """
    log_p, log_q = logits.log_softmax(dim=-1), edited.log_softmax(dim=-1)
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(dim=-1) / 2


def unlikelihood(logits: Tensor, labels: Tensor) -> Tensor:
    """−log(1 − p_y), for rows of which it is known only that the label is no longer y (Welleck et al. 2020)."""
    return logits.logsumexp(dim=-1) - logits.scatter(1, labels[:, None], -float("inf")).logsumexp(dim=-1)
