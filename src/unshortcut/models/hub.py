"""Loading from a model hub or a folder, quietly, with errors that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig
from transformers.utils import logging

from unshortcut import files, ledger
from unshortcut.ambient import trusts_models
from unshortcut.errors import InputError
from unshortcut.runs import checksums

_IN_TORCH = {None, "auto", "eager", "sdpa", "flex_attention", "batched_mm", "grouped_mm"}
_WITH_OWN_GPU_KERNELS = {"mra", "rwkv", "yoso"}
# torch's allocator on Linux and macOS, and on Windows.
_OUT_OF_MEMORY = ("can't allocate memory", "not enough memory")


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
    """`from_pretrained`, without remote code unless the model is trusted."""
    # Of the files in a model's folder, only these have a name that an output can have.
    ledger.record_read(Path(name).glob("*.json"))
    with _explaining(name):
        return auto_class.from_pretrained(name, trust_remote_code=trusts_models.get(), **options)


def load_weights(auto_class: Any, name: str, *, config: Any = None, seed: int = 0, **options: Any) -> Any:
    """A network in float32, without pickled weights unless the model is trusted. `seed` draws those that it lacks."""
    config = config or load(AutoConfig, name)
    _check_kernels(name, config)
    for path in _weight_files(Path(name)):
        checksums.check(path)
    torch.manual_seed(seed)
    # With `use_kernels`, a network on a GPU fetches code from the hub whenever it starts or stops training.
    options |= {"dtype": "float32", "use_safetensors": None if trusts_models.get() else True, "use_kernels": False}
    return load(auto_class, name, config=config, **options)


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
        checksums.add(path)


def _weight_files(folder: Path) -> list[Path]:
    return [*folder.glob("model.safetensors"), *folder.glob("model-*-of-*.safetensors")]


def _check_kernels(name: str, config: Any) -> None:
    if not trusts_models.get() and _fetches_kernels(config):
        raise InputError(
            f"The model {name!r} would fetch code for its kernels from the model hub. "
            "Pass --trust-model if you trust its authors."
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
        return "it brings its own code. Pass --trust-model if you trust its authors."
    if "model.safetensors" in message:
        return "it has no safetensors weights. If it has pickled ones and you trust its authors, pass --trust-model."
    if "Unrecognized configuration class" in message or "Unrecognized image processor" in message:
        return "it is not a model for this kind of input. Choose another --model."
    if Path(name).is_dir():
        return f"a file in it is missing, damaged or of an unknown kind. ({message})"
    if not isinstance(error, OSError):
        return message
    return f"it is no folder here, and the model hub did not give it. Check the name and the network. ({message})"
