"""Text files as lines, whatever their compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from unshortcut.console import note
from unshortcut.data import limits
from unshortcut.errors import InputError

_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_BLOCK = 2**20


class TextFile:
    """A text file that can be read again and again, in constant memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.encoding = self._detect_encoding()

    def lines(self) -> Iterator[str]:
        with self._bytes() as raw:
            text = io.TextIOWrapper(raw, encoding=self.encoding, newline="")
            while line := text.readline(limits.LINE_CHARACTERS):
                if len(line) == limits.LINE_CHARACTERS:
                    raise InputError(f"{self.path} has a line above the limit of {len(line):,} characters.")
                yield line

    def read(self, characters: int = -1) -> str:
        with self._bytes() as raw:
            return io.TextIOWrapper(raw, encoding=self.encoding).read(characters)

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as file:
            head = file.read(6)
        opener = next((opener for magic, opener in _OPENERS.items() if head.startswith(magic)), open)
        try:
            with opener(self.path, "rb") as raw:
                yield raw
        except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{self.path} is a damaged or incomplete archive ({error}). Fetch it again.") from error
        except UnicodeError as error:
            raise InputError(f"{self.path} is not text that can be read ({error}). Save it as UTF-8.") from error

    def _blocks(self) -> Iterator[bytes]:
        most = limits.decompressed_bytes(self.path.stat().st_size)
        with self._bytes() as raw:
            while block := raw.read(_BLOCK):
                if raw.tell() > most:
                    raise InputError(f"{self.path} unpacks to over the limit of {most:,} bytes. Unpack it yourself.")
                yield block

    def _detect_encoding(self) -> str:
        decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        head, foreign, has_utf8, line, bad_line = b"", b"", False, 1, 0
        for block in self._blocks():
            head = head or block
            text = decoder.decode(block, final=len(block) < _BLOCK)
            if not text.isascii():
                has_utf8 = has_utf8 or re.search("[\x80-\ud7ff\ue000-\U0010ffff]", text) is not None
                if not foreign and (bad := re.search("[\udc80-\udcff]", text)):
                    foreign, bad_line = block, line + text.count("\n", 0, bad.start())
            line += block.count(b"\n")

        encoding = _wide_encoding(head)
        if encoding is None and not foreign:
            return "utf-8-sig"
        if encoding is None:
            encoding = self._legacy_encoding(foreign, bad_line, has_utf8=has_utf8)
        note(f"{self.path} is not UTF-8; it was read as {encoding}.")
        return encoding

    def _legacy_encoding(self, sample: bytes, line: int, *, has_utf8: bool) -> str:
        """Western text has an accent here and there. Other alphabets are runs of high bytes, and too hard to guess."""
        if b"\0" in sample:
            raise InputError(f"{self.path} is not a text file. Give CSV, TSV, JSON, JSON Lines, Parquet or xlsx.")
        in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample)))
        if in_runs > len(re.findall(rb"[\x80-\xff]", sample)) / 2:
            from charset_normalizer import from_bytes

            guess = from_bytes(sample).best()
            perhaps = f" (perhaps {guess.encoding})" if guess else ""
            raise InputError(f"{self.path}, line {line}: the text is not UTF-8{perhaps}. Save the file as UTF-8.")
        if has_utf8:
            raise InputError(f"{self.path}, line {line}: this line is not UTF-8, but others are. Save all as UTF-8.")
        return "windows-1252"


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[:200:2].count(0), head[1:200:2].count(0)
    if max(even, odd) > len(head[:200]) / 4 and min(even, odd) < max(even, odd) / 10:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None
