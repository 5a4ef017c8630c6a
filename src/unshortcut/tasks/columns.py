"""Which columns are the inputs and the label: as named, as guessed, or as matched to another file's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag, several
from unshortcut.core.options import DataOptions
from unshortcut.data import contents, layouts, names
from unshortcut.data.choices import CHOICES, PROMPT
from unshortcut.data.labels import has_several
from unshortcut.data.layouts import Layout
from unshortcut.data.tables import Table
from unshortcut.tasks.examples import Schema
from unshortcut.tasks.inputs import MODALITIES, WithChoices
from unshortcut.tasks.targets import Choice, ManyOf

_LABELS = "labels"


class _UnclearColumnsError(InputError):
    """Nothing is wrong with the file, but the user has to name its columns."""


def choose_columns(table: Table, options: DataOptions, *, needs_label: bool = True) -> Schema:
    """A job that can do without labels gets the label "", unless a column is named or called one."""
    table.check_has(options.named_columns)
    inputs, labels = ([table.column(name) for name in several(each)] for each in (options.inputs, options.label))
    if layout := _layout_of_choices(table, options, guess=not (inputs and (labels or not needs_label))):
        schema = _of_choices(table, layout, inputs, labels, needs_label=needs_label)
    else:
        schema = _of_classes(table, inputs, labels, needs_label=needs_label)
        is_one_column = schema.label and not schema.layout.labels
        if is_one_column and (options.label_separator or has_several(table.frame[schema.label].tolist())):
            schema = replace(schema, target=ManyOf)
    if any(value and not getattr(options, keyword) for keyword, value in schema.as_options().items()):
        note(f"Guessed the columns: {_described(schema)}")
    return schema


def find_answer_key(table: Table, taken: Sequence[str]) -> str:
    """The column that says which choice is right."""
    label = _label_by_name(table, taken)
    found = [label] if label else layouts.answer_keys(table, taken)
    if len(found) != 1:
        raise _UnclearColumnsError(
            f"Cannot tell which column of {table.name} says which of {listed(taken)} is right. Its columns are "
            f"{listed(table.columns, 30)}. Choose with {flag('--label', 'COLUMN')}, or with {flag('--chosen')} and "
            f"{flag('--rejected')}."
        )
    return found[0]


def _layout_of_choices(table: Table, options: DataOptions, *, guess: bool) -> Layout | None:
    if options.chosen or options.choices:
        named = [options.chosen, *several(options.rejected)] if options.chosen else several(options.choices)
        return Layout(tuple(table.column(str(name)) for name in named), ranked=bool(options.chosen))
    found = layouts.of_choices(table)
    if not found or set(found.choices) & {table.column(name) for name in options.named_columns}:
        return None
    if not guess:
        flags = f"{flag('--chosen')} and {flag('--rejected')}" if found.ranked else flag("--choices")
        note(f"{listed(found.choices)} of {table.name} is not read. If it holds the choices, name it with {flags}.")
    return found if guess else None


def _of_choices(table: Table, layout: Layout, inputs: list[str], labels: list[str], *, needs_label: bool) -> Schema:
    if len(labels) > (not layout.ranked):
        raise InputError(f"{listed(layout.choices)} need {'no' if layout.ranked else 'only one'} {flag('--label')}.")
    if not (needs_label or layout.ranked or labels):
        label = ""
    else:
        label = layout.choices[0] if layout.ranked else labels[0] if labels else find_answer_key(table, layout.choices)
    taken = [*layout.choices, label, *labels, *layouts.answer_keys(table, ())]
    asking = inputs or layouts.question_columns(table, taken)
    if not asking and layouts.has_implicit_prompt(table, layout.choices):
        asking, layout = [PROMPT], replace(layout, implicit=True)
    named = [*asking, *layout.choices, *labels]
    if len(set(named)) < len(named) or CHOICES in asking:
        raise InputError(f"The inputs {listed(asking)} and the choices {listed(layout.choices)} must all be different.")
    return Schema((*asking, CHOICES), label, WithChoices(), Choice, layout)


def _of_classes(table: Table, inputs: list[str], labels: list[str], *, needs_label: bool) -> Schema:
    if not inputs:
        layouts.refuse_numbers(table)
    if needs_label and not (labels or _label_by_name(table, inputs)):
        labels = [column for column in layouts.label_columns(table) if column not in inputs]
    if len(labels) > 1:
        rest = replace(table, frame=table.frame.drop(columns=[each for each in labels if each not in inputs]))
        schema = _schema(rest, inputs, None, needs_label=False)
        return replace(schema, label=_LABELS, target=ManyOf, layout=Layout(labels=tuple(labels)))
    return _schema(table, inputs, next(iter(labels), None), needs_label=needs_label)


def _described(schema: Schema) -> str:
    layout, label = schema.layout, f"label {schema.label!r}" if schema.label else "no label"
    if not layout.choices:
        label = f"labels {listed(layout.labels, 6)}" if layout.labels else label
        several_a_row = ", several to a row" if schema.target is ManyOf and not layout.labels else ""
        return (
            f"input {listed(schema.inputs)}; {label}{several_a_row}. {flag('--input')} and {flag('--label')} override "
            "this."
        )
    asked = (
        "the prompt is how the answers begin" if layout.implicit else f"input {listed(schema.inputs[:-1]) or 'none'}"
    )
    if layout.ranked:
        answers = f"chosen {layout.choices[0]!r}; rejected {listed(layout.choices[1:])}"
        return f"{asked}; {answers}. {flag('--input')}, {flag('--chosen')} and {flag('--rejected')} override this."
    return (
        f"{asked}; choices {listed(layout.choices)}; {label}. {flag('--input')}, {flag('--choices')} and "
        f"{flag('--label')} override this."
    )


def _schema(table: Table, inputs: Sequence[str], label: str | None, *, needs_label: bool = True) -> Schema:
    chosen = [table.column(name) for name in inputs]
    label_column = table.column(label) if label else _label_by_name(table, chosen)
    chosen = chosen or _guess_inputs(table, label_column)
    label_column = label_column or (_label_by_content(table, chosen) if needs_label else "")

    if label_column in chosen or len(set(chosen)) < len(chosen):
        raise InputError(f"The inputs {listed(chosen)} and the label {label_column!r} must all be different columns.")
    modality = next(kind for kind in MODALITIES.values() if any(kind.recognises(table, each) for each in chosen))
    if len(chosen) > modality.most_inputs:
        raise InputError(f"The input is any number of texts, or one picture, not {listed(chosen)}. Drop some.")
    return Schema(tuple(chosen), label_column, modality())


def choose_roles(table: Table, input: str | None, treatment: str | None, target: str | None) -> tuple[Schema, str, str]:
    """A generator's columns as a labelled pair, and which of the two it reads and which it writes."""
    table.check_has(list(filter(None, [input, treatment, target])))
    input, target = (name and table.column(name) for name in (input, target))
    remedy = (
        f"Its columns are {listed(table.columns, 30)}. Choose with {flag('--input')}, {flag('--treatment')} and "
        f"{flag('--target')}."
    )
    if input and input == target:
        raise InputError(
            f"{flag('--input')} and {flag('--target')} must be different columns of {table.name}, not both {input!r}."
        )
    if not (input and treatment and target) and (layout := layouts.of_choices(table)):
        raise InputError(
            f"{table.name} has the choices {listed(layout.choices)}, and a generator needs pairs of texts with one "
            f"label each. {remedy}"
        )
    named = names.in_pair_order(column for column in table.columns if column in (input, target))
    try:
        schema = _schema(table, named if len(named) == 2 else (), treatment)
    except _UnclearColumnsError as error:
        raise InputError(f"Cannot tell which columns of {table.name} to use. {remedy}") from error
    if len(schema.inputs) != 2 or not set(named) <= set(schema.inputs):
        raise InputError(f"A generator needs two columns of text in {table.name}. {remedy}")
    if has_several(table.frame[schema.label].tolist()):
        raise InputError(f"{schema.label!r} of {table.name} has several labels to a row, and a generator needs one.")
    guessed = not (input and treatment and target)
    input = input or next(column for column in schema.inputs if column != target)
    target = target or next(column for column in schema.inputs if column != input)
    if guessed:
        note(f"Guessed the columns: input {input!r}; treatment {schema.label!r}; target {target!r}.")
    return schema, input, target


