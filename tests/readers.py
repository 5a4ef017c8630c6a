"""Reading a source as a job would."""

from unshortcut.core import context
from unshortcut.core.console import collecting_notes
from unshortcut.core.options import DataOptions
from unshortcut.tasks.loading import load_examples


def load(source, encoding=None, **reading):
    with context.holding(context.encoding, encoding):
        return load_examples(source, DataOptions(**reading))


def notes_on(source, **options):
    with collecting_notes() as notes:
        load(source, **options)
    return "\n".join(notes)


def labels_of(data):
    return [data.classes[number] for number in data.target.labels]
