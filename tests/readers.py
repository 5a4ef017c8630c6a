"""Reading a source as a job would."""

from unshortcut import ambient
from unshortcut.console import collecting_notes
from unshortcut.labelled.loading import load_examples
from unshortcut.options import DataOptions


def load(source, encoding=None, **reading):
    with ambient.holding(ambient.encoding, encoding):
        return load_examples(source, DataOptions(**reading))


def notes_on(source, **options):
    with collecting_notes() as notes:
        load(source, **options)
    return "\n".join(notes)


def labels_of(data):
    return [data.classes[number] for number in data.target.labels]
