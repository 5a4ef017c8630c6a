"""`clean`: strip findings from a file, drop copies, split it so that nothing leaks, and audit the result."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unshortcut.core import processes
from unshortcut.core.console import muted_notes, note
from unshortcut.core.errors import InputError, code
from unshortcut.core.flags import flag, several
from unshortcut.core.job import job
from unshortcut.core.results import Results
from unshortcut.core.results.audit import Cleaning
from unshortcut.core.spec import Shortcut
from unshortcut.data.choices import CHOICES, Choices
from unshortcut.data.rewriting import rewritten
from unshortcut.data.tables import Table, paths_of, read_chunks
from unshortcut.data.writing import check_destination, with_columns, write_table
from unshortcut.jobs.next_step import clean_command, train_command
from unshortcut.jobs.options import CleanOptions
from unshortcut.report.publishing import publish
from unshortcut.report.verdict import verdict_on
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.shortcuts import KINDS, fitting
from unshortcut.shortcuts.balancing import unhelped_rows
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.discovery import search, suspects
from unshortcut.shortcuts.discovery.advice import is_cured_by_stripping
from unshortcut.shortcuts.discovery.export import whole_picture
from unshortcut.shortcuts.discovery.matches import with_examples
from unshortcut.shortcuts.fitting import Probed
from unshortcut.shortcuts.stripping import Stripper, stripper_for
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.loading import load_examples
from unshortcut.tasks.questions import telling_inputs
from unshortcut.tasks.splits import hold_out, link_rows

_PARTS = ("train", "valid", "test", "hard", "set-aside")
_FORMATS = (".csv", ".tsv", ".jsonl", ".json", ".parquet")
_CALIBRATOR = "temperature"


class _Strip(NamedTuple):
    name: str
    columns: Sequence[str]
    change: Stripper


@job(CleanOptions)
def clean(options: CleanOptions) -> Results:
    folder = RunFolder.for_writing(options.out, "clean")
    paths = {part: check_destination(folder.path / f"{part}{_format(options.data)}") for part in _PARTS}
    original = load_examples(options.data, options)
    config = ShortcutConfig.of(original, options)
    strips = _strips(options, original, config)
    data, changed = _stripped(original, strips)

    fates = _fates(data, original, options)
    train, test = (data.take(np.flatnonzero(fates[data.frame.index] == part)) for part in ("train", "test"))
    probed = search.probe_all([], train, config, _CALIBRATOR)
    hard, hard_accuracy = _hard_rows(suspects.among(probed), train, test)

    is_in = {part: fates == part for part in _PARTS[:3]}
    is_in |= {"hard": np.isin(np.arange(len(fates)), hard), "set-aside": ~np.isin(fates, _PARTS)}
    cleaning = Cleaning(
        rows=len(fates),
        files={part: str(path) for part, path in paths.items()},
        rows_in={part: int(marks.sum()) for part, marks in is_in.items()},
        set_aside=pd.Series(fates[is_in["set-aside"]]).value_counts().to_dict(),
        stripped=changed,
        words_alone=_words_alone(probed, original, train, config),
        hard_accuracy=hard_accuracy,
    )
    results = Results(
        kind="clean",
        **replace(train, rows_skipped=0).described(),
        shortcuts=[with_examples(each, train).result for each in probed],
        cleaning=cleaning,
    )
    with folder.claimed(Manifest.of(original, "clean", options)):
        if processes.is_writer():
            # Pictures may not fit in memory, so their file is read again for each part.
            held = list(read_chunks(options.data)) if isinstance(original.schema.modality, Text) else None
            for part, path in paths.items():
                reasons = fates if part == "set-aside" else None
                chunks = held or read_chunks(options.data)
                write_table(path, _part_of(chunks, options, original, strips, is_in[part], reasons))
        return publish(_with_commands(results, data, strips, options), verdict_on, folder)


def _format(source: Any) -> str:
    """The data's own, if a table can be written in it."""
    suffixes = [suffix.lower() for suffix in Path((paths_of(source) or [""])[0]).suffixes]
    return next(
        (each for each in reversed(suffixes) if each in _FORMATS), ".csv" if ".xlsx" in suffixes else ".parquet"
    )


