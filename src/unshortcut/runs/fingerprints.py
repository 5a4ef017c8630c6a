"""Hashes of the files that a run's settings only name, by which a repeated command sees that one has changed."""

import glob
from pathlib import Path

from unshortcut.files import expanded
from unshortcut.runs import cache
from unshortcut.settings import GeneratorSettings, Settings
from unshortcut.spec import Shortcut, files_in

# Weights, configs, vocabularies, chat templates and code. A model card or a table beside them is no part of the model.
_OF_A_MODEL = {".safetensors", ".bin", ".json", ".txt", ".model", ".jinja", ".py"}


def of_settings(settings: Settings | GeneratorSettings | None) -> dict[str, str]:
    """By name. What a shortcut reads from a file is in the hash of the data, and a model on a hub has none."""
    if settings is None:
        return {}
    if isinstance(settings, GeneratorSettings):
        models, files = [settings.model.name, settings.critic], []
    else:
        models = [settings.model.name, settings.texture_model, str(settings.filler)]
        files = [path for edit in settings.edits for path in files_in(Shortcut.parse(edit).args)]
    found = {name: of_model(name) for name in filter(None, models)} | {str(path): _of_file(path) for path in files}
    return {name: fingerprint for name, fingerprint in found.items() if fingerprint}


def of_model(name: str) -> str | None:
    folder = expanded(name)
    if (folder / "run.json").is_file():
        folder /= "model"
    if not folder.is_dir():
        return None
    return cache.digest_of_files(folder, (path for path in folder.iterdir() if path.suffix in _OF_A_MODEL))


def _of_file(path: Path) -> str:
    """A table may also be a folder of shards, or a pattern."""
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207 (may be absolute)
    files = [file for match in matches for file in (match, *sorted(match.rglob("*")))]
    return cache.digest([cache.digest_of_files(file.parent, [file]) for file in files])
