"""Writing a file so that readers see the old one or the new one, never a part."""

import os
import platform
import re
import secrets
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lmmkd.errors import OutputError

# A part file's name says which process on which machine is writing it.
_PART = re.compile(r"\.lmmkd-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{12}\.part.*")
_MACHINE = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
ABANDONED_SECONDS = 7 * 24 * 3600  # A part this old is removed, whoever was writing it.
LONGEST_SUFFIX = 16


def check_writable(path: str | Path) -> None:
    """Find out before long work what would stop its result being written."""
    with _explained(path):
        target = _destination(path)
        if (found := _status(target)) and not stat.S_ISREG(found.st_mode):
            what = "a folder" if stat.S_ISDIR(found.st_mode) else "not an ordinary file"
            raise OutputError(f"'{path}' is {what}. Name a file to write.")
        folder = next(parent for parent in target.parents if _status(parent))
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            raise OutputError(
                f"Cannot write '{path}': '{folder}' is not a folder that may be written in."
            )
        # The file system judges a name only within a folder that exists.
        for name in target.relative_to(folder).parts:
            _status(folder / name)


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move it into place if the block succeeds.

    Several of these in one `ExitStack` publish a set of files only once all are written.
    A symbolic link is written through. A file that is replaced passes on who may read it.
    """
    check_writable(path)
    target, suffix = _destination(path), Path(path).suffix[:LONGEST_SUFFIX]
    writer = f"{_MACHINE}-{os.getpid()}-{secrets.token_hex(6)}"
    scratch = target.with_name(f".lmmkd-{writer}.part{suffix}")
    try:
        with _explained(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            _remove_abandoned_parts(target.parent)
            earlier = _status(target)
            # The earlier file may be private, so its successor is private until it is whole.
            scratch.touch(0o600 if earlier else 0o666, exist_ok=False)
            yield scratch
            if earlier:
                _pass_on_access(earlier, scratch)
            scratch.replace(target)
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def _explained(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write '{path}': {error.strerror or error}.") from error


def _destination(path: str | Path) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of links for `stat` to report."""
    return Path(os.path.realpath(Path(path).expanduser()))


def _status(path: Path) -> os.stat_result | None:
    """None if nothing is there. Any other obstacle is raised, where `Path.exists` would hide it."""
    try:
        return path.stat()
    except FileNotFoundError, NotADirectoryError:
        return None


def _pass_on_access(earlier: os.stat_result, scratch: Path) -> None:
    """The mode, and the group and owner as far as this process may give them away."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(scratch, -1, earlier.st_gid)
            os.chown(scratch, earlier.st_uid, -1)
    with suppress(PermissionError):  # Some file systems have no modes.
        scratch.chmod(stat.S_IMODE(earlier.st_mode))


def _remove_abandoned_parts(folder: Path) -> None:
    """A run that is killed cannot clean up, so the next one to write in its folder does."""
    for part in folder.glob(".lmmkd-*"):
        if writer := _PART.fullmatch(part.name):
            from psutil import pid_exists

            has_ended = writer["machine"] == _MACHINE and not pid_exists(int(writer["process"]))
            with suppress(OSError):
                if has_ended or time.time() - part.lstat().st_mtime > ABANDONED_SECONDS:
                    part.unlink()
