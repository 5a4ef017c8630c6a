"""`export`: a run's model in a form for serving, checked against the original."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.filesize import decimal

from unshortcut.core import files
from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.job import job
from unshortcut.data.nested import prepared
from unshortcut.data.tables import read_chunks
from unshortcut.jobs.options import ExportOptions
from unshortcut.models import saved_classifier
from unshortcut.models.scorers.agreement import Agreement
from unshortcut.models.scorers.sigmoids import are_sigmoids
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.examples import Schema
from unshortcut.tasks.gathering import read_inputs
from unshortcut.tasks.targets import ManyOf, OneOf

if TYPE_CHECKING:
    from unshortcut.models.classifier import Inputs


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
        found = self.agreement
        if not found:
            return wrote
        same = round(found.same_labels * found.rows)
        return (
            f"{wrote}\nIt gives the original's label on {same:,} of {found.rows:,} rows. Probabilities differ by "
            f"{found.mean_difference:.2g} on average, and by at most {found.largest_difference:.2g}."
        )


@job(ExportOptions)
def export(options: ExportOptions) -> Exported:
    folder, out = RunFolder(options.run), Path(options.out)
    manifest = folder.manifest() if RunFolder.of_repair(options.run) else folder.trained()[0]
    if folder.wrapper_file.exists():
        raise InputError(f"{folder.path} is a wrapper, with no network to export. `unshortcut predict` applies it.")
    folder.check_has_model()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(
            f"{out} exists and is not an empty folder, so it is left alone. Choose another {flag('--out')}."
        )
    rows = _rows_to_check(folder, manifest.schema, options)

    from unshortcut.models import onnx

    onnx.check_installed()
    classifier = saved_classifier(folder.exported_model, manifest.schema.modality)
    with files.atomic(out.resolve()) as scratch:
        onnx.write(classifier, scratch, int8=options.int8)
        agreement = None
        if rows:
            target = manifest.schema.target.of(manifest.classes)
            if manifest.kind == "repair" and not manifest.layout.choices:
                target = (ManyOf if are_sigmoids("", classifier.config) else OneOf).of(classifier.classes)
            agreement = Agreement.of(classifier, onnx.Session(scratch), rows, target)
            agreement.judge(int8=options.int8, remedy=f"export without {flag('--int8')}")
        size = sum(path.stat().st_size for path in scratch.iterdir() if path.is_file())
        precision = "int8" if options.int8 else "fp32"
        exported = Exported(str(out), options.format, precision, size, manifest.inputs, manifest.classes, agreement)
        files.write_json(scratch / "export.json", exported.to_dict())
    return exported


def _rows_to_check(folder: RunFolder, schema: Schema, options: ExportOptions) -> "Inputs | None":
    if options.data is None and not folder.sample_file.exists():
        note(
            f"{folder.path} keeps no validation rows, so the export is not checked. Give some rows with "
            f"{flag('--data', 'FILE')}."
        )
        return None
    if options.data is None:
        return read_inputs(next(read_chunks(folder.sample_file)), schema)
    table = next(read_chunks(options.data, split="test"))
    return read_inputs(prepared(table, options.rename).with_pictures_in(options.images), schema)
