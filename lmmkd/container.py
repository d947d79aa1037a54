"""A file that is safe to open: a NumPy .npz archive of plain arrays, and a JSON header.

The header is the first member. Its `format` names the kind of thing stored, and `format_version`
the layout. Nothing is pickled, so opening a file runs none of it.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lmmkd.atomic import check_writable, replacing
from lmmkd.errors import DataError, OutputError

_HEADER = "header.npy"
_FORMAT_PREFIX = "lmmkd "
_ZIP_SIGNATURE = b"PK\x03\x04"
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)

type Header = dict[str, Any]
type Groups = dict[str, dict[str, np.ndarray]]  # Stored under the names "group.name".


@dataclass(frozen=True)
class FileKind:
    name: str  # A noun for users, and part of the file: it never changes.
    version: int  # The layout that is written, and the newest that can be read.
    remedy: str  # How to get another such file, as a clause: "train the model again".
    compressed: bool = False  # The arrays. The header never is, so that it can be recognised.

    @property
    def format(self) -> str:
        return _FORMAT_PREFIX + self.name


def check_target(path: str | Path, kind: FileKind) -> None:
    """A file may replace only an empty one, or an earlier one of its kind, even if damaged."""
    check_writable(path)
    try:
        with Path(path).expanduser().open("rb") as stream:
            start = stream.read(1000)
    except FileNotFoundError:
        return
    except OSError as error:
        raise OutputError(f"Cannot tell what '{path}' holds: {error.strerror}.") from error
    label = json.dumps({"format": kind.format}).removesuffix("}").encode()
    if start and not (start.startswith(_ZIP_SIGNATURE) and label in start):
        raise OutputError(
            f"'{path}' is not an lmmkd {kind.name}, so it is left alone. Choose another name."
        )


def write(path: str | Path, kind: FileKind, header: Mapping[str, Any], groups: Groups) -> None:
    """Atomically. The same content gives the same bytes."""
    check_target(path, kind)
    text = json.dumps({"format": kind.format, "format_version": kind.version, **header})
    members = {_HEADER: np.frombuffer(text.encode(), np.uint8)} | {
        f"{group}.{name}.npy": array
        for group, arrays in groups.items()
        for name, array in arrays.items()
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # Unlike numpy.savez, this adds no suffix to the path.
        for name, array in members.items():
            entry = zipfile.ZipInfo(name)
            if kind.compressed and name != _HEADER:
                entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def is_container(path: object) -> bool:
    """Whether it names a file that starts as ours do, even if the rest is damaged."""
    with suppress(OSError, RuntimeError):
        # Only an ordinary file is looked into: a pipe would lose what was read.
        if isinstance(path, str | Path) and (file := Path(path).expanduser()).is_file():
            with file.open("rb") as stream:
                start = stream.read(100)
            return start.startswith(_ZIP_SIGNATURE) and _HEADER.encode() in start
    return False


def kind_name(path: str | Path) -> str:
    """The `FileKind.name` of a file, for a caller that can open several kinds."""
    with _archive(path, advice="") as archive:
        return _kind_name(_header(archive))


@contextmanager
def opened(path: str | Path, kind: FileKind) -> Iterator[tuple[Header, Groups]]:
    """The header and arrays. A part that the block finds missing or misshapen is damage too."""
    with _archive(path, advice=f" {kind.remedy.capitalize()}.") as archive:
        header = _header(archive)
        if (found := _kind_name(header)) != kind.name:
            raise DataError(f"'{path}' holds an lmmkd {found}, not a {kind.name}.")
        if header["format_version"] > kind.version:
            raise DataError(
                f"'{path}' has format {header['format_version']}, and this lmmkd reads up to "
                f"{kind.version}. Upgrade lmmkd, or {kind.remedy}."
            )
        groups: Groups = {}
        for member in archive.namelist():
            if member != _HEADER:
                group, _, name = member.removesuffix(".npy").partition(".")
                groups.setdefault(group, {})[name] = _array(archive, member)
        yield header, groups


@contextmanager
def _archive(path: str | Path, advice: str) -> Iterator[zipfile.ZipFile]:
    try:
        stream = Path(path).expanduser().open("rb")
    except OSError as error:
        raise DataError(f"Cannot read the model '{path}': {error.strerror}.") from error
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            yield archive
    except _UNREADABLE + _MISSHAPEN as error:
        raise DataError(f"'{path}' is damaged, or is not an lmmkd model.{advice}") from error


def _header(archive: zipfile.ZipFile) -> Header:
    return json.loads(_array(archive, _HEADER).tobytes())


def _kind_name(header: Header) -> str:
    if not header["format"].startswith(_FORMAT_PREFIX):
        raise ValueError(header["format"])
    return header["format"].removeprefix(_FORMAT_PREFIX)


def _array(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    """Read whole, so that its checksum is tested before any of it is believed."""
    return np.lib.format.read_array(io.BytesIO(archive.read(member)), allow_pickle=False)
