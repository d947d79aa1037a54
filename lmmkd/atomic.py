"""Writing a file so that readers see the old one or the new one, never a part."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lmmkd.errors import OutputError


def check_writable(path: str | Path) -> None:
    """Find out before long work what would stop its result being written."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise OutputError(f"'{target}' is a folder. Name a file to write.")
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OutputError(
            f"Cannot write '{target}': '{folder}' is not a folder that may be written in."
        )


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move it into place if the block succeeds.

    Several of these in one `ExitStack` publish a set of files only once all are written.
    """
    target = Path(path).expanduser()
    check_writable(target)
    scratch = target.with_name(f".{secrets.token_hex(6)}.part{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise OutputError(f"Cannot write '{target}': {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()
