"""The file of edited rows for a model that runs elsewhere: writing it, and reading it back with the answers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from unshortcut.core.console import note, progress
from unshortcut.core.errors import InputError, listed
from unshortcut.core.files import atomic
from unshortcut.core.flags import check_choice, flag, several
from unshortcut.core.options import DataOptions
from unshortcut.data import names
from unshortcut.data.cells import as_lists, digest_of_cells, guarded
from unshortcut.data.chats import Chat
from unshortcut.data.choices import CHOICES, Choices
from unshortcut.data.labels import ClassNames
from unshortcut.data.pictures import Picture
from unshortcut.data.tables import Source, Table, read_table
from unshortcut.data.writing import format_of, write_table
from unshortcut.edits.base import Row, row_key
from unshortcut.evaluation.stress.asking import Again, Asker, Budget
from unshortcut.evaluation.stress.effects import has_answer
from unshortcut.evaluation.stress.sample import Sample
from unshortcut.evaluation.stress.trials import FIRST_ROWS, ROWS_FOR_A_TERM, Pair, Trial
from unshortcut.models.scorers import answers
from unshortcut.models.scorers.answers import Answers
from unshortcut.models.scorers.base import Task
from unshortcut.models.scorers.reader import Answering
from unshortcut.tasks.columns import choose_columns
from unshortcut.tasks.gathering import matched
from unshortcut.tasks.targets import Choice, ManyOf

# An edited row and its control share `edit_pair`. These columns say all, so the lines may come back in any order.
_OWN = (
    *("edit_role", "edit_source", "edit_name", "edit_expects", "edit_pair", "edit_drawn", "edit_check"),
    *("edit_value", "edit_replaced"),
)
_ROLE, _SOURCE, _NAME, _EXPECTS, _PAIR, _DRAWN, _CHECK, _VALUE, _REPLACED = _OWN
_NO_ANSWER = re.compile(r"(?i)\b(error|exception|timeout|timed out)\b|^[45]\d\d [a-z]")
# Under its own name, a label such as `score` would be taken for the answers, or be overwritten by them.
_LABEL = "edit_label"
_LINES_AT_ONCE = 256
_AS_WRITTEN = "Give the file as `unshortcut edit` wrote it, with the answers added."


def fill(trials: Sequence[Trial], sample: Sample, budget: Budget) -> None:
    """No answers can guide these rows, so each edit gets an even share of the calls."""
    for done, trial in enumerate(trials):
        affords = partial(_pays_for, budget.share(budget.left // (len(trials) - done)), trial, sample)
        trial.add_random(FIRST_ROWS, affords)
        for term in [*trial.terms] * ROWS_FOR_A_TERM:
            trial.add_with_term(term, 1, affords)
        trial.add_random(len(sample.rows), affords)


def _pays_for(affords: Callable[[Sequence[Row]], bool], trial: Trial, sample: Sample, pair: Pair) -> bool:
    """A row without a control is asked twice, or the model's noise would count as harm."""
    source = sample.rows[pair.source]
    return affords([source, pair.row, pair.control or (Again(source) if trial.expects == "same" else source)])


def write_sheet(path: Path, trials: Sequence[Trial], sample: Sample, budget: Budget, asker: Asker | None = None) -> int:
    """The rows that the budget has paid for, with the answers if they were asked. Returns the number of lines."""
    if clashes := {*_OWN, _LABEL} & set(sample.schema.inputs):
        raise InputError(
            f"The file of edits has its own {listed(clashes)}. Give the data's another name with {flag('--rename')}."
        )
    rows, own = zip(*_lines(trials, sample, budget), strict=True)
    answers = pd.DataFrame(index=range(len(rows)))
    if asker:
        is_answered = has_answer(asker.ask(rows)[asker.judged][0])
        answers = _as_columns(asker, rows).astype(object).where(pd.Series(is_answered), None, axis=0)
    lines = [
        row | about | {_CHECK: _check_of(row, len(rows))} | answer
        for row, about, answer in zip(rows, own, answers.to_dict("index").values(), strict=True)
    ]
    if format_of(path) in ("csv", "tsv"):
        _check_needs_no_guard(lines, sample, path)

    def frames(rest: Iterator[dict[str, Any]]) -> Iterator[pd.DataFrame]:
        while some := list(islice(rest, _LINES_AT_ONCE)):
            yield pd.DataFrame(
                [{key: _storable(cell, path) for key, cell in each.items()} for each in some], dtype=object
            )
            advance(len(some))

    with progress("Writing", len(lines)) as advance:
        return write_table(path, frames(iter(lines)))


