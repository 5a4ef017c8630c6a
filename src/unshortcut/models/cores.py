"""Sharing the cores with other jobs.

GNU OpenMP's idle threads spin. That is fastest on an idle machine, and on a busy one starves the very threads that they
wait for. Its manual says that they hardly spin once there are more OpenMP threads than cores. So while our threads
queue for a core, we keep spare ones asleep. Unlike using fewer threads, this changes no result.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import torch

_SECONDS = 0.5
_BUSY_SHARE = 0.1


@contextmanager
def giving_way() -> Iterator[None]:
    if torch.get_num_threads() == 1 or not Path("/proc/self/schedstat").exists():
        yield
        return
    with _in_background(_watch):
        yield


def _watch(stop: Event) -> None:
    with ExitStack() as spare:
        before, was_busy = _seconds_queued(), False
        while not stop.wait(_SECONDS):
            now = _seconds_queued()
            is_busy = now - before > _BUSY_SHARE * _SECONDS * torch.get_num_threads()
            if is_busy and not was_busy:
                for _ in range(_spare_teams()):
                    spare.enter_context(_in_background(_hold_a_team))
            elif not is_busy:
                spare.close()
            before, was_busy = now, is_busy


def _seconds_queued() -> float:
    """How long this process's threads have been ready to run, and had no core."""
    nanoseconds = 0
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            nanoseconds += int((thread / "schedstat").read_text().split()[1])
    return nanoseconds / 1e9


def _spare_teams() -> int:
    threads, cores = torch.get_num_threads(), len(os.sched_getaffinity(0))
    return (cores - threads) // (threads - 1) + 1


def _hold_a_team(stop: Event) -> None:
    # A thread that has run one parallel operation keeps a team of its own until it ends.
    torch.ones(2**20)
    stop.wait()


@contextmanager
def _in_background(work: Callable[[Event], None]) -> Iterator[None]:
    stop = Event()
    thread = Thread(target=work, args=(stop,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
