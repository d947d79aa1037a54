"""Which reader a file, folder or data frame needs."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from lmmkd.data import delimited
from lmmkd.data.cells import Kind
from lmmkd.data.files import File, digest, files_within, reading
from lmmkd.data.frames import dask_table, frame_table, polars_table
from lmmkd.data.parquet import parquet_table
from lmmkd.data.sheets import sheet_table
from lmmkd.data.stacking import stack
from lmmkd.data.table import Table
from lmmkd.errors import DataError

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = TEXT_SUFFIXES + _PARQUET_SUFFIXES + _SHEET_SUFFIXES


def existing_path(data: str | Path) -> Path:
    path = Path(data).expanduser()
    with reading(str(data)):
        if not str(data) or not path.exists():
            raise DataError(f"There is no file or folder '{data}'. Check the path.")
    return path.resolve() if path.name in ("", "..") else path.absolute()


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
    head = delimited.Head.of(file)
    return text_table(head, delimited.sniff(head))


def text_table(
    head: delimited.Head, dialect: delimited.Dialect, declared: Mapping[str, Kind] | None = None
) -> Table:
    file = head.ranges.file
    split = partial(delimited.split, head.ranges, dialect)
    return Table(
        file.name, tuple(dialect.positions), split, partial(digest, [file]), declared or {}
    )


def parts_table(path: Path) -> Table:
    """The tables in a folder or zip, one below another."""
    within = files_within(path)
    files = [file for file in within if _is_table(file)]
    files = [file for file in files if file.suffix != ".txt"] or files  # Such as README.txt.
    if not files:
        raise DataError(
            f"'{path}' holds no table. Expected MovieLens files (ratings.dat, ratings.csv or "
            "u.data), or CSV or Parquet parts."
        )
    root = path.as_posix()
    found = {file: file_table(file) for file in files}
    for file in within:
        if file.suffix in ("", ".txt") and file not in found:  # A README, or one more part.
            with suppress(DataError):
                if (table := file_table(file)).columns == found[files[0]].columns:
                    found[file] = table
    files, tables = list(found), list(found.values())
    folders = [file.location.relative_to(root).parent.parts for file in files]
    keys = [dict(part.split("=", 1) for part in parts if "=" in part) for parts in folders]
    return stack(path.name, tables, files, keys)


def _is_table(file: File) -> bool:
    return file.suffix in TABLE_SUFFIXES or _is_parquet(file)


def _is_parquet(file: File) -> bool:
    """Hive gives its files no suffix."""
    return file.suffix in _PARQUET_SUFFIXES if file.suffix else file.read(4) == b"PAR1"
