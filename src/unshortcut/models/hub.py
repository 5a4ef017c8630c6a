"""Loading a model or a PEFT adapter from a hub or a folder, quietly, with errors that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig
from transformers.utils import cached_file, find_adapter_config_file, has_file, logging

from unshortcut.core import files
from unshortcut.core.context import trusts_models
from unshortcut.core.errors import InputError
from unshortcut.core.files import record_read
from unshortcut.core.flags import flag
from unshortcut.runs.arrays import add, check

_SAVED_PREFIX = "base_model.model."
_IN_TORCH = {None, "auto", "eager", "sdpa", "flex_attention", "batched_mm", "grouped_mm"}
_WITH_OWN_GPU_KERNELS = {"mra", "rwkv", "yoso"}
_FILE_OF = {
    "AutoConfig": "config.json",
    "AutoTokenizer": "tokenizer_config.json",
    "AutoImageProcessor": "preprocessor_config.json",
}
# torch's allocator on Linux and macOS, and on Windows.
_OUT_OF_MEMORY = ("can't allocate memory", "not enough memory")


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


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the load reports and progress bars of transformers, and put its settings back."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load(auto_class: Any, name: str, **options: Any) -> Any:
    """A config, a tokenizer or an image processor. An adapter that has none of its own has that of its base model."""
    adapter = find_adapter(name)
    with _explaining(name):
        source = adapter.base if adapter and not adapter.has(_FILE_OF[auto_class.__name__]) else name
    return _from_pretrained(auto_class, source, **options)


def load_weights(auto_class: Any, name: str, *, config: Any = None, seed: int = 0) -> Any:
    """A network in float32, without pickled weights unless the model is trusted. `seed` draws those that it lacks."""
    return load_with_missing(auto_class, name, config=config, seed=seed)[0]


def load_with_missing(
    auto_class: Any, name: str, *, config: Any = None, seed: int = 0, dtype: str = "float32", **options: Any
) -> tuple[Any, set[str]]:
    """The same, with the names of the weights that it lacked. The dtype `auto` is the one that it was saved in."""
    config, adapter = config or load(AutoConfig, name), find_adapter(name)
    _check_kernels(name, config)
    source = _source_of_weights(name, adapter)
    for path in _weight_files(Path(source)):
        check(path)
    torch.manual_seed(seed)
    # With `use_kernels`, a network on a GPU fetches code from the hub whenever it starts or stops training.
    options |= {"dtype": dtype, "use_safetensors": None if trusts_models.get() else True, "use_kernels": False}
    network, report = _from_pretrained(auto_class, source, config=config, output_loading_info=True, **options)
    missing = set(report["missing_keys"])
    with _explaining(name):
        return network, adapter.apply_to(network, missing) if adapter else missing


def find_adapter(name: str) -> Adapter | None:
    with _explaining(name):
        adapter = Adapter.at(name)
        is_pickled = adapter and not adapter.has("adapter_model.safetensors")
    if adapter and not find_spec("peft"):
        raise InputError(f"The model {name!r} is an adapter, which needs the `peft` extra: pip install peft")
    if is_pickled and not trusts_models.get():
        raise InputError(f"The model {name!r} cannot be loaded: {_lacks_safetensors()}")
    return adapter


def adapter_weights(name: str) -> dict[str, torch.Tensor]:
    """Empty for a model that is no adapter."""
    adapter = find_adapter(name)
    with _explaining(name):
        return adapter.weights if adapter else {}


def stamp(name: str) -> list[tuple[object, ...]]:
    """The place, size and times of the model's files: they change when its weights do, and cost nothing to read."""
    adapter = find_adapter(name)
    configs = {(_source_of_weights(name, adapter), "config.json")}
    if adapter:
        configs.add((name, "adapter_config.json"))
    with _explaining(name):
        folders = [Path(cached_file(*each)).parent.resolve() for each in sorted(configs)]
        stats = {path: path.stat() for folder in folders for path in sorted(folder.iterdir()) if path.is_file()}
    return [(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats.items()]


def build(auto_class: Any, name: str, config: Any, *, seed: int = 0) -> Any:
    """A network in float32, with random weights."""
    _check_kernels(name, config)
    torch.manual_seed(seed)
    with _explaining(name):
        return auto_class.from_config(config, trust_remote_code=trusts_models.get(), dtype=torch.float32)


def save(folder: Path, *parts: Any) -> None:
    with quiet(), files.disk_errors():
        for part in parts:
            part.save_pretrained(folder)
    for path in _weight_files(folder):
        add(path)


def _from_pretrained(auto_class: Any, name: str, **options: Any) -> Any:
    """Without remote code unless the model is trusted."""
    # Of the files in a model's folder, only these have a name that an output can have.
    record_read(Path(name).glob("*.json"))
    with _explaining(name):
        return auto_class.from_pretrained(name, trust_remote_code=trusts_models.get(), **options)


def _source_of_weights(name: str, adapter: Adapter | None) -> str:
    """A folder may hold a whole model beside its adapter."""
    is_whole = _weight_files(Path(name)) or any(Path(name).glob("pytorch_model*.bin"))
    return adapter.base if adapter and not is_whole else name


def _weight_files(folder: Path) -> list[Path]:
    return [*folder.glob("model.safetensors"), *folder.glob("model-*-of-*.safetensors")]


def _check_kernels(name: str, config: Any) -> None:
    if not trusts_models.get() and _fetches_kernels(config):
        raise InputError(
            f"The model {name!r} would fetch code for its kernels from the model hub. Pass {flag('--trust-model')} if "
            "you trust its authors."
        )


def _fetches_kernels(config: Any) -> bool:
    """Whether transformers would do so for this config, even without `use_kernels`."""
    parts = (getattr(config, name, None) for name in config.sub_configs)
    does_on_gpu = config.model_type in _WITH_OWN_GPU_KERNELS or getattr(config, "quantization_config", None)
    return (
        not {config._attn_implementation, config._experts_implementation} <= _IN_TORCH
        or bool(does_on_gpu and torch.accelerator.is_available())
        or any(_fetches_kernels(part) for part in parts if part is not None)
    )


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        with quiet():
            yield
    except Exception as error:  # for a damaged file, tokenizers raises nothing narrower
        if isinstance(error, MemoryError) or any(words in str(error) for words in _OUT_OF_MEMORY):
            raise
        raise InputError(f"The model {name!r} cannot be loaded: {_cause(name, error)}") from error


def _cause(name: str, error: Exception) -> str:
    message = files.first_line(error)
    if isinstance(error, ImportError) or isinstance(error.__context__, ImportError):
        return f"it needs a package that is not installed. {' '.join(str(error).split())}"
    if "trust_remote_code" in str(error):
        return f"it brings its own code. Pass {flag('--trust-model')} if you trust its authors."
    if "model.safetensors" in message:
        return _lacks_safetensors()
    if "Unrecognized configuration class" in message or "Unrecognized image processor" in message:
        return f"it is not a model for this kind of input. Choose another {flag('--model')}."
    if Path(name).is_dir():
        return f"a file in it is missing, damaged or of an unknown kind. ({message})"
    if not isinstance(error, OSError):
        return message
    return f"it is no folder here, and the model hub did not give it. Check the name and the network. ({message})"


def _lacks_safetensors() -> str:
    return (
        "it has no safetensors weights. If it has pickled ones and you trust its authors, pass "
        f"{flag('--trust-model')}."
    )
