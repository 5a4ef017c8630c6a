"""The order of the rows in each epoch. It depends on the seed alone, not on the number of processes."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Sampler

from unshortcut import processes
from unshortcut.models.encoded import Encoded

_BATCHES_SORTED_TOGETHER = 100


class Batches(Sampler[int]):
    """Yields the rows so that each run of `batch_size` has similar lengths, and collates them.

    The last batch is filled up with random rows, so that every process and accumulation step gets an equal share.
    With `balanced`, the labels take turns: rows of a rare one repeat, and some of a common one wait for another epoch.
    """

    def __init__(
        self, encoded: Encoded, labels: np.ndarray, batch_size: int, seed: int, *, balanced: bool = False
    ) -> None:
        self.encoded, self.labels, self.batch_size, self.seed = encoded, labels, batch_size, seed
        self._strata = np.unique(labels, return_inverse=True)[1] if balanced else np.zeros(len(encoded), dtype=int)
        self.steps = math.ceil(len(encoded) / batch_size)
        self.start_epoch(0)

    def start_epoch(self, epoch: int) -> None:
        rng = np.random.default_rng([self.seed, epoch])
        by_length, keys, turns = np.empty(len(self), dtype=int), self.encoded.sort_keys, self._strata.max() + 1
        for stratum in range(turns):
            places = np.arange(stratum, len(self), turns)
            order = np.resize(rng.permutation(np.flatnonzero(self._strata == stratum)), len(places))
            pool = places // (_BATCHES_SORTED_TOGETHER * self.batch_size)
            by_length[places] = order[np.lexsort((keys[order], pool))]
        self._order = rng.permutation(by_length.reshape(self.steps, self.batch_size)).ravel()
        self._places = np.empty(len(self.encoded), dtype=int)
        self._places[self._order] = np.arange(len(self))
        self._draws = rng.integers(2**31, size=len(self.encoded))

    def __len__(self) -> int:
        return self.steps * self.batch_size

    def __iter__(self) -> Iterator[int]:
        return iter(self._order.tolist())

    def collate(self, rows: list[int]) -> dict[str, Tensor]:
        batch = self.encoded.batch(np.array(rows), self._draws[rows])
        self._expect_the_one_after(rows)
        return {**batch, "labels": torch.from_numpy(self.labels[rows])}

    def _expect_the_one_after(self, rows: list[int]) -> None:
        """The processes take turns. A wrong guess, as for a row that repeats, only wastes the preparation."""
        start = self._places[rows[0]] + len(rows) * processes.count()
        if len(following := self._order[start : start + len(rows)]):
            self.encoded.expect(following, self._draws[following])
