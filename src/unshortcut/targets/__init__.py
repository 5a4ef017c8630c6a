"""The kinds of answer that a row can have. Each is one file and one line here."""

from unshortcut.targets.base import Target
from unshortcut.targets.choice import Choice
from unshortcut.targets.many_of import ManyOf
from unshortcut.targets.one_of import OneOf

TARGETS: dict[str, type[Target]] = {each.name: each for each in (OneOf, Choice, ManyOf)}
