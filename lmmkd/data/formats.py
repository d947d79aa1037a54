"""Plain tables from files, folders and data frames."""

import hashlib
import io
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from lmmkd.data import delimited
from lmmkd.data.cells import Cells, Kind
from lmmkd.data.files import File, digest, files_within, reading
from lmmkd.data.names import fold, header_row, named_positions
from lmmkd.data.table import Chunk, Table
from lmmkd.errors import DataError, listing

CHUNK_ROWS = 1 << 20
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
    library = type(data).__module__.partition(".")[0]
    if library == "polars" and hasattr(data, "lazy"):
        data = data.lazy().collect()
        # Unlike an Enum's, the levels of a Polars Categorical are in no chosen order.
        loose = [
            name for name, dtype in data.schema.items() if type(dtype).__name__ == "Categorical"
        ]
        data = _to_pandas(data.cast(dict.fromkeys(loose, str)).to_arrow())
    if isinstance(data, pd.DataFrame):
        return frame_table(data, "the data frame")
    if library.startswith("dask") and hasattr(data, "to_delayed") and hasattr(data, "columns"):
        return _dask_table(data)
    raise DataError(
        f"Cannot read a {type(data).__name__}. Give a path, or a pandas, Polars or Dask DataFrame."
    )


def file_table(file: File) -> Table:
    if file.suffix in _PARQUET_SUFFIXES:
        return _parquet_table(file)
    if file.suffix in _SHEET_SUFFIXES:
        return _sheet_table(file)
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
    files = [file for file in files_within(path) if file.suffix in TABLE_SUFFIXES]
    files = [file for file in files if file.suffix != ".txt"] or files  # Such as README.txt.
    if not files:
        raise DataError(
            f"'{path}' holds no table. Expected MovieLens files (ratings.dat, ratings.csv or "
            "u.data), or CSV or Parquet parts."
        )
    root = path.as_posix()
    tables = [file_table(file) for file in files]
    folders = [file.location.relative_to(root).parent.parts for file in files]
    keys = [dict(part.split("=", 1) for part in parts if "=" in part) for parts in folders]
    return stack(path.name, tables, files, keys)


def stack(
    name: str, tables: list[Table], files: list[File], keys: list[dict[str, str]] | None = None
) -> Table:
    """`keys` holds, for each part, the columns that its folders name, as in year=2020/."""
    keys = keys or [{} for _ in tables]
    if len(tables) == 1 and not keys[0]:
        return tables[0]
    columns = tuple(dict.fromkeys([*tables[0].columns, *keys[0]]))
    spellings = []
    for table, constants in zip(tables, keys, strict=True):
        own = {fold(column): column for column in [*table.columns, *constants]}
        if own.keys() != {fold(column) for column in columns}:
            raise DataError(
                f"The tables in '{name}' are not parts of one table: '{tables[0].name}' has "
                f"{listing(columns)}, but '{table.name}' has {listing(own.values())}. "
                "Name the one file to read."
            )
        spellings.append(
            {column: column if column in table.columns else own[fold(column)] for column in columns}
        )
    split = partial(_split_parts, tables, spellings, keys)
    return Table(name, columns, split, partial(digest, files), tables[0].declared)


def frame_table(frame: pd.DataFrame, name: str) -> Table:
    frame = _with_plain_header(frame, name)
    chunks = [_FrameChunk(frame, name)]
    return Table(name, tuple(frame.columns), chunks.copy, partial(_frame_digest, chunks, frame))


@dataclass(frozen=True)
class _FrameChunk:
    frame: pd.DataFrame
    name: str
    untyped: bool = False

    def read(self, kinds: Mapping[str, Kind | None]) -> dict[str, Cells]:
        whole = len(kinds) == self.frame.shape[1]  # Choosing columns takes as long as a small fit.
        return _cells(self.frame if whole else self.frame[list(kinds)], self.locate, self.untyped)

    def locate(self, row: int) -> str:
        return f"row {self.frame.index[row]} of {self.name}"


@dataclass(frozen=True)
class _DaskChunk:
    partition: Any  # A dask.delayed.Delayed.
    number: int
    is_persisted: bool  # In a cluster's memory.

    def read(self, kinds: Mapping[str, Kind | None]) -> dict[str, Cells]:
        name = f"partition {self.number} of the Dask frame"
        frame = _with_plain_header(self._computed(), name)
        return _FrameChunk(frame, name).read(kinds)

    def _computed(self) -> pd.DataFrame:
        if not self.is_persisted:  # This may be a worker, which must not wait for other workers.
            return self.partition.compute(scheduler="synchronous")
        return self.partition.compute()


@dataclass(frozen=True)
class _ParquetChunk:
    file: File
    spellings: Mapping[str, str]
    groups: range
    first_row: int  # Of these row groups, in the file.
    rows: range  # Within these row groups.

    def read(self, kinds: Mapping[str, Kind | None]) -> dict[str, Cells]:
        stored = [self.spellings[name] for name in kinds]
        batches, passed = [], 0
        with reading(self.file.name), _open_parquet(self.file) as parquet:
            schema = pa.schema([parquet.schema_arrow.field(name) for name in stored])
            for batch in parquet.iter_batches(row_groups=list(self.groups), columns=stored):
                if passed >= self.rows.stop:
                    break
                first, passed = max(self.rows.start - passed, 0), passed + len(batch)
                if first < len(batch):
                    batches.append(batch.slice(first).select(stored))
        table = pa.Table.from_batches(batches, schema).slice(0, len(self.rows))
        return _cells(_to_pandas(table.rename_columns(list(kinds))), self.locate)

    def locate(self, row: int) -> str:
        return f"row {self.first_row + self.rows.start + row + 1:,} of '{self.file.name}'"


