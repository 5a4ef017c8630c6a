"""The one reader of a model's answers, whether they come from a function, a pipeline or a file.

The first answers settle how all are read. What could be read in two ways, or stops fitting, is refused.
"""

import re
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import logit, softmax

from unshortcut.calibration.base import FLOOR
from unshortcut.core.console import note, progress
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag, several
from unshortcut.data import names
from unshortcut.data.cells import as_lists, unpacked
from unshortcut.data.choices import LETTERS, Choices
from unshortcut.data.labels import ClassNames, label_key, negated_class
from unshortcut.data.tables import Table
from unshortcut.edits.base import row_key
from unshortcut.models.scorers.answers import Answers, is_unnamed
from unshortcut.models.scorers.base import Model, Scorer, Task
from unshortcut.models.scorers.sigmoids import Sigmoids, are_sigmoids, thresholds_in_bias, with_thresholds_undone
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.predictions import SUM_TOLERANCE, add_up, as_numbers
from unshortcut.tasks.targets import Choice, ManyOf, Target
from unshortcut.tasks.targets.choice import spread

_ROWS_TO_DOUBT_AN_ORDER = 10
_WAYS_TO_PICK: dict[str, Callable[[list[str]], Sequence[object]]] = {
    "number from 0": lambda texts: range(len(texts)),
    "letter": lambda texts: LETTERS[: len(texts)],
    "text": lambda texts: texts,
}


class Reading(StrEnum):
    LABELS = "labels"
    PROBABILITIES = "probabilities that add up to 1"
    SIGMOIDS = "a probability for each output"
    TOP_OF_TWO = "the likelier of two classes, with its probability"
    SCORES = "a score for each choice"


