"""Which reader a file, folder or data frame needs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from lmmkd.data.readers.delimited import text_table
from lmmkd.data.readers.dialect import Head, sniff
from lmmkd.data.readers.files import PARQUET_START, File, files_within, reading
from lmmkd.data.readers.frames import dask_table, frame_table, polars_table
from lmmkd.data.readers.labelled import LABELLED_SUFFIXES, labelled_table
from lmmkd.data.readers.parquet import parquet_table
from lmmkd.data.readers.parts import stack
from lmmkd.data.readers.sheets import sheet_table
from lmmkd.data.readers.table import Table
from lmmkd.errors import DataError

_PARQUET_SUFFIXES = (".parquet", ".pq")
_SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".dat",
    *_PARQUET_SUFFIXES,
    *_SHEET_SUFFIXES,
    *LABELLED_SUFFIXES,
)


def existing_path(data: str | Path) -> Path:
    path = Path(data).expanduser()
    with reading(str(data)), suppress(FileNotFoundError, NotADirectoryError, ValueError):
        if str(data) and path.stat():  # `exists` would call a forbidden file missing.
            return path.resolve() if path.name in ("", "..") else path.absolute()
    raise DataError(f"There is no file or folder '{data}'. Check the path.")


def is_container(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


def open_table(data: Any) -> Table:
    """A table from a path, or from a pandas, Polars or Dask frame."""
    if isinstance(data, str | Path):
        path = existing_path(data)
        return parts_table(path) if is_container(path) else file_table(File(path))
    if isinstance(data, pd.DataFrame):
        return frame_table(data)
    library = type(data).__module__.partition(".")[0]
    if library == "polars" and hasattr(data, "lazy"):
        return polars_table(data)
    if library.startswith("dask") and hasattr(data, "to_delayed") and hasattr(data, "columns"):
        return dask_table(data)
    raise DataError(
        f"Cannot read a {type(data).__name__}. Give a path, or a pandas, Polars or Dask DataFrame."
    )


def file_table(file: File) -> Table:
    if _is_parquet(file):
        return parquet_table(file)
    if file.suffix in _SHEET_SUFFIXES:
        return sheet_table(file)
    if file.suffix in LABELLED_SUFFIXES:
        return labelled_table(file)
    head = Head.of(file)
    return text_table(head, sniff(head))


def parts_table(path: Path) -> Table:
    """The tables in a folder or zip, one below another."""
    within = files_within(path)
    files = [file for file in within if file.suffix in _TABLE_SUFFIXES or _is_parquet(file)]
    files = [file for file in files if file.suffix != ".txt"] or files  # Such as README.txt.
    if not files:
        raise DataError(
            f"'{path}' holds no table. Expected MovieLens files (ratings.dat, ratings.csv or "
            "u.data), or CSV or Parquet parts."
        )
    found = {file: file_table(file) for file in files}
    for file in within:
        if file.suffix in ("", ".txt") and file not in found:  # A README, or one more part.
            with suppress(DataError):
                if (table := file_table(file)).columns == found[files[0]].columns:
                    found[file] = table
    return stack(path.name, found, path)


def _is_parquet(file: File) -> bool:
    """Hive gives its files no suffix, and pandas suggests .parquet.gzip."""
    if file.suffix in _TABLE_SUFFIXES or (file.suffix and ".parq" not in file.name.lower()):
        return file.suffix in _PARQUET_SUFFIXES
    return file.read(4) == PARQUET_START
