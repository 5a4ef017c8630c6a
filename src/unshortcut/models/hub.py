"""Loading from a model hub or a folder, quietly, with errors that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers.utils import logging

from unshortcut import files
from unshortcut.errors import InputError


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


def load(auto_class: Any, name: str, *, trust: bool = False, **options: Any) -> Any:
    """`from_pretrained`, without remote code unless the model is trusted."""
    try:
        with quiet():
            return auto_class.from_pretrained(name, trust_remote_code=trust, **options)
    except (OSError, ValueError, KeyError, ImportError, SafetensorError) as error:
        raise InputError(f"The model {name!r} cannot be loaded: {_cause(name, error)}") from error


def load_weights(auto_class: Any, name: str, *, trust: bool = False, **options: Any) -> Any:
    """A network in float32, without pickled weights unless the model is trusted."""
    return load(auto_class, name, trust=trust, dtype="float32", use_safetensors=None if trust else True, **options)


def save(folder: Path, *parts: Any) -> None:
    with quiet(), files.disk_errors():
        for part in parts:
            part.save_pretrained(folder)


def _cause(name: str, error: Exception) -> str:
    message = str(error).strip().splitlines()[0][:300]
    if "trust_remote_code" in str(error):
        return "it brings its own code. Pass --trust-model if you trust its authors."
    if "model.safetensors" in message:
        return "it has no safetensors weights. If it has pickled ones and you trust its authors, pass --trust-model."
    if "Unrecognized configuration class" in message or "Unrecognized image processor" in message:
        return "it is not a model for this kind of input. Choose another --model."
    if Path(name).is_dir():
        return message
    return f"it is no folder here, and the model hub did not give it. Check the name and the network. ({message})"
