"""The run folder: where each part lies, and who may write there. docs/runs.md describes the format."""

import glob
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout
from pydantic import ValidationError

from unshortcut.core import files, processes
from unshortcut.core.console import say
from unshortcut.core.errors import InputError
from unshortcut.core.files import claim, expanded, record_read
from unshortcut.core.flags import flag
from unshortcut.core.options import DataOptions
from unshortcut.core.results.base import FORMAT, Shown, from_plain, to_plain
from unshortcut.core.results.models import TrainingResult
from unshortcut.core.settings import GeneratorSettings, Schedule, Settings
from unshortcut.core.spec import Shortcut, files_in
from unshortcut.data.choices import LETTERS
from unshortcut.data.layouts import Layout
from unshortcut.runs import cache
from unshortcut.tasks.examples import Examples, Schema
from unshortcut.tasks.inputs import MODALITIES
from unshortcut.tasks.targets import TARGETS

_LOCK = ".lock"
Found = TypeVar("Found", bound=Shown)
_PACKAGES = ("unshortcut", "torch", "transformers", "accelerate", "scikit-learn", "numpy", "pandas")
_RESULT, _VALIDATION = "training.json", "validation.parquet"
# Weights, configs, vocabularies, chat templates and code. A model card or a table beside them is no part of the model.
_OF_A_MODEL = {".safetensors", ".bin", ".json", ".txt", ".model", ".jinja", ".py"}


