"""Random rows of a table of any size, in one pass and without holding it all."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unshortcut.data import pictures
from unshortcut.data.tables import Source, Table, joined, read_chunks, with_pictures_on_disk


class Drawn(NamedTuple):
    """The `table` is in random order. `positions` are its rows' among all those of the source, from 0."""

    table: Table
    positions: np.ndarray
    total: int


def draw_rows(source: Source, most: int, seed: int) -> Drawn:
    """Each row gets a random rank, and the lowest are kept."""
    rng, spool, total, cutoff = np.random.default_rng(seed), pictures.Spool(), 0, 1.0
    chunks, ranks, positions = list[Table](), np.empty(0), np.empty(0, dtype=int)
    for chunk in read_chunks(source, split="test"):
        drawn = rng.random(len(chunk.frame))
        if len(kept := np.flatnonzero(drawn < cutoff)):
            chunks.append(with_pictures_on_disk(_taken(chunk, kept), spool))
            ranks, positions = np.r_[ranks, drawn[kept]], np.r_[positions, total + kept]
        total += len(drawn)
        if len(ranks) > most:
            cutoff = np.partition(ranks, most)[most]
    # The cutoff falls as rows go by, so only about most × ln(total / most) were ever kept.
    lowest = np.argsort(ranks)[:most]
    return Drawn(_taken(joined(source, chunks), lowest), positions[lowest], total)


def _taken(table: Table, positions: np.ndarray) -> Table:
    return replace(table, frame=table.frame.iloc[positions])