def _strips(options: CleanOptions, data: Examples, config: ShortcutConfig) -> list[_Strip]:
    specs = []
    for given in map(str, several(options.strip)):
        if given != "suspects":
            specs.append(
                Shortcut.parse(given)
                if given.partition(":")[0].partition("+")[0] in KINDS
                else Shortcut("pattern", given)
            )
            continue
        with muted_notes():
            found = [each.model.spec for each in suspects.among(search.probe_all([], data, config, _CALIBRATOR))]
        specs += [spec for spec in found if stripper_for(spec)]
        if not any(map(stripper_for, found)):
            note("The audit has no suspect that can be stripped.")
    strips = []
    for model in fitting.prepare(specs, data, config):
        change = stripper_for(model.spec)
        if change is None or not isinstance(data.schema.modality, Text):
            raise InputError(
                f"{code(model.name)} is no piece of a text, so it cannot be stripped. Leave it out, and the hard set "
                "is drawn against it. `unshortcut train` trains a model without it."
            )
        strips.append(_Strip(model.name, model.columns, change))
    return strips


def _stripped(data: Examples, strips: Sequence[_Strip]) -> tuple[Examples, dict[str, int]]:
    """With the number of rows that each changed."""

    def changed(cell: Any, change: Stripper) -> Any:
        return Choices.of(map(change, cell.offered), len(cell)) if isinstance(cell, Choices) else change(cell)

    frame, rows = data.frame.copy(), {}
    for name, columns, change in strips:
        differs = np.zeros(len(frame), dtype=bool)
        for column in columns:
            old = frame[column].tolist()
            new = [changed(cell, change) for cell in old]
            differs |= [before != after for before, after in zip(old, new, strict=True)]
            frame[column] = pd.Series(new, index=frame.index, dtype=object)
        rows[name] = int(differs.sum())
        if not rows[name] and len(strips) == 1:
            raise InputError(f"{code(name)} changes no row of {data.name}. Check it, or leave out {flag('--strip')}.")
    return replace(data, frame=frame), rows


def _fates(data: Examples, original: Examples, options: CleanOptions) -> np.ndarray:
    """For each row of the file, its part or why it is set aside."""
    rows = pd.DataFrame({"inputs": data.row_identities(symmetric=options.symmetric), "label": _answers(data)})
    reasons = {
        "nothing left": _is_empty(data) & ~_is_empty(original),
        "conflicting labels": rows.groupby("inputs")["label"].transform("nunique").to_numpy() > 1,
        "copy": rows["inputs"].duplicated().to_numpy(),
    }
    fate = np.select(list(reasons.values()), list(reasons), "train").astype(object)

    kept = np.flatnonzero(fate == "train")
    groups = link_rows(data, symmetric=options.symmetric)[0][kept]
    size = max(round(options.test_share * len(kept)), 1)
    for part in ("test", "valid"):
        rest, held = hold_out(groups, data.target.strata[kept], size) if len(kept) else (kept, kept)
        if not len(held):
            raise InputError(f"{data.name} has too few different rows to be split.")
        fate[kept[held]] = part
        kept, groups = kept[rest], groups[rest]

    fates = np.full(len(data) + data.rows_skipped, "no label", dtype=object)
    fates[data.frame.index] = fate
    return fates


def _answers(data: Examples) -> list[str]:
    if data.schema.layout.choices:
        return [cell[at] for cell, at in zip(data.inputs[-1], data.target.labels, strict=True)]
    return data.target.spelled(data.target.labels).tolist()


def _is_empty(data: Examples) -> np.ndarray:
    """Whether a row has an empty text or choice."""
    is_empty = np.zeros(len(data), dtype=bool)
    for column in telling_inputs(data):
        texts = (cell.offered if isinstance(cell, Choices) else [str(cell)] for cell in data.frame[column])
        is_empty |= [not all(map(str.strip, own)) for own in texts]
    return is_empty