def _versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in _PACKAGES}


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """`run.json`: what the run is of."""

    format: int = FORMAT
    kind: str
    data_hash: str
    inputs: tuple[str, ...]
    label: str
    modality: str
    input_settings: dict[str, Any] = field(default_factory=dict)
    task: str = "one_of"
    layout: Layout = field(default_factory=Layout)
    classes: tuple[str, ...]
    reading: DataOptions = field(default_factory=DataOptions)
    settings: Settings | GeneratorSettings | None = None
    holds_out_test: bool = False
    fingerprints: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=_versions)

    @classmethod
    def of(cls, data: Examples, kind: str, options: DataOptions, data_hash: str = "", **fields: Any) -> "Manifest":
        return cls.of_columns(data.schema, data.classes, kind, options, data_hash or data.digest, **fields)

    @classmethod
    def of_columns(
        cls, schema: Schema, classes: tuple[str, ...], kind: str, options: DataOptions, data_hash: str, **fields: Any
    ) -> "Manifest":
        return cls(
            kind=kind,
            data_hash=data_hash,
            inputs=schema.inputs,
            label=schema.label,
            modality=schema.modality.name,
            input_settings=vars(schema.modality),
            task=schema.target.name,
            layout=schema.layout,
            classes=classes,
            reading=DataOptions(**options.only(DataOptions)),
            **fields,
        )

    @property
    def schema(self) -> Schema:
        modality = MODALITIES[self.modality](**self.input_settings)
        return Schema(self.inputs, self.label, modality, TARGETS[self.task], self.layout)


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = files.expanded(path)
        self.manifest_file = self.path / "run.json"
        self.results_file = self.path / "results.json"
        self.report_file = self.path / "report.html"
        self.rows_file = self.path / "rows.parquet"
        self.sample_file = self.path / "validation-inputs.parquet"
        self.shortcuts_file = self.path / "shortcuts.safetensors"
        self.corrections_file = self.path / "corrections.json"
        self.exported_model = self.path / "model"
        self.critic = self.path / "critic"
        self.backbone = self.path / "backbone"
        self.detector_file = self.path / "detector.safetensors"
        self.written_file = self.path / "written.parquet"
        self.matches_file = self.path / "matches.parquet"
        self.answers_file = self.path / "answers.parquet"
        self.wrapper_file = self.path / "wrapper.json"
        self.prompt_file = self.path / "prompt.txt"
        self.training_rows_file = self.path / "training-rows.json"
        self.other_models = self.path / "models"
        self.checkpoints = self.path / "checkpoints"
        # All of the above. The user may keep other files beside them.
        self._parts = [part for part in vars(self).values() if part != self.path]
        self._is_output = False

    @classmethod
    def for_writing(cls, path: str | os.PathLike[str], kind: str) -> "RunFolder":
        folder = cls(path)
        folder._is_output = True
        folder._check_usable(kind)
        # A model's folder is written once and never replaced, and the job reads it back.
        for part in folder._parts:
            if not part.is_dir():
                claim(part)
        return folder

    @classmethod
    def at(cls, source: object) -> "RunFolder | None":
        """The run that this names, if it names one."""
        is_a_run = isinstance(source, str | os.PathLike) and (run := cls(source)).manifest_file.exists()
        return run if is_a_run else None

    @classmethod
    def of_repair(cls, source: object) -> "RunFolder | None":
        run = cls.at(source)
        return run if run and run.manifest().kind == "repair" else None

    def model(self, name: str, seed: int, settings: Settings) -> Path:
        is_exported = name == "debiased" and seed == settings.seeds[0]
        return self.exported_model if is_exported else self.other_models / f"{name}-seed{seed}"

    def manifest(self) -> Manifest:
        if not self.manifest_file.is_file():
            cause = "is not a run: it has no run.json" if self.path.exists() else "does not exist"
            raise InputError(f"{self.path} {cause}. Give a folder that unshortcut wrote.")
        if not self._is_output:
            record_read(file for part in self._parts for file in (part, *part.rglob("*")))
        return _read(self.manifest_file, Manifest)

    def started_schedule(self) -> Schedule | None:
        settings = self.manifest().settings if self.manifest_file.exists() else None
        return settings.schedule if settings else None

    def trained(self) -> tuple[Manifest, Settings]:
        """The manifest and settings of a run that has models."""
        manifest = self.manifest()
        if not isinstance(manifest.settings, Settings):
            raise InputError(
                f"{self.path} holds the results of `{manifest.kind}`, and no model that classifies. "
                "Give a run of `train`."
            )
        return manifest, manifest.settings

    def generating(self, kind: str) -> GeneratorSettings:
        """The settings of a run of a generator or a captioner whose model is there."""
        manifest = self.manifest()
        if manifest.kind != kind or not isinstance(manifest.settings, GeneratorSettings):
            raise InputError(f"{self.path} holds the results of `{manifest.kind}`. Give a run of `{kind} train`.")
        self.check_has_model()
        return manifest.settings

    def check_has_model(self) -> None:
        if not self.exported_model.exists():
            raise InputError(f"{self.path} has no model yet. Repeat the command that started it to resume.")

    def check_is_about(self, model_hash: str) -> None:
        """A folder of results is about one model. The rows that it is tested on may change."""
        if self.manifest_file.exists() and self.manifest().data_hash != model_hash:
            raise InputError(f"{self.path} holds the results of another model. Choose another {flag('--out')}.")

    def results(self, kind: type[Found]) -> Found:
        if not self.results_file.is_file():
            raise InputError(f"The run in {self.path} is not finished. Repeat the command that started it to resume.")
        return _read(self.results_file, kind)

    def finished(self, kind: type[Found], has_these_tests: Callable[[Found], bool]) -> Found | None:
        """The run's results, or None if there is work left to do."""
        if not (self.results_file.exists() and has_these_tests(results := self.results(kind))):
            return None
        say(f"{self.path} is finished. These are its results.")
        return results

    def identities_trained_on(self) -> np.ndarray:
        with files.reading(self.rows_file) as path:
            rows = pd.read_parquet(path, columns=["identity", "split"], page_checksum_verification=True)
            return rows["identity"][rows["split"] != "test"].to_numpy()

    def parts_of_rows(self) -> np.ndarray:
        """For each row of the data, what the run uses it for. Empty if that is not yet decided."""
        if not self.rows_file.exists():
            return np.empty(0)
        with files.reading(self.rows_file) as path:
            return pd.read_parquet(path, columns=["split"], page_checksum_verification=True)["split"].to_numpy()

    def save_once(self, path: Path, write: Callable[[Path], object]) -> None:
        """A resumed run keeps what its earlier steps were built on."""
        if not processes.agree(path.exists()):
            files.write_for_all(path, write)

    def save_rows(self, rows: Callable[[], pd.DataFrame]) -> None:
        self.save_once(self.rows_file, lambda path: rows().to_parquet(path, write_page_checksum=True))

    def save_sample(self, validation: Examples) -> None:
        modality = validation.schema.modality
        rows = validation.take(np.random.default_rng(0).permutation(len(validation))[: modality.most_rows_kept])
        inputs = rows.frame[list(rows.schema.inputs)]
        self.save_once(self.sample_file, lambda path: inputs.map(modality.small_copy).to_parquet(path, index=False))

    def drop_checkpoints(self) -> None:
        if processes.is_writer():
            files.remove(self.checkpoints)
        processes.wait()

    def save_results(self, results: Shown, report: str) -> None:
        """The results come last: a run that has them is finished."""
        if processes.is_writer():
            files.write_text(self.report_file, report)
            files.write_json(self.results_file, results.to_dict())
            files.remove(self.checkpoints)

    def _check_usable(self, kind: str) -> None:
        """Refuse, before any work, a path that is neither free nor a run of this kind."""
        if self.manifest_file.is_file():
            found = self.manifest().kind
            if found != kind:
                raise InputError(
                    f"{self.path} holds the results of `{found}`, not `{kind}`. Choose another {flag('--out')}."
                )
        elif self.path.exists() and (self.path.is_file() or any(map(_is_content, self.path.iterdir()))):
            raise InputError(
                f"{self.path} exists and is not a run, so it is left alone. Choose another {flag('--out')}."
            )

    @contextmanager
    def claimed(self, manifest: Manifest) -> Iterator[None]:
        """Start the run or continue it, as its only writer."""
        with ExitStack() as held:
            refusal = None
            try:
                if processes.is_writer():
                    self._claim(manifest, held)
            except InputError as error:
                refusal = str(error)
            if refusal := processes.gather(refusal)[0]:
                raise InputError(refusal)
            yield

    def _claim(self, manifest: Manifest, held: ExitStack) -> None:
        self._check_usable(manifest.kind)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(self.path / _LOCK, blocking=False))
        except Timeout as error:
            raise InputError(
                f"Another process is writing to {self.path}. Wait for it, or choose another {flag('--out')}."
            ) from error
        except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another {flag('--out')}."
            ) from error
        for leftover in list(self.path.rglob(f"{files.PARTIAL}*")):
            files.remove(leftover)

        manifest = replace(manifest, fingerprints=of_settings(manifest.settings))
        if self.manifest_file.is_file():
            if changes := _changes(self.manifest(), manifest):
                raise InputError(
                    f"{self.path} is a run with {'; '.join(changes)}. Choose another {flag('--out')}, or delete it."
                )
        else:
            files.write_json(self.manifest_file, to_plain(manifest))


