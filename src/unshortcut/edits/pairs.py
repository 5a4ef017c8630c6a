"""`order`, `blank`, `mismatch` and `reorder`: what the texts of a pair have to do with each other."""

from collections.abc import Iterator

import pandas as pd
import regex
from numpy.random import Generator

from unshortcut.edits.base import Edit, Row, Variant
from unshortcut.errors import InputError
from unshortcut.spec import Shortcut

_DETERMINER = r"(?:the|an?|this|these|those|some|two|three|his|her|their|my|our|your)"
_VERB = r"(?:is|are|was|were|has|have|had|will|would|can|could|does|do|did|saw|met|took|made|gave|told|\w{2,}ed)"
# The subject ends before the first verb, and the object is the last noun phrase. With no verb that can be told by its
# form, the subject is taken to be two words.
_CLAUSE = regex.compile(
    rf"(?P<subject>{_DETERMINER}(?: \w+){{1,3}}?(?= {_VERB} )|{_DETERMINER} \w+)"
    rf"(?P<middle> \w.* )(?P<object>{_DETERMINER}(?: \w+){{1,3}})(?P<end>\W*)",
    regex.I,
)


class Order(Edit):
    options = ()
    does = "exchanges the two texts, or moves the choices"
    is_harmless = True

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        if len(self.columns) != 2:
            others = "is only one" if len(self.columns) < 2 else "are more"
            raise InputError(f"The edit `order` exchanges the two texts of a pair, and here there {others}.")

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        first, second = self.columns
        yield Variant({first: row[second], second: row[first]})


class _OfOneInput(Edit):
    argument_counts = range(2)
    expects = "change"

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        if not spec.args and len(self.columns) > 1:
            raise InputError(f"Say which input `{spec}` is for, as in `{Shortcut(spec.kind, self.columns[-1])}`.")
        self.column = self.input_named(spec.args[0]) if spec.args else self.columns[0]


class Blank(_OfOneInput):
    does = "empties this input"

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        yield Variant({self.column: ""})


class Mismatch(_OfOneInput):
    does = "takes this input from another row"

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        yield Variant({self.column: self.another(row, self.column, rng)})


class Reorder(_OfOneInput):
    does = "exchanges subject and object, or else shuffles the words"

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        text = row[self.column].strip()
        if (clause := _CLAUSE.fullmatch(text)) and clause["subject"].lower() != clause["object"].lower():
            subject, object_ = clause["object"], clause["subject"]
            if text[0].isupper():
                subject, object_ = subject[0].upper() + subject[1:], object_[0].lower() + object_[1:]
            yield Variant({self.column: subject + clause["middle"] + object_ + clause["end"]}, "exchanged")
            return
        body = text.rstrip(".!? ")
        words = body.split()
        if (shuffled := [words[at] for at in rng.permutation(len(words))]) != words:
            yield Variant({self.column: " ".join(shuffled) + text[len(body) :]}, "shuffled")