def _as_columns(asker: Asker, rows: Sequence[Row]) -> pd.DataFrame:
    """As a user would add them."""
    model, (probabilities,) = asker.models[asker.judged], asker.ask(rows)[asker.judged]
    if model.target is Choice:
        scores = np.log(probabilities.clip(min=np.finfo(float).tiny))
        return pd.DataFrame(
            {"scores": [each[: len(row[CHOICES].offered)].tolist() for row, each in zip(rows, scores, strict=True)]}
        )
    found = pd.DataFrame(probabilities, columns=model.classes).add_prefix("probability_")
    if model.target is ManyOf:
        return found.assign(
            prediction=[list(compress(model.classes, each)) for each in probabilities > model.thresholds]
        )
    return found if model.ranks else pd.DataFrame({"prediction": np.array(model.classes)[probabilities.argmax(axis=1)]})


def _check_of(row: Row, lines: int) -> str:
    """The number of lines in the file, and a hash of this one's texts, which any format's spacing leaves the same."""
    texts = [" ".join(cell.split()) for cell in row.values() if type(cell) is str]
    return f"{lines} lines {digest_of_cells([sorted(texts)])[:8]}"


def _check_needs_no_guard(lines: Sequence[dict[str, Any]], sample: Sample, path: Path) -> None:
    """Bare, such a text could run in a spreadsheet. Guarded, it is not what the model should be asked."""
    cells = (line[column] for line in lines for column in sample.schema.inputs)
    for text in (cell for cell in cells if isinstance(cell, str) and not isinstance(cell, Chat)):
        if guarded(text) != text:
            raise InputError(
                f"{path.name} cannot hold the text {text[:40]!r} as it is: a spreadsheet would run it as a formula. "
                f"Give {flag('--out')} a name that ends in .jsonl or .parquet."
            )


def _lines(trials: Sequence[Trial], sample: Sample, budget: Budget) -> Iterator[tuple[Row, dict[str, Any]]]:
    label = sample.schema.label

    def about(role: str, source: int, **cells: object) -> dict[str, Any]:
        labelled = {_LABEL: sample.table.frame[label].iat[source]} if label else {}
        return dict.fromkeys(_OWN) | {_ROLE: role, _SOURCE: int(sample.positions[source])} | cells | labelled

    for at in sample.distinct:
        if budget.has_paid_for(sample.rows[at]):
            yield sample.rows[at], about("original", at)
    for trial in trials:
        for number, pair in enumerate(trial.pairs):
            cells = {_NAME: trial.name, _EXPECTS: trial.expects, _PAIR: number, _DRAWN: pair.drawn}
            cells |= {_VALUE: pair.value, _REPLACED: pair.replaced}
            yield pair.row, about("edited", pair.source, **cells)
            if pair.control:
                yield pair.control, about("control", pair.source, **cells)
    for at in sample.distinct:
        if budget.has_paid_for(Again(sample.rows[at])):
            yield Again(sample.rows[at]), about("repeat", at)


def _storable(cell: Any, path: Path) -> Any:
    """Parquet holds a picture itself. Any other table names its file, in a folder beside it."""
    if isinstance(cell, Choices):
        return cell.offered
    if not isinstance(cell, Picture):
        return cell.messages if isinstance(cell, Chat) else cell
    content = cell.changed(lambda image: image, "").content()
    if path.suffix.lower() == ".parquet":
        return content
    name = Path(f"{path.name.split('.')[0]}-pictures", f"{cell.pixel_digest[-16:]}.png")
    with atomic(path.parent / name) as scratch:
        scratch.write_bytes(content)
    return name.as_posix()


