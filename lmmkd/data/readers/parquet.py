"""Tables from Parquet files, in chunks of whole row groups where those are small."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from lmmkd.data.readers.files import File, digest, reading
from lmmkd.data.readers.frames import from_arrow
from lmmkd.data.readers.header import named_positions
from lmmkd.data.readers.kinds import Kind, RawColumn
from lmmkd.data.readers.table import START_ROWS, Table
from lmmkd.errors import DataError

CHUNK_ROWS = 1 << 20


def parquet_table(file: File) -> Table:
    with _opened(file) as parquet:
        stored = [name for name in parquet.schema_arrow.names if not name.startswith("__")]
        sizes = [parquet.metadata.row_group(at).num_rows for at in range(parquet.num_row_groups)]
    spellings = {name: stored[at] for name, at in named_positions(stored, file.name).items()}
    starts = np.cumsum([0, *sizes])
    # Cut between row groups where there is such a place, and else within a large one.
    aims = np.arange(0, max(starts[-1], 1), CHUNK_ROWS)
    nearest = starts[np.searchsorted(starts, aims, "right") - 1]
    cuts = np.unique(nearest + (aims - nearest) // (2 * CHUNK_ROWS) * 2 * CHUNK_ROWS).tolist()
    spans = map(range, cuts, [*cuts[1:], starts[-1]], strict=True)
    chunks = [_ParquetChunk(file, spellings, starts, rows) for rows in spans]
    return Table(file.name, tuple(spellings), chunks.copy, partial(digest, [file]))


@dataclass(frozen=True)
class _ParquetChunk:
    file: File
    spellings: Mapping[str, str]
    starts: np.ndarray  # Of the file's row groups.
    rows: range

    @property
    def size(self) -> int:
        return len(self.rows)

    def read(self, kinds: Mapping[str, Kind | None], start: bool = False) -> dict[str, RawColumn]:
        stored = [self.spellings[name] for name in kinds]
        rows = self.rows[:START_ROWS] if start else self.rows
        groups = np.flatnonzero((self.starts[1:] > rows.start) & (self.starts[:-1] < rows.stop))
        batches, passed = [], self.starts[groups[0]] if len(groups) else 0
        with _opened(self.file) as parquet:
            schema = pa.schema([parquet.schema_arrow.field(name) for name in stored])
            for batch in parquet.iter_batches(row_groups=groups.tolist(), columns=stored):
                if passed + len(batch) > rows.start:
                    batches.append(batch.slice(max(rows.start - passed, 0)).select(stored))
                if (passed := passed + len(batch)) >= rows.stop:
                    break
        columns = zip(kinds, pa.Table.from_batches(batches, schema)[: len(rows)], strict=True)
        return {name: RawColumn(from_arrow(column, name), self.locate) for name, column in columns}

    def locate(self, row: int) -> str:
        return f"row {self.rows.start + row + 1:,} of '{self.file.name}'"


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    source = pa.BufferReader(file.read()) if file.is_packed else file.path
    try:
        with reading(file.name), ParquetFile(source, buffer_size=1 << 20, pre_buffer=False) as one:
            yield one
    except pa.ArrowInvalid as error:
        raise DataError(
            f"'{file.name}' is cut off or is not a Parquet file. Write or copy it again."
        ) from error