def match_columns(table: Table, wanted: Sequence[str]) -> dict[str, str]:
    """For each wanted name, the table's column with that name or with one of its usual other names."""
    found = {name: column for name in wanted if (column := names.find_column(name, table.columns))}
    for name in [name for name in wanted if name not in found]:
        # `data.text` in one file may be `text` in the next.
        key = names.column_key(name.rpartition(".")[2])
        family = next((family for family in names.FAMILIES if key in family), (key,))
        others = [column for column in _named(table, family) if not table.is_field(column)] or _named(table, [key])
        others = [column for column in others if column not in found.values()]
        others = [column for column in others if names.column_key(column) in names.LABELS] or others
        if len(others) == 1:
            found[name] = others[0]
            note(f"{table.name}: the column {others[0]!r} was taken as {name!r}.")
    missing = [name for name in wanted if name not in found]
    renames = " ".join(flag("--rename", f"OLD={name}") for name in missing)
    table.check_has(missing, f"Say which to use with {renames}.")
    return found


def _label_by_name(table: Table, inputs: Sequence[str]) -> str | None:
    used = {*inputs, *table.related(inputs)}
    own = [column for column in table.columns if not table.is_field(column)]
    # A model that is tuned to classify has the label as its answer.
    replies = [column for column in _named(table, ["assistant"]) if contents.holds_few_values(table, column)]
    for candidates in (
        [column for column in _named(table, names.LABELS) if column in own],
        [column for column in _named(table, names.OTHER_LABELS) if column in own],
        _named(table, names.LABELS),
        [column for column in replies if table.is_field(column)],
    ):
        found = [column for column in candidates if column not in used]
        if len(found) > 1:
            raise _UnclearColumnsError(
                f"In {table.name} the label could be any of {listed(found)}. Choose with {flag('--label', 'COLUMN')}."
            )
        if found:
            return found[0]
    return None


