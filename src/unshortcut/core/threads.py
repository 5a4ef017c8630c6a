"""Work that NumPy, SciPy or Arrow does on one core, spread over all of them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Done = TypeVar("Done")

thread_pools = cache(ThreadpoolController)


def side_by_side(work: Callable[[Part], Done], parts: Sequence[Part], most: int = 8) -> Iterator[Done]:
    """As `map`, in as many threads as the numerical libraries may use, and `most` at once for the sake of memory."""
    threads = min(max((pool["num_threads"] for pool in thread_pools().info()), default=1), len(parts), most)
    if threads <= 1:
        yield from map(work, parts)
        return
    with thread_pools().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, parts)
