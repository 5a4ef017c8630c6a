"""Choosing the device, and joining the other processes."""

import torch
from accelerate import PartialState

from unshortcut import processes
from unshortcut.errors import InputError
from unshortcut.flags import check_choice


def choose_device(name: str = "auto") -> torch.device:
    """For `auto`, the GPU if there is one. Under a launcher, this process's own."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    name = name.removesuffix(":0")
    if name.startswith("cuda:"):
        raise InputError(f"To choose a GPU, set CUDA_VISIBLE_DEVICES={name[5:]} and pass --device cuda.")
    check_choice("device", name, ["auto", *available])
    if name == "auto":
        name = next(kind for kind, is_there in available.items() if is_there)
    if not available[name]:
        raise InputError(f"--device {name} is not available to this build of torch. Use --device cpu.")
    return PartialState(cpu=name == "cpu").device if processes.count() > 1 else torch.device(name)
