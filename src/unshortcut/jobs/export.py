"""`export`: a run's model in a form for serving, checked against the original."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.filesize import decimal

from unshortcut import files
from unshortcut.console import note
from unshortcut.data.nested import prepared
from unshortcut.data.tables import read_chunks
from unshortcut.errors import InputError, RunError
from unshortcut.job import job
from unshortcut.jobs.options import ExportOptions
from unshortcut.labelled.gathering import read_inputs
from unshortcut.labelled.schema import Schema
from unshortcut.models import saved_classifier
from unshortcut.runs.folder import Manifest, RunFolder

if TYPE_CHECKING:
    from unshortcut.models.classifier import Classifier, Inputs

_LEAST_SAME_LABELS = 0.99
_MOST_DIFFERENCE_IN_FP32 = 0.01


@dataclass(frozen=True)
class Agreement:
    """Between the exported model and the original. The differences are a row's largest, in probability."""

    rows: int
    same_labels: float
    mean_difference: float
    largest_difference: float


@dataclass(frozen=True)
class Exported:
    out: str
    format: str
    precision: str
    bytes: int
    inputs: tuple[str, ...]
    classes: tuple[str, ...]
    agreement: Agreement | None

    def to_dict(self) -> dict[str, Any]:
        return {"kind": "export", **asdict(self)}

    def __str__(self) -> str:
        wrote = f"Wrote {self.out}: {decimal(self.bytes)}, in {self.precision}."
        if not (found := self.agreement):
            return wrote
        same = round(found.same_labels * found.rows)
        return (
            f"{wrote}\nIt gives the original's label on {same:,} of {found.rows:,} rows. Probabilities differ by "
            f"{found.mean_difference:.2g} on average, and by at most {found.largest_difference:.2g}."
        )


@job(ExportOptions)
def export(options: ExportOptions) -> Exported:
    folder, out = RunFolder(options.run), Path(options.out)
    manifest, _ = folder.trained()
    folder.check_has_model()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not an empty folder, so it is left alone. Choose another --out.")
    rows = _rows_to_check(folder, manifest.schema, options)

    from unshortcut.models import onnx

    onnx.check_installed()
    classifier = saved_classifier(folder.exported_model, manifest.schema.modality)
    with files.atomic(out.resolve()) as scratch:
        onnx.write(classifier, scratch, int8=options.int8)
        agreement = _agreement(classifier, scratch, rows, manifest) if rows else None
        if agreement:
            _judge(agreement, int8=options.int8)
        size = sum(path.stat().st_size for path in scratch.iterdir() if path.is_file())
        precision = "int8" if options.int8 else "fp32"
        exported = Exported(str(out), options.format, precision, size, manifest.inputs, manifest.classes, agreement)
        files.write_json(scratch / "export.json", exported.to_dict())
    return exported


def _rows_to_check(folder: RunFolder, schema: Schema, options: ExportOptions) -> "Inputs | None":
    if options.data is None and not folder.sample_file.exists():
        note(f"{folder.path} keeps no validation rows, so the export is not checked. Give some rows with --data FILE.")
        return None
    if options.data is None:
        return read_inputs(next(read_chunks(folder.sample_file)), schema)
    table = next(read_chunks(options.data, split="test"))
    return read_inputs(prepared(table, options.rename).with_pictures_in(options.images), schema)


def _agreement(classifier: "Classifier", written: Path, rows: "Inputs", manifest: Manifest) -> Agreement:
    from unshortcut.models.devices import choose_device
    from unshortcut.models.encoded import predict_logits
    from unshortcut.models.onnx import Session

    cpu, target = choose_device("cpu"), manifest.schema.target.of(manifest.classes)
    encoded = classifier.encode(rows, cpu, keep=False)
    original = predict_logits(classifier.trainable, encoded, cpu, "Running the original")
    exported = Session(written).logits(encoded, "Running the export")
    differences = np.abs(target.probabilities(original) - target.probabilities(exported)).max(axis=1)
    same = replace(target, labels=target.decisions(original)).is_right(target.decisions(exported)).mean()
    return Agreement(len(encoded), float(same), float(differences.mean()), float(differences.max()))


def _judge(agreement: Agreement, *, int8: bool) -> None:
    if not agreement.largest_difference <= (1 if int8 else _MOST_DIFFERENCE_IN_FP32):
        raise RunError(
            f"The converted model is wrong: a probability differs by {agreement.largest_difference:.2g}. "
            "Nothing was written. Serve the run's model/ folder with transformers."
        )
    if int8 and agreement.same_labels < _LEAST_SAME_LABELS:
        note(f"int8 changes {1 - agreement.same_labels:.1%} of the labels. If that is too many, export without --int8.")