def _is_content(path: Path) -> bool:
    return path.name != _LOCK and not path.name.startswith(files.PARTIAL)


def _read(path: Path, kind: type) -> Any:
    try:
        values = files.read_json(path)
        if values["format"] > FORMAT:
            raise InputError(
                f"{path} is in format {values['format']}; this version reads up to {FORMAT}. Upgrade unshortcut."
            )
        return from_plain(kind, values)
    except (json.JSONDecodeError, UnicodeError, ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or was not written by unshortcut.") from error


def _changes(old: Manifest, new: Manifest) -> list[str]:
    was, now = (_flat(to_plain(each)["settings"] or {}) for each in (old, new))
    # Raising it is the remedy for running out of memory, and leaves each update as it was.
    now.pop("schedule accumulation", None)
    changes = [f"{name} {was.get(name)}, not {value}" for name, value in now.items() if was.get(name) != value]
    for name, fingerprint in new.fingerprints.items():
        if old.fingerprints.get(name, fingerprint) != fingerprint:
            changes.append(f"other contents in {name}")
    other = "another model, other rows or other options" if new.kind == "repair" else "other data"
    return [other, *changes] if old.data_hash != new.data_hash else changes


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= _flat(value, f"{name} ") if isinstance(value, dict) else {prefix + name: value}
    return flat


def save_result(folder: Path, result: TrainingResult) -> None:
    files.write_json(folder / _RESULT, to_plain(result))


def saved_result(folder: Path) -> TrainingResult:
    with files.reading(folder / _RESULT) as path:
        return from_plain(TrainingResult, files.read_json(path))


def save_validation_logits(folder: Path, logits: np.ndarray, classes: list[str]) -> None:
    # A model that scores choices has one output, and logits for each place.
    pd.DataFrame(logits, columns=classes if len(classes) > 1 else LETTERS[: logits.shape[1]]).to_parquet(
        folder / _VALIDATION, write_page_checksum=True
    )


def saved_validation_logits(folder: Path) -> np.ndarray:
    with files.reading(folder / _VALIDATION) as path:
        return pd.read_parquet(path, page_checksum_verification=True).to_numpy()


def of_settings(settings: Settings | GeneratorSettings | None) -> dict[str, str]:
    """By name. What a shortcut reads from a file is in the hash of the data, and a model on a hub has none."""
    if settings is None:
        return {}
    if isinstance(settings, GeneratorSettings):
        models, files = [settings.model.name, settings.critic], []
    else:
        models = [settings.model.name, settings.texture_model]
        files = [path for edit in settings.edits for path in files_in(Shortcut.parse(edit))]
    found = {name: of_model(name) for name in filter(None, models)} | {str(path): of_file(path) for path in files}
    return {name: fingerprint for name, fingerprint in found.items() if fingerprint}


def of_model(name: str) -> str | None:
    folder = expanded(name)
    if (folder / "run.json").is_file():
        folder /= "model"
    if not folder.is_dir():
        return None
    return cache.digest_of_files(folder, (path for path in folder.iterdir() if path.suffix in _OF_A_MODEL))


def of_file(path: Path) -> str:
    """A table may also be a folder of shards, or a pattern."""
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207 (may be absolute)
    files = [file for match in matches for file in (match, *sorted(match.rglob("*")))]
    return cache.digest([cache.digest_of_files(file.parent, [file]) for file in files])
