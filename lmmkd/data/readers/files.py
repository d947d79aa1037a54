"""Files wherever they lie: loose, compressed or inside a zip."""

import bz2
import gzip
import hashlib
import lzma
import math
import os
import re
import threading
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import pyarrow as pa

from lmmkd.errors import DataError

_DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
PARQUET_START = b"PAR1"
_TABLE_LOGS = {
    "Delta": re.compile(r"_delta_log"),
    "Hudi": re.compile(r"\.hoodie"),
    "Iceberg": re.compile(r"version-hint\.text|(v\d+|\d{5,}-.+?)(\.gz)?\.metadata\.json(\.gz)?"),
}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
)


@dataclass(frozen=True)
class File:
    path: Path
    member: str | None = None  # Its name within the zip at `path`.

    @property
    def location(self) -> PurePosixPath:
        return PurePosixPath(self.path.as_posix(), self.member or "")

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def bare_name(self) -> str:
        """The name in lower case, without the suffix of its compression."""
        name = PurePosixPath(self.name.lower())
        return name.stem if name.suffix in _DECOMPRESSORS else name.name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.bare_name).suffix

    @property
    def is_packed(self) -> bool:
        return self.member is not None or self.bare_name != self.name.lower()

    def unpack(self, stack: ExitStack) -> BinaryIO:
        """The file's own bytes, as a stream that `stack` will close."""
        stream: Any = stack.enter_context(self.path.open("rb"))
        if self.member is not None:
            archive = stack.enter_context(zipfile.ZipFile(stream))
            stream = stack.enter_context(archive.open(self.member))
        decompress = _DECOMPRESSORS.get(self.location.suffix.lower())
        if decompress and not stream.peek(4).startswith(PARQUET_START):  # Parquet packs its own.
            stream = stack.enter_context(decompress(stream))
        return stream

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with reading(self.name), ExitStack() as stack:
            yield self.unpack(stack)

    def read(self, size: int | None = None) -> bytes:
        with self.open() as stream:
            return stream.read() if size is None else stream.read(size)


class Utf8Ranges:
    """Byte ranges of a text file, after unpacking and after any recoding from UTF-16.

    Such a stream cannot seek, so it is left open between reads: ranges read in order cost one pass.
    """

    def __init__(self, file: File, wide_encoding: str | None) -> None:
        self.file, self.wide_encoding = file, wide_encoding
        self.can_seek = not file.is_packed and wide_encoding is None
        self._lock, self._stack = threading.Lock(), ExitStack()
        self._stream: BinaryIO | None = None
        self._position = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Utf8Ranges, (self.file, self.wide_encoding)

    def __del__(self) -> None:
        self._stack.close()

    def read(self, start: int, size: int) -> bytes:
        if self.can_seek:
            with self.file.open() as stream:
                stream.seek(start)
                return stream.read(size)
        with self._lock, reading(self.file.name):
            if self._stream is None or start < self._position:
                self._stack.close()
                self._stream, self._position = self.file.unpack(self._stack), 0
                if self.wide_encoding:
                    self._stream = pa.transcoding_input_stream(
                        pa.PythonFile(self._stream, "r"), self.wide_encoding, "utf-8"
                    )
            while skipped := self._stream.read(min(start - self._position, 1 << 22)):
                self._position += len(skipped)
            block = self._stream.read(size)
            self._position += len(block)
            return block


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a failure to get at a file's bytes into a message."""
    try:
        yield
    except (*_DAMAGE, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno:
            cause = f"'{error.filename or name}': {os.strerror(error.errno)}"
        else:
            cause = f"'{name}': {error}. It may be cut off or damaged; copy it again"
        raise DataError(f"Cannot read {cause}.") from error


def files_within(path: Path, *, depth: int = 3) -> list[File]:
    """The files of a folder or zip in name order, without those that tools leave beside them."""
    with reading(path.name):
        if path.is_dir():
            found = {child.relative_to(path).parts: File(child) for child in _walk(path, depth)}
        else:
            with zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if not name.endswith("/")]
            found = {PurePosixPath(name).parts: File(path, name) for name in names}
    if depth > 1:
        _refuse_logged_table(path, {part for parts in found for part in parts})
    return [found[parts] for parts in sorted(found) if not any(map(_is_hidden, parts))]


def _refuse_logged_table(path: Path, names: set[str]) -> None:
    """Only its log says which of such a table's files are current."""
    beside = path.absolute().parent / "metadata"
    if path.name == "data" and beside.is_dir():  # Iceberg's own folder of rows.
        with reading(path.name):
            names = names | {child.name for child in beside.iterdir()}
    for kind, pattern in _TABLE_LOGS.items():
        if any(map(pattern.fullmatch, names)):
            raise DataError(
                f"'{path.name}' holds {'an' if kind == 'Iceberg' else 'a'} {kind} table, whose "
                "files still hold deleted rows. Export its current version as Parquet, or read it "
                "into a frame."
            )


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_", "~$")) and "=" not in name


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    """Files down to `depth`, where folders such as year=2020 do not count, and hidden names."""
    # Unlike a Path, an entry that may not be looked at raises, so no part is silently missed.
    for child in list(os.scandir(folder)):
        if _is_hidden(child.name) or child.is_file():
            yield Path(child)
        elif depth > 1 and child.is_dir():
            yield from _walk(Path(child), depth - ("=" not in child.name))


def decode(data: bytes, name: str) -> tuple[str, str]:
    """The text that `data` holds, and the name of its encoding."""
    if data.isascii() and b"\0" not in data:
        return data.decode(), "ascii"
    from charset_normalizer import from_bytes

    # Nearly any bytes pass for cp1252, and the library ranks it above UTF-8 for a file with "€5".
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda found: _ENCODINGS.index(found.encoding), default=None)
    if match is None:
        raise DataError(f"'{name}' is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match), match.encoding


def digest(files: Iterable[File]) -> str:
    """SHA-256 of the files' unpacked bytes, one after another."""
    total = hashlib.sha256()
    for file in files:
        with file.open() as stream:
            while block := stream.read(1 << 20):
                total.update(block)
    return total.hexdigest()
