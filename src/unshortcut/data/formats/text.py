"""Text files as lines, whatever their compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import chardet

from unshortcut.core import context
from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.files import record_read
from unshortcut.core.flags import flag
from unshortcut.data import limits

_BLOCK = 2**20


class TextFile:
    """A text file that can be read again and again, in bounded memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        record_read([path])
        self._check_unpacked_size()
        named = context.encoding.get()
        self.encoding = named or self._detected_encoding()
        self.is_guessed = not (named or self.encoding.lower().startswith("utf"))
        if self.is_guessed:
            note_guessed_encoding(str(path), self.encoding)

    def lines(self) -> Iterator[str]:
        with self._text() as text:
            while line := text.readline(limits.LINE_CHARACTERS):
                if len(line) == limits.LINE_CHARACTERS:
                    raise InputError(f"{self.path} has a line above the limit of {len(line):,} characters.")
                yield line

    def read(self, characters: int = -1) -> str:
        with self._text(newline=None) as text:
            return text.read(characters)

    def _detected_encoding(self) -> str:
        with self._bytes() as raw:
            found = chardet.detect(raw.read(limits.ENCODING_BYTES), max_bytes=limits.ENCODING_BYTES)["encoding"]
        return "utf-8" if found in ("ascii", None) else str(found)

    def _check_unpacked_size(self) -> None:
        most = limits.decompressed_bytes(self.path.stat().st_size)
        with self._bytes() as raw:
            while raw.read(_BLOCK):
                if raw.tell() > most:
                    raise InputError(f"{self.path} unpacks to over the limit of {most:,} bytes. Unpack it yourself.")

    @contextmanager
    def _text(self, newline: str | None = "") -> Iterator[IO[str]]:
        try:
            with self._bytes() as raw:
                # A byte order mark is no part of the text, whichever name the user has for UTF-8.
                encoding = "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
                yield io.TextIOWrapper(raw, encoding=encoding, newline=newline)
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 30, 0) : error.end + 10]
            raise InputError(
                f"{self.path} is not {self.encoding} text, near {near!r}. If it is text, save it as UTF-8 or name its "
                f"encoding with {flag('--encoding')}. Otherwise give Parquet, xlsx or a folder."
            ) from error

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as file:
            head = file.read(6)
        opener = next((opener for magic, opener in _OPENERS.items() if head.startswith(magic)), open)
        try:
            with opener(self.path, "rb") as raw:
                yield raw
        except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path} is a damaged or incomplete archive ({error}). Fetch it again.") from error


def note_guessed_encoding(what: str, encoding: str) -> None:
    note(
        f"{what} is not UTF-8, and was read as {encoding}. If letters look wrong, name its encoding with "
        f"{flag('--encoding')}."
    )


def is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.parts)


def _open_only_member(path: Path, _mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not (name.endswith("/") or is_hidden(Path(name)))]
        if len(members) != 1:
            raise InputError(f"{path} holds {listed(members, 5) or 'nothing'}. Unpack it, and give the file or folder.")
        try:
            return archive.open(members[0])
        except RuntimeError as error:
            raise InputError(f"{path} cannot be unpacked ({error}). Unpack it yourself.") from error


_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"PK\x03\x04": _open_only_member,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}
