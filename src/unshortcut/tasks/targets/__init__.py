"""The kinds of answer that a row can have. Each is one file and one line here."""

from unshortcut.tasks.targets.base import Target
from unshortcut.tasks.targets.choice import Choice
from unshortcut.tasks.targets.many_of import ManyOf
from unshortcut.tasks.targets.one_of import OneOf

TARGETS: dict[str, type[Target]] = {each.name: each for each in (OneOf, Choice, ManyOf)}
