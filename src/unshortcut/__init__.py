"""Find the shortcuts in labelled data, train a model that does not lean on them, and see what that gained and cost."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unshortcut.core.errors import InputError, RunError
    from unshortcut.core.results import Results
    from unshortcut.core.spec import Shortcut
    from unshortcut.jobs.audit import audit
    from unshortcut.jobs.clean import clean
    from unshortcut.jobs.evaluate import evaluate
    from unshortcut.jobs.export import export
    from unshortcut.jobs.load import Run, load
    from unshortcut.jobs.own_loop import objective, shortcut_probabilities
    from unshortcut.jobs.predict import predict, predict_to_file
    from unshortcut.jobs.repair import repair
    from unshortcut.jobs.stress import edit, stress
    from unshortcut.jobs.train import train
    from unshortcut.training.objective import Objective
    from unshortcut.training.trainer import Trainer

__all__ = [
    "InputError",
    "Objective",
    "Results",
    "Run",
    "RunError",
    "Shortcut",
    "Trainer",
    "audit",
    "clean",
    "edit",
    "evaluate",
    "export",
    "load",
    "objective",
    "predict",
    "predict_to_file",
    "repair",
    "shortcut_probabilities",
    "stress",
    "train",
]

# Imported on first use, so that `--help` and the cheap audits never wait for torch.
_HOMES = {
    "core.errors": ("InputError", "RunError"),
    "jobs.audit": ("audit",),
    "jobs.clean": ("clean",),
    "jobs.evaluate": ("evaluate",),
    "jobs.export": ("export",),
    "jobs.load": ("Run", "load"),
    "jobs.own_loop": ("objective", "shortcut_probabilities"),
    "jobs.predict": ("predict", "predict_to_file"),
    "jobs.repair": ("repair",),
    "jobs.stress": ("edit", "stress"),
    "jobs.train": ("train",),
    "core.results": ("Results",),
    "core.spec": ("Shortcut",),
    "training.objective": ("Objective",),
    "training.trainer": ("Trainer",),
}
_PUBLIC_MODULES = ("calibration", "captioner", "generator", "losses", "metrics", "study", "theory")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _PUBLIC_MODULES:
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_MODULES]