def _label_by_content(table: Table, inputs: Sequence[str]) -> str:
    used = {*inputs, *table.related(inputs)}
    found = [column for column in table.columns if column not in used and contents.holds_few_values(table, column)]
    found = contents.outermost(table, [column for column in found if not contents.is_sparse(table, column)] or found)
    if len(found) != 1:
        raise _UnclearColumnsError(
            f"Cannot tell which column of {table.name} is the label. Its columns are {listed(table.columns, 30)}. "
            f"Choose with {flag('--label', 'COLUMN')}."
        )
    return found[0]


def _guess_inputs(table: Table, label: str | None) -> list[str]:
    """The file's own columns come first, then its conversations, and then the fields inside its columns."""
    used = {label, *table.related([label])} if label else set()
    others = [column for column in table.columns if column not in used and contents.sample(table, column)]
    with_fields = {table.sources[column] for column in table.columns if table.is_field(column)}
    chats = [column for column in others if not table.is_field(column) and contents.holds_chats(table, column)]
    plain = [column for column in others if column not in with_fields and column not in chats]

    found, most = _likely_inputs(table, [column for column in plain if not table.is_field(column)])
    if found and most > 1:
        found = [column for column in chats if table.key(column) == PROMPT] + found
    elif chats and not found:
        found, most = chats, 2
    elif not found:
        found, most = _likely_inputs(table, [column for column in plain if table.is_field(column)])

    filled = [column for column in found if not contents.is_sparse(table, column)] or found
    if sparse := [column for column in found if column not in filled]:
        note(f"{table.name}: {listed(sparse)} is empty in most rows, so it is not an input.")
    return _unambiguous(table, filled, most)


def _likely_inputs(table: Table, columns: list[str]) -> tuple[list[str], int]:
    """Those of the columns that could be inputs, and how many of them may be guessed together."""
    if images := [column for column in columns if contents.holds_pictures(table, column)]:
        embedded = [column for column in images if not isinstance(contents.sample(table, column)[0], str | Path)]
        texts = [column for column in _named(table, names.TEXTS) if column in columns and column not in images]
        return (embedded or images) + texts, 1

    flat = [column for column in columns if not any(map(names.is_nested, contents.sample(table, column)))]
    for column in set(columns) - set(flat):
        if names.column_key(column) in names.KNOWN:
            note(f"{table.name}: the column {column!r} holds nested values, not text, so it is not an input.")
    for pair in names.PAIRS:
        first, second = ([column for column in _named(table, side) if column in flat] for side in pair)
        if first and second:
            return first + second, 2
    usual = _named(table, names.TEXTS)
    if texts := [column for column in flat if column in usual or contents.holds_prose(table, column)]:
        return texts, 2
    return [column for column in flat if contents.names_pictures(table, column)], 1


def _unambiguous(table: Table, candidates: list[str], most: int) -> list[str]:
    if not 1 <= len(candidates) <= most:
        raise _UnclearColumnsError(
            f"Cannot tell which columns of {table.name} are the input. Its columns are {listed(table.columns, 30)}. "
            f"Choose with {flag('--input', 'COLUMN')} (once for each)."
        )
    return candidates


def _named(table: Table, family: Sequence[str]) -> list[str]:
    return [column for column in table.columns if table.key(column) in family]
