"""fastText's lines: a text, with each of its labels among the words as `__label__NAME`."""

import re
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from unshortcut.data.formats import grid
from unshortcut.data.formats.text import TextFile

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def recognises(file: TextFile) -> bool:
    first_line = next(filter(str.strip, file.lines()), "")
    return ".csv" not in file.path.suffixes and bool(_LABEL.search(first_line))


def read(file: TextFile) -> Iterator[pd.DataFrame]:
    lines = ((number, line) for number, line in enumerate(file.lines(), 1) if line.strip())
    while chunk := dict(islice(lines, grid.CHUNK_ROWS)):
        rows = [(_LABEL.sub("", line).strip(), _LABEL.findall(line) or None) for line in chunk.values()]
        yield pd.DataFrame(rows, index=list(chunk), columns=["text", "label"], dtype=object)
