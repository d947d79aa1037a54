"""Tables from pandas, Polars and Dask frames."""

import hashlib
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from lmmkd.data.cells import Cells, Kind
from lmmkd.data.names import named_positions
from lmmkd.data.table import START_ROWS, Chunk, Table
from lmmkd.errors import DataError


def frame_table(frame: pd.DataFrame, name: str = "the data frame") -> Table:
    frame = _with_plain_header(frame, name)
    chunks = [FrameChunk(frame, name)]
    return Table(name, tuple(frame.columns), chunks.copy, partial(_frame_digest, chunks, frame))


def polars_table(frame: Any) -> Table:
    frame = frame.lazy().collect()
    # Unlike an Enum's, the levels of a Polars Categorical are in no chosen order.
    loose = [name for name, dtype in frame.schema.items() if type(dtype).__name__ == "Categorical"]
    return frame_table(from_arrow(frame.cast(dict.fromkeys(loose, str)).to_arrow()))


def dask_table(frame: Any) -> Table:
    name = "the Dask frame"
    like = _with_plain_header(frame._meta, name)
    # Culled, each partition's graph holds that partition's tasks alone.
    import dask

    cluster = sys.modules.get("distributed")
    persisted = bool(cluster and cluster.futures_of(frame))
    parts = [part if persisted else dask.optimize(part)[0] for part in frame.to_delayed()]
    chunks = [_DaskChunk(part, number, persisted) for number, part in enumerate(parts)]
    return Table(name, tuple(like.columns), chunks.copy, partial(_frame_digest, chunks, like))


@dataclass(frozen=True)
class FrameChunk:
    frame: pd.DataFrame
    name: str
    untyped: bool = False

    @property
    def size(self) -> int:
        return len(self.frame)

    def start_alone(self) -> Self:
        return replace(self, frame=self.frame.head(START_ROWS))

    def read(self, kinds: Mapping[str, Kind | None]) -> dict[str, Cells]:
        whole = len(kinds) == self.frame.shape[1]  # Choosing columns takes as long as a small fit.
        return frame_cells(
            self.frame if whole else self.frame[list(kinds)], self.locate, self.untyped
        )

    def locate(self, row: int) -> str:
        return f"row {self.frame.index[row]} of {self.name}"


@dataclass(frozen=True)
class _DaskChunk:
    partition: Any  # A dask.delayed.Delayed.
    number: int
    is_persisted: bool  # In a cluster's memory.

    @property
    def size(self) -> int:
        return len(self._computed())

    def start_alone(self) -> Self:
        return self

    def read(self, kinds: Mapping[str, Kind | None]) -> dict[str, Cells]:
        name = f"partition {self.number} of the Dask frame"
        frame = _with_plain_header(self._computed(), name)
        return FrameChunk(frame, name).read(kinds)

    def _computed(self) -> pd.DataFrame:
        if not self.is_persisted:  # This may be a worker, which must not wait for other workers.
            return self.partition.compute(scheduler="synchronous")
        return self.partition.compute()


def frame_cells(
    frame: pd.DataFrame, locate: Callable[[int], str], untyped: bool = False
) -> dict[str, Cells]:
    return {
        name: Cells(values, locate, untyped, None if untyped else ".")
        for name, values in frame.reset_index(drop=True).items()
    }


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Integers with blanks stay integers, where pandas would round them to floats."""
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(
                pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered)
            )
        mapper = exact if column.null_count else None
        columns[name] = column.to_pandas(types_mapper=mapper, date_as_object=False)
    return pd.DataFrame(columns, copy=False)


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


def _frame_digest(chunks: Sequence[Chunk], like: pd.DataFrame) -> str:
    total = hashlib.sha256("\0".join(like.columns).encode())
    for chunk in chunks:
        for cells in chunk.read(dict.fromkeys(like.columns)).values():
            values = cells.values.astype(str) if cells.values.dtype == object else cells.values
            total.update(pd.util.hash_pandas_object(values, index=False).to_numpy().tobytes())
    return total.hexdigest()