class Reader(Scorer):
    """It has no classes until its first answers. `config` is that of a Hugging Face model, where there is one."""

    def __init__(self, name: str, task: Task, *, config: Any = None) -> None:
        self.name, self.task, self.classes = name, task, ()
        self._config, self._gives_sigmoids = config, config is not None and are_sigmoids(name, config)
        self._reading: Reading | None = None
        self._outputs: tuple[str, ...] = ()
        self._ways_to_pick = list(_WAYS_TO_PICK)
        self._order_is_assumed = False

    def logits_of(self, probabilities: np.ndarray, data: Examples) -> np.ndarray:
        if self._order_is_assumed:
            self._check_the_order(probabilities, data.target.labels)
        return data.target.logits_of(probabilities) - logit(self.thresholds)

    def read(self, answers: Answers, locate: Callable[[int], str], choices: Sequence[Choices] = ()) -> pd.DataFrame:
        """As probabilities by class. `locate` says, for a message, what the answer at a position is for."""
        self._locate = locate
        if not self.classes:
            self.target = self._target_of(answers)
        if self.target is Choice:
            values = self._of_choices(answers, choices)
            self.classes = LETTERS[: values.shape[1]]
        elif self.target is ManyOf:
            self.classes = self.task.classes
            values = self._of_several_labels(answers)
        else:
            values = self._of_one_class(answers.with_lists_opened())
        return pd.DataFrame(values, columns=self.classes)

    def read_all(self, answers: Answers, table: Table, choices: Sequence[Choices] = ()) -> pd.DataFrame:
        """Those of a whole table. Only there can each label's threshold be seen, between its rows called and not."""

        def locate(position: int) -> str:
            return f"{table.unit} {table.frame.index[position]}"

        found = self.read(answers, locate, choices)
        if self.target is ManyOf and answers.numbers is not None and self._reading is Reading.LABELS:
            probabilities = self._by_label(answers.numbers)
            thresholds = _thresholds_between(probabilities, found.to_numpy() > 0)
            if thresholds is not None:
                self.thresholds, self.ranks = thresholds, True
                return pd.DataFrame(probabilities, columns=self.classes)
        return found

    def _target_of(self, answers: Answers) -> type[Target]:
        if self.task.schema.target is not ManyOf:
            return self.task.schema.target
        numbers = answers.numbers
        if numbers is None and _are_vectors(answers.picks, len(self.task.classes)):
            numbers = answers.with_lists_opened().numbers
        if numbers is None:
            assert answers.picks is not None
            named = [label for cell in answers.picks for label in self._labels_in(cell)]
            return self.task.target_of([*named, answers.picks.name] if named else [])
        is_one_for_each = is_unnamed(numbers) and numbers.shape[1] == len(self.task.classes)
        if is_one_for_each and not add_up(as_numbers(numbers)).all():
            return ManyOf
        return self.task.target_of(list(numbers.columns))

    def _settle(self, reading: Reading) -> None:
        if self._reading not in (None, reading):
            raise InputError(f"{self.name} first gave {self._reading}, and then {reading}. Answer all rows alike.")
        self._reading, self.ranks = reading, reading is not Reading.LABELS

    def _check(self, is_sound: Any, given: pd.DataFrame | pd.Series, problem: str) -> None:
        if not is_sound.all():
            self._refuse(int(is_sound.argmin()), given, problem)

    def _refuse(self, position: int, given: pd.DataFrame | pd.Series, problem: str) -> NoReturn:
        cells = pd.DataFrame(given).iloc[position]
        shown = listed(cells, 6) if all(map(names.as_text, cells)) else "NaN or nothing"
        raise InputError(f"{self.name} gave {shown} for {self._locate(position)}. {problem}")

    # One class a row

    def _of_one_class(self, answers: Answers) -> np.ndarray:
        picks, numbers = answers.picks, answers.numbers
        if picks is None:
            assert numbers is not None
            return self._of_probabilities(numbers, are_separate=self._gives_sigmoids or numbers.shape[1] == 1)
        self._check(picks.map(names.as_text).to_numpy() != "", picks, "Every row needs an answer.")
        if answers.confidences is not None:
            return self._of_pairs(picks, answers.confidences, numbers)
        if numbers is not None:
            values = self._of_probabilities(numbers, are_separate=False)
            places = list(map(ClassNames(self.classes).find, self._as_expected(picks)))
            agrees = np.array([k is not None and row[k] == row.max() for k, row in zip(places, values, strict=True)])
            self._check(agrees, picks, "That is not the most probable class. Keep either it or the probabilities.")
            return values
        if self._is_a_score(picks):
            return self._of_probabilities(picks.to_frame(picks.name or "score"), are_separate=True)
        self._settle(Reading.LABELS)
        return self._marked(picks)

    def _is_a_score(self, picks: pd.Series) -> bool:
        """Floats are the probability of one class, unless they can only be labels, as 1.0 and 2.0."""
        if self._gives_sigmoids or self._reading is Reading.SIGMOIDS:
            return True
        values, known = as_numbers(picks.to_frame())[:, 0], ClassNames(self.classes or self.task.expected)
        if np.isnan(values).any():
            return False
        if (values % 1).any():
            return all(known.find(cell) is None for cell in set(picks[values % 1 > 0]))
        return not self._reading and pd.api.types.is_float_dtype(picks) and bool(np.isin(values, (0, 1)).all())

    def _as_expected(self, picks: pd.Series) -> list[str]:
        """A pick may also be spelled as a label that --label-map translates."""
        known, label_map = ClassNames(self.task.expected), self.task.options.label_map or {}
        translated = {label_key(label): several(to)[0] for label, to in label_map.items() if len(several(to)) == 1}
        labels = [names.as_text(cell).strip() for cell in picks]
        meant = {label: translated.get(label_key(label), label) for label in set(labels) if known.find(label) is None}
        return [meant.get(label, label) for label in labels]

    def _classes_with(self, labels: Sequence[str]) -> tuple[str, ...]:
        given, classes = sorted(set(labels)), self.classes
        known = ClassNames(self.task.expected)
        places = set(map(known.find, given))
        # A class may be rare among its answers. But if none of those is expected, it has its own names.
        if not classes and places != {None}:
            # Where it answers in finer classes, "not X" stands for those, and is none of its own.
            classes = tuple(
                name
                for k, name in enumerate(self.task.expected)
                if k in places or None not in places or known.find(negated_class(name)) is None
            )
        known = ClassNames(classes)
        others = {label_key(label): label for label in given if known.find(label) is None}
        return (*classes, *others.values())

    def _marked(self, picks: pd.Series) -> np.ndarray:
        labels = self._as_expected(picks)
        self.classes = self._classes_with(labels)
        marks = np.zeros((len(labels), len(self.classes)))
        marks[np.arange(len(labels)), np.array(list(map(ClassNames(self.classes).find, labels)))] = 1
        return marks

    def _of_pairs(self, picks: pd.Series, confidences: pd.Series, every: pd.DataFrame | None) -> np.ndarray:
        """Hugging Face's `score` is the probability of the `label` beside it, and of no fixed class."""
        is_whole = every is not None and every.shape[1] > 1 and bool(every.notna().all(axis=None))
        if every is not None and is_whole and self._reading not in (Reading.LABELS, Reading.TOP_OF_TWO):
            are_separate = self._reading is Reading.SIGMOIDS if self._reading else not add_up(as_numbers(every)).all()
            return self._of_probabilities(every, are_separate=are_separate)

        scores, given = as_numbers(confidences.to_frame())[:, 0], pd.concat([picks, confidences], axis="columns")
        self._check((scores >= 0) & (scores <= 1), given, "A `score` must be a probability.")
        classes = self._classes_with(self._as_expected(picks))
        # The likeliest of K classes has at least 1/K. An only output may have any probability.
        could_be_top = scores >= 1 / max(len(classes), 2) - SUM_TOLERANCE
        has_one_output = self._reading is Reading.SIGMOIDS or (not self._reading and not could_be_top.all())
        if has_one_output and picks.nunique() == 1:
            return self._of_probabilities(confidences.to_frame(picks.iloc[0]), are_separate=True)
        self._check(
            could_be_top,
            given,
            f"That is too low for the likeliest of {listed(classes)}. Give every class's score, as a pipeline does "
            "with top_k=None, or only a `prediction`.",
        )
        is_of_two = len(classes) == 2 and self._reading is not Reading.LABELS
        self._settle(Reading.TOP_OF_TWO if is_of_two else Reading.LABELS)
        marks = self._marked(picks)
        top = scores.clip(min=0.5 + 1e-9)[:, None]
        return np.where(marks, top, 1 - top) if is_of_two else marks

    def _of_probabilities(self, numbers: pd.DataFrame, *, are_separate: bool) -> np.ndarray:
        values = as_numbers(numbers)
        self._check(
            ((values >= 0) & (values <= 1)).all(axis=1) if are_separate else add_up(values),
            numbers,
            "That is neither one label, nor one probability, nor probabilities that add up to 1. If they are logits, "
            "apply a softmax first.",
        )
        self._settle(Reading.SIGMOIDS if are_separate else Reading.PROBABILITIES)
        outputs = tuple(map(names.as_text, numbers.columns))
        if not self.classes:
            self._outputs = outputs
            self.sigmoids = Sigmoids.of(self.name, outputs, self.task) if are_separate else None
            self.classes = self.sigmoids.classes if self.sigmoids else outputs
        if sorted(outputs) != sorted(set(self._outputs)):
            raise InputError(f"{self.name} gave the columns {listed(outputs)}. Each class needs one, in every call.")
        values = values[:, list(map(outputs.index, self._outputs))]
        if self.sigmoids:
            return softmax(self.sigmoids.logits(ManyOf.logits_of(values)), axis=1)
        return values / values.sum(axis=1, keepdims=True)

    # Several labels a row

    def _of_several_labels(self, answers: Answers) -> np.ndarray:
        if answers.confidences is not None:
            if answers.numbers is None:
                raise InputError(f"{self.name} gave only each row's top label. A pipeline gives all with top_k=None.")
            answers = Answers(numbers=self._with_absent_labels(answers.numbers))
        elif self._reading is not Reading.LABELS and _are_vectors(answers.picks, len(self.classes)):
            answers = answers.with_lists_opened()
        if answers.picks is not None:
            self._settle(Reading.LABELS)
            return self._called(answers.picks)
        assert answers.numbers is not None
        self._settle(Reading.SIGMOIDS)
        values = self._by_label(answers.numbers)
        if self._config is None:
            return values
        self.thresholds = thresholds_in_bias(self._config, self.classes)
        return with_thresholds_undone(ManyOf.logits_of(values), self.thresholds)

    def _with_absent_labels(self, numbers: pd.DataFrame) -> pd.DataFrame:
        """A label that a row's pairs leave out is not called."""
        given = ClassNames(list(map(names.as_text, numbers.columns)))
        absent = [label for label in self.classes if given.find(label) is None]
        if len(absent) == len(self.classes):
            return numbers
        return numbers.reindex(columns=[*numbers.columns, *absent]).fillna(0)

    def _labels_in(self, cell: Any) -> list[str]:
        cell = unpacked(cell)
        if not isinstance(cell, list):
            text = names.as_text(cell)
            cell = [text] if label_key(text) in map(label_key, self.task.classes) else re.split("[,;|]", text)
        return list(filter(None, (names.as_text(each).strip() for each in cell)))

    def _called(self, picks: pd.Series) -> np.ndarray:
        known, values = ClassNames(self.classes), np.zeros((len(picks), len(self.classes)))
        for position, cell in enumerate(picks):
            places = list(map(known.find, self._labels_in(cell)))
            if None in places:
                self._refuse(position, picks, f"The labels are {listed(self.classes)}.")
            values[position, np.array(places, dtype=int)] = 1
        return values

    def _by_label(self, numbers: pd.DataFrame) -> np.ndarray:
        outputs = self._names_of_columns(numbers.shape[1]) if is_unnamed(numbers) else list(numbers.columns)
        places = list(map(ClassNames(self.classes).find, outputs))
        if missing := [label for k, label in enumerate(self.classes) if k not in places]:
            raise InputError(
                f"{self.name} has no probability for {listed(missing)}. It needs a column for each label, by its name."
            )
        numbers = numbers.iloc[:, list(map(places.index, range(len(self.classes))))]
        values = as_numbers(numbers)
        is_sound = ((values >= 0) & (values <= 1)).all(axis=1)
        self._check(is_sound, numbers, "Each label needs a probability. To logits, apply a sigmoid.")
        return values

    def _names_of_columns(self, width: int) -> Sequence[object]:
        """Labels that are numbers name their own columns. Others are in the order that scikit-learn gives them."""
        are_numbers = all(name.isdecimal() for name in self.classes)
        if width != len(self.classes) or (are_numbers and max(map(int, self.classes)) < width):
            return range(width)
        # The order of a file's 0/1 columns, or else that of MultiLabelBinarizer.
        order = (
            self.classes if self.task.schema.layout.labels else sorted(self.classes, key=int if are_numbers else str)
        )
        if not self._order_is_assumed:
            note(f"The columns that {self.name} gave have no names, and were read as {listed(order)}.")
        self._order_is_assumed = True
        return order

    def _check_the_order(self, probabilities: np.ndarray, labels: np.ndarray) -> None:
        """The true labels can only refute the order. Choosing one by them would flatter the model."""
        counts = labels.sum(axis=0)
        testable = (np.minimum(counts, len(labels) - counts) >= _ROWS_TO_DOUBT_AN_ORDER) & (probabilities.std(0) > 0)
        width = int(testable.sum())
        if width < 2:
            return
        fit = np.corrcoef(probabilities[:, testable], labels[:, testable], rowvar=False)[:width, width:]
        columns, best = linear_sum_assignment(fit, maximize=True)
        gains = (fit[columns, best] - fit.diagonal())[columns != best]
        if gains.size and gains.mean() > 0.1 + 4 / np.sqrt(len(labels)):
            raise InputError(
                f"The columns that {self.name} gave have no names, and fit other labels far better than those that "
                "they were taken for. Give a function that returns a DataFrame with the labels as its columns."
            )

    # One of a row's choices

    def _of_choices(self, answers: Answers, cells: Sequence[Choices]) -> np.ndarray:
        offered = np.array([[text is not None for text in cell] for cell in cells])
        # A choice's own text may look like a list.
        if answers.picks is None or None in _places(answers.picks, cells, "text"):
            answers = answers.with_lists_opened()
        if answers.picks is not None:
            self._settle(Reading.LABELS)
            return np.eye(offered.shape[1])[self._picked(answers.picks, cells)]

        assert answers.numbers is not None
        numbers = _in_the_order_of_the_choices(answers.numbers, cells)
        values = as_numbers(numbers)
        values = np.pad(values, [(0, 0), (0, max(offered.shape[1] - values.shape[1], 0))], constant_values=np.nan)
        values, extra = np.hsplit(values, [offered.shape[1]])
        is_sound = (np.isfinite(values) | ~offered).all(axis=1) & np.isnan(extra).all(axis=1)
        self._check(is_sound, numbers, "It must give one number for each choice.")
        own = np.where(offered, values, 0)
        # Whole numbers are scores, although some rows of them add up to 1.
        could_be_probabilities = self._reading is Reading.PROBABILITIES or (not self._reading and (own % 1).any())
        if could_be_probabilities and add_up(own).all():
            self._settle(Reading.PROBABILITIES)
            return own / own.sum(axis=1, keepdims=True)
        self._settle(Reading.SCORES)
        # Scores may be of any size, and must stay above those of the absent places.
        best = np.max(values, axis=1, where=offered, initial=-np.inf, keepdims=True)
        return Choice.probabilities(spread((values - best)[offered], offered))

    def _picked(self, picks: pd.Series, cells: Sequence[Choices]) -> np.ndarray:
        """By the way of naming a choice that has fitted every row so far."""
        found = {way: _places(picks, cells, way) for way in self._ways_to_pick}
        fitting = [way for way, places in found.items() if None not in places]
        if not fitting:
            nearest = min(found.values(), key=lambda places: places.count(None))
            self._refuse(
                nearest.index(None),
                picks,
                "Give a score for each choice, or else the best one's letter, text or number from 0, in the same way "
                "for all rows.",
            )
        self._ways_to_pick = fitting
        places = np.array([found[way] for way in fitting])
        problem = f"That could be a choice's {' or its '.join(fitting)}. Give a score for each choice instead."
        self._check((places == places[0]).all(axis=0), picks, problem)
        return places[0]


