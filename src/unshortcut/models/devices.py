"""Choosing the device, joining the other processes, and what the device can do."""

import torch
from accelerate import PartialState

from unshortcut.core import processes
from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.core.flags import check_choice, flag


def choose_device(name: str = "auto") -> torch.device:
    """For `auto`, the GPU if there is one. Under a launcher, this process's own."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    name = name.removesuffix(":0")
    if name.startswith("cuda:"):
        raise InputError(f"To choose a GPU, set CUDA_VISIBLE_DEVICES={name[5:]} and pass {flag('--device', 'cuda')}.")
    check_choice("device", name, ["auto", *available])
    if name == "auto":
        name = next(kind for kind, is_there in available.items() if is_there)
    if not available[name]:
        raise InputError(
            f"{flag('--device', name)} is not available to this build of torch. Use {flag('--device', 'cpu')}."
        )
    return PartialState(cpu=name == "cpu").device if processes.count() > 1 else torch.device(name)


def has_bf16(device: torch.device) -> bool:
    """Whether it multiplies in bfloat16 itself. Where torch has to emulate that, it is many times slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    cpu = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(cpu.get("avx512_bf16") or cpu.get("amx_bf16"))


def check_precision(precision: str, device: torch.device) -> None:
    if precision == "fp16" and device.type == "cpu":
        raise InputError(f"{flag('--precision', 'fp16')} needs a GPU. On a CPU use fp32 or bf16.")
    if precision == "bf16" and device.type == "cpu" and not has_bf16(device):
        note("torch has no fast bf16 for this processor, so it may be many times slower than fp32.")