class Scored(Answering):
    """The answers in the file, for the inputs in the file. Asked again, it gives those of the line that repeats one."""

    def __init__(self, lines: Sample, roles: pd.Series, found: Answers, task: Task) -> None:
        super().__init__(lines.table.name, task)
        choices = lines.pool[CHOICES].tolist() if task.schema.layout.choices else []
        # With several labels, an empty cell means none of them.
        answered = np.flatnonzero(
            ~found.is_blank if task.schema.target is not ManyOf or found.numbers is not None else np.ones(len(roles))
        )
        if not len(answered):
            raise InputError(f"{self.name} has no answers yet: {listed(found.columns)} is empty.")
        table = replace(lines.table, frame=lines.table.frame.iloc[answered])
        read = self.read_all(found.take(answered), table, [choices[at] for at in answered] if choices else [])
        self._answers = read.set_axis(answered).reindex(range(len(roles)))
        expected = ClassNames(task.expected)
        if failed := [name for name in self.classes if _NO_ANSWER.search(name) and expected.find(name) is None]:
            raise InputError(
                f"{self.name} has the answer {listed(failed, 3)}, which is none. Ask again for those lines."
            )
        self._places: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for at in np.argsort(roles.map({"original": 0, "repeat": 2}).fillna(1).to_numpy(), kind="stable"):
            self._places[row_key(lines.rows[at])].append(at)
        self._asked: set[tuple[str, ...]] = set()

    def covers(self, rows: Sequence[Row | None]) -> bool:
        return all(row_key(row) in self._places for row in rows if row)

    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        keys = list(map(row_key, inputs.to_dict("records")))
        places = [self._places[key][-1 if key in self._asked else 0] for key in keys]
        self._asked.update(keys)
        return self._answers.iloc[places]


def read_sheet(source: Source, options: DataOptions) -> tuple[Sample, list[Trial], Scored]:
    table = read_table(source).renamed(options.rename or {}).with_pictures_in(options.images)
    table.check_has(_OWN[:-2], f"{_AS_WRITTEN} Or give a model and its data, as in `stress MODEL DATA`.")
    table = table.renamed({name: name for name in _OWN})
    is_predicted = _label_is_predicted(table)
    if label := names.find_column(_LABEL, table.columns):
        labels = [label]
    else:
        labels = [] if is_predicted else [column for column in table.columns if _is_label(column, options)]
    found = _answers(table, labels, label_is_predicted=is_predicted)
    others = [column for column in table.columns if column not in (*_OWN, *found.columns)]
    inputs = several(options.inputs) or _written_inputs(table, [each for each in others if each not in labels])
    named = replace(options, inputs=inputs, label=label or options.label, chosen=None, rejected=None, choices=None)
    if CHOICES in inputs and as_lists(table.frame[CHOICES].tolist()):
        named = replace(named, inputs=[each for each in inputs if each != CHOICES], choices=CHOICES, label=None)
    schema = choose_columns(replace(table, frame=table.frame[others]), named, needs_label=False)
    table, _ = matched(table, schema)
    lines = Sample.read(table, schema, np.arange(len(table.frame)), options)

    own = pd.DataFrame({name: _texts(table, name) if name in table.columns else "" for name in _OWN})
    own[[_ROLE, _EXPECTS, _DRAWN]] = own[[_ROLE, _EXPECTS, _DRAWN]].map(str.lower)
    own[[_SOURCE, _PAIR]] = own[[_SOURCE, _PAIR]].apply(_numbers)
    is_whole = own[_ROLE].isin(["edited", "control"]) & (own[_NAME] != "") & own[_PAIR].notna()
    _refuse(
        table,
        own,
        own[_SOURCE].isna() | ~(is_whole | own[_ROLE].isin(["original", "repeat"])),
        "has damaged edit_ columns",
    )
    _refuse(table, own, own.duplicated([_ROLE, _SOURCE, _NAME, _PAIR]), "repeats an earlier one")
    originals, new = own[own[_ROLE] == "original"], own[is_whole]
    _refuse(table, new, ~new[_SOURCE].isin(originals[_SOURCE]), "has lost its original")
    if new.empty:
        raise InputError(f"{table.name} has no edited rows. {_AS_WRITTEN}")

    rows, positions = [lines.rows[at] for at in originals.index], originals[_SOURCE].to_numpy(dtype=int)
    sample = Sample(replace(table, frame=table.frame.iloc[originals.index]), schema, rows, positions, options)
    trials = [_trial(name, each, lines, sample) for name, each in new.groupby(_NAME, sort=False)]
    _check_is_as_written(lines, own)
    return sample, trials, Scored(lines, own[_ROLE], found, sample.task)


def _check_is_as_written(lines: Sample, own: pd.DataFrame) -> None:
    written = own[_CHECK].iloc[0].partition(" ")[0]
    if written.isdecimal() and int(written) != len(own):
        raise InputError(f"{lines.table.name} has {len(own):,} lines of the {int(written):,} written. {_AS_WRITTEN}")
    is_other = own[_CHECK] != [_check_of(row, len(own)) for row in lines.rows]
    _refuse(lines.table, own, is_other, "does not have the text that was written")


