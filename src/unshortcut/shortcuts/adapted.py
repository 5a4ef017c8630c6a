"""A shortcut model for one class a row, lent to another kind of target. It reads as ever, and this learns."""

from dataclasses import replace

from unshortcut.core.errors import InputError
from unshortcut.core.spec import Shortcut
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.crossfit import CrossFitted
from unshortcut.tasks.questions import NO_AND_YES
from unshortcut.tasks.targets import OneOf


class Adapted(CrossFitted):
    """It shares its `arrays` with the model that reads for it."""

    folds_in_threads = True

    def __init__(self, kind: type[ShortcutModel], spec: Shortcut, config: ShortcutConfig) -> None:
        if not (issubclass(kind, CrossFitted) and kind.folds_in_threads):
            raise InputError(f"`{spec}` is a network, which needs one class for each row. Leave out its +model.")
        self._reader = kind(spec, replace(config, classes=NO_AND_YES, schema=replace(config.schema, target=OneOf)))
        self.spec, self.config, self.folds = self._reader.spec, config, self._reader.folds

    @property
    def reader(self) -> CrossFitted:
        return self._reader

    @property
    def arrays(self) -> dict:
        return self.reader.arrays

    @arrays.setter
    def arrays(self, learned: dict) -> None:
        self.reader.arrays = learned

    @property
    def reads_a_file(self) -> bool:  # type: ignore[override]
        return self.reader.reads_a_file

    @property
    def columns(self) -> tuple[str, ...]:
        return self.reader.columns