def _hard_rows(
    remaining: Sequence[Probed], train: Examples, test: Examples
) -> tuple[np.ndarray, tuple[float, float] | None]:
    """Their places in the file, with the accuracy there of the suspects and of guessing."""
    probabilities = fitting.combine(remaining, train, _CALIBRATOR).ensemble.predict(test)
    if probabilities is None:
        return test.frame.index.to_numpy(), None
    rows = np.flatnonzero(unhelped_rows(test.target, probabilities))
    if not len(rows):
        return rows, (0, 0)
    target = test.target.take(rows)
    accuracy = float(target.is_right(target.likeliest(probabilities[rows])).mean())
    return test.frame.index[rows].to_numpy(), (accuracy, target.guessing)


def _words_alone(
    probed: Sequence[Probed], original: Examples, train: Examples, config: ShortcutConfig
) -> tuple[float, float] | None:
    """On the same rows, before and after."""
    after = next((each for each in probed if each.result.is_task), None)
    if after is None or after.result.accuracy is None:
        return None
    rows = original.take(original.frame.index.get_indexer(train.frame.index))
    with muted_notes():
        (before,) = fitting.probe_each(fitting.prepare([after.model.name], rows, config), rows, _CALIBRATOR)
    return (before.result.accuracy.value, after.result.accuracy.value) if before.result.accuracy else None


def _part_of(
    chunks: Iterable[Table],
    options: CleanOptions,
    data: Examples,
    strips: Sequence[_Strip],
    is_in: np.ndarray,
    reasons: np.ndarray | None,
) -> Iterator[pd.DataFrame]:
    """The file's own rows. Those that are set aside stay as they were."""
    layout, start = data.schema.layout, 0
    # A label that repeats the right choice's text must go on doing so.
    of_choices = [*layout.choices, data.schema.label] if layout.answer_is == "text" else layout.choices
    changes = [
        (name, each.change)
        for each in strips
        for column in each.columns
        for name in (of_choices if column == CHOICES else [column])
    ]
    for chunk in chunks:
        rows = start + np.flatnonzero(is_in[start : start + len(chunk.frame)])
        chunk, start = replace(chunk, frame=chunk.frame.iloc[rows - start]), start + len(chunk.frame)
        frame = chunk.frame
        if len(rows) and reasons is None:
            with muted_notes():
                frame = rewritten(
                    chunk, changes, options.rename or {}, layout.choices if len(layout.choices) == 1 else ()
                )
        if not isinstance(data.schema.modality, Text) and data.schema.inputs[0] in frame:
            frame = _with_whole_pictures(frame, data, rows)
        yield frame if reasons is None else with_columns(frame, {"row": rows, "set_aside": reasons[rows]})


def _with_whole_pictures(frame: pd.DataFrame, data: Examples, rows: np.ndarray) -> pd.DataFrame:
    """A relative path would not hold in the new folder."""
    column = data.schema.inputs[0]
    known = data.frame[column]
    cells = [
        whole_picture(known[row]) if row in known.index else str(cell)[:200]
        for row, cell in zip(rows, frame[column], strict=True)
    ]
    return frame.assign(**{column: pd.Series(cells, index=frame.index, dtype=object)})


def _with_commands(results: Results, data: Examples, strips: Sequence[_Strip], options: CleanOptions) -> Results:
    found, done = results.with_role("suspect"), [each.name for each in strips]
    if not (found and results.cleaning):
        return results
    files = results.cleaning.files
    rows: dict[str, Any] = {"valid": files["valid"], "tests": {"test": files["test"]}}
    if results.cleaning.rows_in["hard"]:
        rows["challenges"] = {"hard": files["hard"]}
    train = train_command(
        files["train"], data, replace(options, encoding=None, header="auto"), shortcuts=found[0].name, **rows
    )
    more = [each.name for each in found if is_cured_by_stripping(each) and each.name not in done]
    again = clean_command(options.data, data, options, [*done, *more[:3]], options.out) if more else None
    return replace(results, command=train, clean_command=again)