def _trial(name: str, own: pd.DataFrame, lines: Sample, sample: Sample) -> Trial:
    edited, controls = (own[own[_ROLE] == role].sort_values(_PAIR) for role in ("edited", "control"))
    if len(controls):
        _refuse(lines.table, own, ~own.duplicated(_PAIR, keep=False), "has lost its edited row or its control")
    expects: Literal["same", "change"] = own[_EXPECTS].iloc[0]
    check_choice(f"{_EXPECTS} in {lines.table.name}", expects, ("same", "change"))
    rows, harmless = ([lines.rows[at] for at in each.index] for each in (edited, controls))
    sources = pd.Index(sample.positions).get_indexer(edited[_SOURCE])
    if np.mean([row_key(row) == row_key(sample.rows[at]) for row, at in zip(rows, sources, strict=True)]) > 0.5:
        raise InputError(
            f"In {sample.table.name}, `{name}` did not change {listed(sample.schema.inputs)}. Name all the inputs "
            f"with {flag('--input')}."
        )
    cells = sources.tolist(), rows, harmless or [None] * len(rows), edited[_VALUE], edited[_REPLACED], edited[_DRAWN]
    return Trial(name, expects, "named", checked=True, pairs=[Pair(*each) for each in zip(*cells, strict=True)])


def _answers(table: Table, labels: list[str], *, label_is_predicted: bool) -> Answers:
    classes = sorted(set(_texts(table, labels[0])) - {""}) if labels else []

    def among(columns: list[str]) -> Answers | None:
        part = replace(table, frame=table.frame[columns])
        of_choices = answers.of_choices_in(part) if CHOICES in table.columns else None
        has_pair = label_is_predicted and answers.has_label_and_score(part)
        return of_choices or answers.in_table(part, classes, label_is_predicted=has_pair)

    # An input may be called `prediction` too, so the columns that were added at the end come first.
    unlabelled = [column for column in table.columns if column not in labels]
    found = among(unlabelled[unlabelled.index(_ROLE) :]) or among(unlabelled)
    if found is None:
        raise InputError(
            f"{table.name} has no answers yet. Add a `prediction` column, a probability_CLASS column for each class, "
            f"or one `score`. Its columns are {listed(table.columns, 30)}."
        )
    is_lone_score = found.picks is None and [names.column_key(column) for column in found.columns] == ["score"]
    if is_lone_score and len(classes) > 1 and (_numbers(table.frame[found.columns[0]].astype(str)) >= 0.5).all():
        raise InputError(
            f"No `score` in {table.name} is under 0.5, so it may be the confidence in each row's own label. "
            "Add that label as `prediction`. If the score is one class's probability, call it probability_CLASS."
        )
    note(f"{table.name}: the answers are read from {listed(found.columns)}.")
    return found


def _label_is_predicted(table: Table) -> bool:
    """`edit` writes the true label before its own columns, and the same one on all lines of a row."""
    if not answers.has_label_and_score(table):
        return False
    label = table.column("label")
    is_in_order = next(column for column in table.columns if column in _OWN) == _ROLE
    was_added = is_in_order and table.columns.index(label) > table.columns.index(_ROLE)
    return was_added or bool(
        pd.Series(_texts(table, label)).groupby(np.array(_texts(table, _SOURCE))).nunique().max() > 1
    )


def _written_inputs(table: Table, unlabelled: list[str]) -> list[str]:
    """`edit` wrote only the inputs before its own columns. Any after them were added since."""
    before = [column for column in unlabelled if table.columns.index(column) < table.columns.index(_ROLE)]
    is_in_order = next(column for column in table.columns if column in _OWN) == _ROLE
    return before if is_in_order else unlabelled if len(unlabelled) <= 2 else []


def _is_label(column: str, options: DataOptions) -> bool:
    return names.column_key(column) in (list(map(names.column_key, several(options.label))) or names.ANY_LABEL)


def _texts(table: Table, column: str) -> list[str]:
    return [names.as_text(cell).strip() for cell in table.frame[column].tolist()]


def _numbers(texts: pd.Series) -> pd.Series:
    return pd.to_numeric(texts.str.replace(",", "."), errors="coerce")


def _refuse(table: Table, own: pd.DataFrame, is_wrong: pd.Series, what: str) -> None:
    if is_wrong.any():
        raise InputError(f"{table.locate(own.index[is_wrong.argmax()])} {what}. {_AS_WRITTEN}")