class Answering(Reader, Model):
    """A model that is known only by what it answers when it is asked."""

    def logits(self, data: Examples) -> np.ndarray:
        return self.logits_of(self._of_all(data), data)

    def abstains(self, data: Examples) -> np.ndarray:
        return np.isnan(self._of_all(data)).all(axis=1)

    @cached_property
    def _recalled(self) -> dict[tuple[str, ...], np.ndarray]:
        return {}

    def _of_all(self, data: Examples) -> np.ndarray:
        known, inputs, step = self.classes, data.frame[list(data.schema.inputs)], data.schema.modality.rows_in_a_call
        keys = list(map(row_key, inputs.to_dict("records")))
        new = list({key: at for at, key in enumerate(keys) if key not in self._recalled}.values())
        with progress("Scoring", len(new)) as advance:
            for start in range(0, len(new), step):
                some = new[start : start + step]
                found = self.probabilities(inputs.iloc[some]).to_numpy()
                self._recalled.update(zip((keys[at] for at in some), found, strict=True))
                advance(len(some))
                if self.target is not Choice and (others := self.classes[len(known) :]):
                    raise InputError(
                        f"{self.name} answered {listed(others)}, and the classes are {listed(known)}. Say what that "
                        f"means with {flag('--label-map', f'LABEL={others[0]}')}."
                    )
        return np.array([self._recalled[key] for key in keys])


