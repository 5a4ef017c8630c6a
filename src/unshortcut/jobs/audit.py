"""`audit`: name the shortcuts in a data set."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from unshortcut import processes
from unshortcut.data.examples import Examples, load_examples
from unshortcut.data.pictures import Picture
from unshortcut.data.tables import Source
from unshortcut.data.writing import check_destination, with_columns, write_table
from unshortcut.evaluation.repeats import find_repeats
from unshortcut.jobs import common, suspects
from unshortcut.jobs.common import LabelMap, Names, Specs, Tests
from unshortcut.results import Results
from unshortcut.settings import CALIBRATORS, DEFAULT_TEXTURE_MODEL, Reading, check_choice, several
from unshortcut.shortcuts import fitted
from unshortcut.shortcuts.base import Context
from unshortcut.shortcuts.fitted import Probed


def audit(
    data: Source,
    *,
    shortcuts: Specs = None,
    tests: Tests = None,
    inputs: Names = None,
    label: str | None = None,
    rename: Mapping[str, str] | None = None,
    label_map: LabelMap = None,
    unlabelled: Names = None,
    symmetric: bool = False,
    calibrator: str = "dirichlet",
    model: str | Path | None = None,
    texture_model: str | Path | None = DEFAULT_TEXTURE_MODEL,
    trust_model: bool = False,
    device: str = "auto",
    export: str | Path | None = None,
    out: str | Path | None = None,
) -> Results:
    """Measure how much each shortcut says about the label. The arguments are the flags of `unshortcut audit`.

    Without `shortcuts`, it tries all those that need no training of a neural network. `export` is a file for the rows
    with their shortcut probabilities, and `out` a folder for those, the results and the report.
    """
    with common.job() as notes:
        check_choice("calibrator", calibrator, CALIBRATORS)
        folder = common.open_output(out, "audit")
        if export is not None:
            check_destination(Path(export), data)
        reading = Reading.of(inputs, label, rename, label_map, unlabelled)
        examples = load_examples(data, reading)
        test_sets = common.load_tests(tests, examples.schema, examples.classes, reading)
        context = Context.of(
            examples, model, texture_model=texture_model, symmetric=symmetric, trust=trust_model, device=device
        )

        with folder.claimed(common.manifest_for(examples, "audit", reading)) if folder else nullcontext():
            probed = suspects.probe_all(several(shortcuts), examples, context, calibrator)
            chosen = probed if shortcuts else suspects.removable(probed) or probed[:1]
            _, probabilities, combined = fitted.combine(chosen, examples, calibrator)

            if processes.is_writer():
                for path in filter(None, [export, folder.rows_file if folder else None]):
                    write_table(Path(path), [_rows(examples, probabilities, chosen)])
            flags = _flags(reading, common.named_tests(tests), symmetric=symmetric)
            results = common.results_about(
                examples,
                "audit",
                shortcuts=[each.result for each in probed],
                combined=combined,
                repeats=find_repeats(examples, test_sets, symmetric=symmetric),
                command=suspects.train_command(data, examples, probed, flags),
                settings={
                    "calibrator": calibrator,
                    "symmetric": symmetric,
                    "exported": [each.model.name for each in chosen],
                },
            )
            return common.finish(results, notes, folder)


def _rows(data: Examples, probabilities: np.ndarray, probed: Sequence[Probed]) -> pd.DataFrame:
    added = {
        "row": data.frame.index,
        **{f"shortcut_{name}": column for name, column in zip(data.classes, probabilities.T, strict=True)},
        "hard": probabilities.argmax(axis=1) != data.labels,
    }
    for each in probed if len(probed) > 1 else []:
        added |= {
            f"{each.model.name} {name}": column for name, column in zip(data.classes, each.calibrated.T, strict=True)
        }
    pictures = [column for column in data.frame.columns if isinstance(data.frame[column].iloc[0], Picture)]
    return with_columns(data.frame.astype(dict.fromkeys(pictures, str)), added)


def _flags(reading: Reading, tests: Mapping[str, Source], *, symmetric: bool) -> list[str]:
    """The flags of this audit that `train` needs too."""
    options = [
        *(("--test", f"{name}={suspects.as_arguments(source)[0]}") for name, source in tests.items()),
        *(("--rename", f"{old}={new}") for old, new in reading.rename.items()),
        *(("--label-map", f"{name}={'+'.join(classes)}") for name, classes in reading.label_map.items()),
        *(("--unlabelled", mark) for mark in reading.unlabelled or ()),
    ]
    return [word for option in options for word in option] + ["--symmetric"] * symmetric
