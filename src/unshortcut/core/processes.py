"""Working as one of several processes under `torchrun` or `accelerate launch`. Alone, nothing here imports torch."""

import os
from typing import Any, TypeVar

T = TypeVar("T")


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def rank() -> int:
    return int(os.environ.get("RANK", "0")) if count() > 1 else 0


def is_writer() -> bool:
    """Only the first process writes to the run and to the terminal."""
    return rank() == 0


def gather(value: T) -> list[T]:
    """Every process's value, in the order of their ranks. Each process waits here for the others."""
    if count() == 1:
        return [value]
    import torch.distributed

    if not torch.distributed.is_initialized():
        # Training will join this group, and keep its backend. So it must suit whichever device is chosen later.
        has_nccl = torch.cuda.is_available() and torch.distributed.is_nccl_available()
        torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
    values: list[Any] = [None] * count()
    torch.distributed.all_gather_object(values, value)
    return values


def agree(condition: bool) -> bool:
    """Whether it holds for every process, so that all of them take the same branch."""
    return all(gather(condition))


def wait() -> None:
    gather(None)