@dataclass(frozen=True)
class _PartChunk:
    """A chunk of one part, under the whole table's column names."""

    chunk: Chunk
    spellings: Mapping[str, str]
    constants: Mapping[str, str]
    any_column: str

    def read(self, kinds: Mapping[str, Kind | None]) -> dict[str, Cells]:
        own = {self.spellings[name]: kind for name, kind in kinds.items()}
        stored = {name: kind for name, kind in own.items() if name not in self.constants}
        found = self.chunk.read(stored or {self.any_column: None})
        like = next(iter(found.values()))
        for name in own.keys() - stored.keys():
            text = unquote(self.constants[name]).replace("__HIVE_DEFAULT_PARTITION__", "")
            values = pd.Series(text, like.values.index, dtype="category", name=name)
            found[name] = Cells(values, like.locate, untyped=True)
        return {name: found[self.spellings[name]] for name in kinds}


def _split_parts(
    tables: list[Table], spellings: list[dict[str, str]], keys: list[dict[str, str]]
) -> list[Chunk]:
    return [
        _PartChunk(chunk, spelling, constants, table.columns[0])
        for table, spelling, constants in zip(tables, spellings, keys, strict=True)
        for chunk in table.chunks
    ]


def _cells(
    frame: pd.DataFrame, locate: Callable[[int], str], untyped: bool = False
) -> dict[str, Cells]:
    return {
        name: Cells(values, locate, untyped, None if untyped else ".")
        for name, values in frame.reset_index(drop=True).items()
    }


def _with_plain_header(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """With a named index as columns, and with text for names."""
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    positions = named_positions(frame.columns, name)
    if not positions:
        raise DataError(f"There are no columns in {name}.")
    if list(positions) == frame.columns.tolist():
        return frame.copy(deep=False)
    columns = {str(frame.columns[at]): frame.iloc[:, at] for at in positions.values()}
    return pd.DataFrame(columns, copy=False)


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    """Integers with blanks stay integers, where pandas would round them to floats."""
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(
                pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered)
            )
        columns[name] = column.to_pandas(types_mapper=exact if column.null_count else None)
    return pd.DataFrame(columns, copy=False)


def _frame_digest(chunks: Sequence[Chunk], like: pd.DataFrame) -> str:
    total = hashlib.sha256("\0".join(like.columns).encode())
    for chunk in chunks:
        for cells in chunk.read(dict.fromkeys(like.columns)).values():
            values = cells.values.astype(str) if cells.values.dtype == object else cells.values
            total.update(pd.util.hash_pandas_object(values, index=False).to_numpy().tobytes())
    return total.hexdigest()


def _dask_table(frame: Any) -> Table:
    name = "the Dask frame"
    like = _with_plain_header(frame._meta, name)
    # Culled, each partition's graph holds that partition's tasks alone.
    import dask

    cluster = sys.modules.get("distributed")
    persisted = bool(cluster and cluster.futures_of(frame))
    parts = [part if persisted else dask.optimize(part)[0] for part in frame.to_delayed()]
    chunks = [_DaskChunk(part, number, persisted) for number, part in enumerate(parts)]
    return Table(name, tuple(like.columns), chunks.copy, partial(_frame_digest, chunks, like))


def _open_parquet(file: File) -> Any:
    from pyarrow.parquet import ParquetFile

    try:
        source = pa.BufferReader(file.read()) if file.is_packed else file.path
        return ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
    except pa.ArrowInvalid as error:
        raise DataError(
            f"'{file.name}' is cut off or is not a Parquet file. Write or copy it again."
        ) from error


def _parquet_table(file: File) -> Table:
    with reading(file.name), _open_parquet(file) as parquet:
        stored = [name for name in parquet.schema_arrow.names if not name.startswith("__")]
        meta = parquet.metadata
        sizes = [meta.row_group(group).num_rows for group in range(meta.num_row_groups)]
    spellings = {name: stored[at] for name, at in named_positions(stored, file.name).items()}
    chunks, first_group, first_row, rows = [], 0, 0, 0
    for group, size in enumerate(sizes, 1):
        rows += size
        if rows >= CHUNK_ROWS or group == len(sizes):
            groups, step = range(first_group, group), 2 * CHUNK_ROWS
            spans = [range(start, min(start + step, rows)) for start in range(0, rows, step)]
            chunks += [_ParquetChunk(file, spellings, groups, first_row, span) for span in spans]
            first_group, first_row, rows = group, first_row + rows, 0
    chunks = chunks or [_ParquetChunk(file, spellings, range(0), 0, range(0))]
    return Table(file.name, tuple(spellings), chunks.copy, partial(digest, [file]))


def _sheet_table(file: File) -> Table:
    """The workbook's visible sheet with the most cells."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        cells = sheet.to_python(skip_empty_area=False) if sheet.height else []
    except (calamine.CalamineError, ValueError) as error:
        raise DataError(
            f"Cannot read the workbook '{file.name}': {error}. Save it again."
        ) from error
    rows = [[_cell_text(cell) for cell in row] for row in cells]
    top = header_row(rows[:100], file.name)
    positions = named_positions(rows[top], file.name)
    body = {
        number: row for number, row in enumerate(rows[top + 1 :], top + 2) if "".join(row).strip()
    }
    frame = pd.DataFrame(
        {name: [row[at] for row in body.values()] for name, at in positions.items()},
        index=list(body),
        dtype=object,
    )
    name = file.name if len(sheets) == 1 else f"{file.name}, sheet {sheet.name}"
    chunks = [_FrameChunk(frame, f"'{name}'", untyped=True)]
    return Table(name, tuple(positions), chunks.copy, partial(digest, [file]))


def _cell_text(cell: object) -> str:
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63
    return f"{cell:.0f}" if is_whole else str(cell)
