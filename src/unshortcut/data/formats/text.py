"""Text files as lines, whatever their compression and encoding."""

import bz2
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

from unshortcut import ambient, ledger
from unshortcut.console import note
from unshortcut.data import limits
from unshortcut.errors import InputError, listed

# Windows-1252 stands for every legacy encoding: a short file does not tell them apart, so the user names any other.
_LEGACY = "Windows-1252"
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", _LEGACY)
_BLOCK = 2**20
_CHARACTER = 4


class TextFile:
    """A text file that can be read again and again, in constant memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        ledger.record_read([path])
        sample = self._sample()
        guess = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=_BLOCK + _CHARACTER)["encoding"]
        named = ambient.encoding.get() if guess in (_LEGACY, None) else None
        self.encoding = named or guess or "utf-8"
        self.is_guessed = guess == _LEGACY and not (named or sample.isascii())
        if self.is_guessed:
            note_guessed_encoding(str(path))

    def lines(self) -> Iterator[str]:
        with self._text() as text:
            while line := text.readline(limits.LINE_CHARACTERS):
                if len(line) == limits.LINE_CHARACTERS:
                    raise InputError(f"{self.path} has a line above the limit of {len(line):,} characters.")
                yield line

    def read(self, characters: int = -1) -> str:
        with self._text(newline=None) as text:
            return text.read(characters)

    def _sample(self) -> bytes:
        """The first block that is not plain ASCII, if there is one. On the way, the unpacked size is checked."""
        sample, most = b"", limits.decompressed_bytes(self.path.stat().st_size)
        with self._bytes() as raw:
            while block := raw.read(_BLOCK):
                if raw.tell() > most:
                    raise InputError(f"{self.path} unpacks to over the limit of {most:,} bytes. Unpack it yourself.")
                if not sample or (sample.isascii() and not block.isascii()):
                    # The block's last byte may be half of a character.
                    sample = block if block.isascii() else block + raw.read(_CHARACTER)
        return sample

    @contextmanager
    def _text(self, newline: str | None = "") -> Iterator[IO[str]]:
        try:
            with self._bytes() as raw:
                yield io.TextIOWrapper(raw, encoding=self.encoding, newline=newline)
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 30, 0) : error.end + 10]
            raise InputError(
                f"{self.path} is not {self.encoding} text, near {near!r}. If it is text, save it as UTF-8 or name its "
                "encoding with --encoding. Otherwise give Parquet, xlsx or a folder."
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


def note_guessed_encoding(what: str) -> None:
    note(
        f"{what} is not UTF-8, and was read as windows-1252. If letters look wrong, name its encoding, as in "
        "--encoding cp1250."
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
