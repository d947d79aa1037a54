"""Tables from Parquet files, in chunks of whole row groups where those are small."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import pyarrow as pa

from lmmkd.data.cells import Cells, Kind
from lmmkd.data.files import File, digest, reading
from lmmkd.data.frames import frame_cells, from_arrow
from lmmkd.data.names import named_positions
from lmmkd.data.table import START_ROWS, Table
from lmmkd.errors import DataError

CHUNK_ROWS = 1 << 20


def parquet_table(file: File) -> Table:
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


@dataclass(frozen=True)
class _ParquetChunk:
    file: File
    spellings: Mapping[str, str]
    groups: range
    first_row: int  # Of these row groups, in the file.
    rows: range  # Within these row groups.

    @property
    def size(self) -> int:
        return len(self.rows)

    def start_alone(self) -> Self:
        return replace(self, rows=self.rows[:START_ROWS])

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
        return frame_cells(from_arrow(table.rename_columns(list(kinds))), self.locate)

    def locate(self, row: int) -> str:
        return f"row {self.first_row + self.rows.start + row + 1:,} of '{self.file.name}'"


def _open_parquet(file: File) -> Any:
    from pyarrow.parquet import ParquetFile

    try:
        source = pa.BufferReader(file.read()) if file.is_packed else file.path
        return ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
    except pa.ArrowInvalid as error:
        raise DataError(
            f"'{file.name}' is cut off or is not a Parquet file. Write or copy it again."
        ) from error