def _places(picks: pd.Series, cells: Sequence[Choices], way: str) -> list[int | None]:
    """An exact match comes first, since two choices may differ only in letter case."""
    places: list[int | None] = []
    for pick, cell in zip(picks, cells, strict=True):
        spellings = _WAYS_TO_PICK[way](cell.offered)
        exact = [at for at, each in enumerate(spellings) if names.as_text(each) == names.as_text(pick)]
        alike = [at for at, each in enumerate(spellings) if label_key(each) == label_key(pick)]
        places.append(next(iter(exact or alike), None))
    return places


def _in_the_order_of_the_choices(numbers: pd.DataFrame, cells: Sequence[Choices]) -> pd.DataFrame:
    """Columns may be named by the choices' texts or letters. Any others are in order."""
    columns = set(numbers.columns)
    if all(columns.issuperset(cell.offered) for cell in cells):
        return pd.DataFrame([numbers.iloc[at][cell.offered].tolist() for at, cell in enumerate(cells)])
    letters = list(LETTERS[: len(columns)])
    return numbers[letters] if columns == set(letters) else numbers


def _are_vectors(picks: pd.Series | None, width: int) -> bool:
    """Whether each is a list with a probability or a 0 or 1 for every label, rather than a list of labels."""
    lists = None if picks is None else as_lists(picks.tolist())
    if not lists or len(set(map(len, lists))) > 1 or len(lists[0]) < width:
        return False
    return all(isinstance(each, int | float | np.number | np.bool_) for own in lists for each in own)


def _thresholds_between(probabilities: np.ndarray, is_called: np.ndarray) -> np.ndarray | None:
    """For each label a probability that only its called rows pass, and 0.5 if that will do. None if any has none."""
    probabilities = probabilities.clip(FLOOR, 1 - FLOOR)
    below = probabilities.max(axis=0, where=~is_called, initial=0)
    above = probabilities.min(axis=0, where=is_called, initial=1)
    if (below >= above).any():
        return None
    return np.where((below <= 0.5) & (above > 0.5), 0.5, (below + above) / 2)
