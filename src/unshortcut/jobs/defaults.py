"""The method, its strength and the main model, where `train` is not told them. docs/results.md has the evidence."""

from pathlib import Path

from unshortcut.methods import DEFAULT_METHOD, find_method
from unshortcut.runs.folder import RunFolder
from unshortcut.settings import DEFAULT_MODELS

# Goes up when a default changes. A run records it, so that the command that started the run still resumes it.
EDITION = 2


def edition_of(folder: RunFolder) -> int:
    return folder.manifest().defaults if folder.manifest_file.exists() else EDITION


def method_and_strength(edition: int, method: str | None, strength: float | None) -> tuple[str, float]:
    if method is None:
        method = "poe" if edition == 1 else DEFAULT_METHOD
    usual_strength = find_method(method).usual_strength
    if strength is None:
        strength = 1 if edition == 1 else usual_strength
    return method, strength


def main_model(edition: int, model: str | Path | None, modality: str) -> str | Path | None:
    """None is today's default."""
    return model or (DEFAULT_MODELS[modality] if edition == 1 else None)
