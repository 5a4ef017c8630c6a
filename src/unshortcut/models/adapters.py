"""A PEFT adapter, such as LoRA's: a few weights that change those of a base model."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers.utils import find_adapter_config_file, has_file

from unshortcut import files

_SAVED_PREFIX = "base_model.model."


@dataclass(frozen=True)
class Adapter:
    name: str
    base: str

    @classmethod
    def at(cls, name: str) -> "Adapter | None":
        """The adapter in this folder or this model of the hub, if it has one."""
        config = find_adapter_config_file(name)
        return cls(name, str(files.read_json(Path(config))["base_model_name_or_path"])) if config else None

    def has(self, file: str) -> bool:
        return has_file(self.name, file)

    @cached_property
    def weights(self) -> dict[str, Tensor]:
        """Under the names that they have in the base model. A head that was trained is here whole."""
        from peft import load_peft_weights

        return {key.removeprefix(_SAVED_PREFIX): each for key, each in load_peft_weights(self.name, "cpu").items()}

    def apply_to(self, network: Any, missing: set[str]) -> set[str]:
        """`missing` is what transformers found no weights for. Returns what the adapter does not supply either."""
        supplied = set(self.weights)
        if not getattr(network, "peft_config", None):
            report = network.load_adapter(self.name, ignore_mismatched_sizes=True, dtype=network.dtype)
            missing = missing | report.missing_keys
        elif type(network).__name__ not in (network.config.architectures or []):
            # transformers has loaded the adapter too, and reports on that alone.
            missing = missing | {key for key in network.state_dict() if not key.startswith(network.base_model_prefix)}
        _make_plain(network)
        missing = {key.replace(".modules_to_save.default", "") for key in missing} - supplied
        if unfilled := sorted(key for key in missing if "default" in key.split(".")):
            raise ValueError(f"its adapter has no weights for {unfilled[0]}")
        return missing


def _make_plain(network: Any) -> None:
    """Merge the adapter in, so that the network trains and saves like any other.

    In half precision that would round small changes away. Such a network is only asked, and keeps the adapter's layers.
    """
    from peft.tuners.tuners_utils import BaseTunerLayer
    from peft.utils import ModulesToSaveWrapper

    for name, module in list(network.named_modules()):
        if isinstance(module, ModulesToSaveWrapper):
            network.set_submodule(name, module.modules_to_save["default"])
    if network.dtype != torch.float32:
        return
    for name, module in list(network.named_modules()):
        if isinstance(module, BaseTunerLayer):
            module.merge()
            network.set_submodule(name, module.get_base_layer())
    del network.peft_config
    network._hf_peft_config_loaded = False
    # Saving would undo the renaming of the adapter's weights, and so give all weights peft's prefix.
    network._weight_conversions = None
    network.requires_grad_(True)
