"""Values inside a cell, as columns of their own: the fields of a record, and the labels in a tool's export."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

from unshortcut.core.console import note
from unshortcut.data import chats, contents, names, pictures
from unshortcut.data.cells import unpacked
from unshortcut.data.tables import Table

_DEEPEST_FIELD = 4
_MOST_FIELDS = 100
_CONVERSATION = r"messages|conversations?|chat|dialog(ue)?"
_SCORED_CHOICES = r"(target|choice|option|answer)_scores|mc\d_targets"


def prepared(table: Table, rename: Mapping[str, str] | None = None) -> Table:
    """With every column that a user may name, under the names that they gave."""
    for column in table.columns:
        table = _with_fields(table, column, _DEEPEST_FIELD)
    table = table.renamed(rename or {})
    for read_export in _EXPORTS:
        table = read_export(table)
    return table


def _with_fields(table: Table, column: str, depth: int) -> Table:
    """`data.text` is the `text` of each record in `data`, and `messages.user` is the user's last message."""
    if re.fullmatch(_CONVERSATION, table.key(column)) and contents.holds_chats(table, column):
        as_record = _last_message_by_role
    elif depth and _holds_records(table, column):
        as_record = unpacked
    else:
        return table
    records = [each if isinstance(each, dict) else {} for each in map(as_record, table.frame[column].tolist())]
    keys = Counter(key for record in records for key in record)
    # Where the keys are data, such as words or ids, they name no fields.
    if len(keys) > _MOST_FIELDS or max(keys.values(), default=0) <= sum(map(bool, records)) / 2:
        return table
    fields = {f"{column}.{key}": [record.get(key) for record in records] for key in keys}
    fields = {name: cells for name, cells in fields.items() if name not in table.columns}
    table = table.with_columns(fields, source=column)
    for name in fields:
        table = _with_fields(table, name, depth - 1)
    return table


def _holds_records(table: Table, column: str) -> bool:
    cells = contents.sample(table, column)
    return all(isinstance(unpacked(cell), dict) and not pictures.is_embedded(cell) for cell in cells)


def _last_message_by_role(cell: Any) -> dict[str, str]:
    return {message["role"]: message["content"] for message in chats.messages_in(cell) or []}


def _label_studio(table: Table) -> Table:
    """Each row has its `annotations`, and each of those a `result` with the choices of one or more controls."""
    column = names.find_column("annotations", table.columns)
    if column is None or not all(isinstance(unpacked(cell), list) for cell in contents.sample(table, column)):
        return table
    rows = [_choices_by_control(unpacked(cell)) for cell in table.frame[column].tolist()]
    controls = list(dict.fromkeys(control for row in rows for control in row))
    if not controls:
        return table
    note(f"{table.name} was read as Label Studio's export. Of several annotations, the commonest answer counts.")
    labels = {control: [_commonest(row.get(control, [])) for row in rows] for control in controls}
    if len(controls) == 1 and "label" not in table.columns:
        labels = {"label": labels[controls[0]]}
    return table.with_columns(labels, source=column)


def _choices_by_control(annotations: Any) -> dict[str, list[tuple[str, ...]]]:
    if not isinstance(annotations, list):
        return {}
    finished = [each for each in annotations if isinstance(each, dict) and not each.get("was_cancelled")]
    answers = defaultdict(list)
    for annotation in [each for each in finished if each.get("ground_truth")] or finished:
        results = unpacked(annotation.get("result"))
        for result in results if isinstance(results, list) else []:
            if isinstance(result, dict) and result.get("type") == "choices":
                answers[result["from_name"]].append(tuple(sorted(result["value"]["choices"])))
    return answers


def _commonest(answers: list[tuple[str, ...]]) -> list[str] | None:
    """None where there is no answer, or a tie."""
    votes = Counter(answers).most_common(2)
    if not votes or (len(votes) == 2 and votes[0][1] == votes[1][1]):
        return None
    return list(votes[0][0])


def _prodigy(table: Table) -> Table:
    """The `label`, or the options in `accept`, are only proposed. The `answer` accepts, rejects or ignores them."""
    proposal = next((name for name in ("accept", "label") if name in table.columns), None)
    if proposal is None or "answer" not in table.columns:
        return table
    answers, proposed = table.frame["answer"].map(names.as_text).tolist(), table.frame[proposal].tolist()
    if not any(answers) or not set(answers) <= {"accept", "reject", "ignore", ""}:
        return table
    labels = {names.as_text(cell) for cell in proposed}
    if proposal == "label" and len(labels) == 1:
        (label,) = labels
        note(f"{table.name} was read as Prodigy's export: an accepted row is {label!r}, and a rejected one is not.")
        meanings = {"accept": label, "reject": f"not {label}"}
        return table.with_columns({"label": list(map(meanings.get, answers))}, source="answer")
    note(f"{table.name} was read as Prodigy's export: only the rows whose 'answer' is 'accept' have a label.")
    accepted = [cell if answer == "accept" else None for cell, answer in zip(proposed, answers, strict=True)]
    return table.with_columns({"label": accepted}, source=proposal)


def _scored_choices(table: Table) -> Table:
    """A mapping from the text of each choice to its score, as in BIG-bench. The one with the highest is right."""
    found = [column for column in table.columns if re.fullmatch(_SCORED_CHOICES, table.key(column))]
    if not found or {"choices", "label"} & set(table.columns):
        return table
    rows = [unpacked(cell) for cell in table.frame[found[0]].tolist()]
    if not all(isinstance(row, dict) for row in rows):
        return table
    # Parquet gives every row the keys of all rows.
    rows = [{text: score for text, score in row.items() if score is not None} for row in rows]
    if not all(isinstance(score, Real) for row in rows for score in row.values()):
        return table
    best = [[text for text, score in row.items() if score == max(row.values())] for row in rows]
    labels = [each[0] if len(each) == 1 else None for each in best]
    return table.with_columns({"choices": list(map(list, rows)), "label": labels}, source=found[0])


_EXPORTS: tuple[Callable[[Table], Table], ...] = (_label_studio, _prodigy, _scored_choices)
