"""Tables from pandas, Polars and Dask frames."""

import hashlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from lmmkd.data.readers.header import named_positions
from lmmkd.data.readers.kinds import Kind, RawColumn
from lmmkd.data.readers.table import START_ROWS, Chunk, Table
from lmmkd.errors import ClusterError, DataError

_EXACT = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def frame_table(frame: pd.DataFrame, name: str = "the data frame") -> Table:
    frame = _with_plain_header(frame, name)
    return _table(name, frame, [FrameChunk(frame, name)])


def polars_table(frame: Any) -> Table:
    frame = frame.lazy().collect()
    # Unlike an Enum's, a Categorical's levels are in no chosen order. Arrow has no Int128.
    kinds = {name: type(dtype).__name__ for name, dtype in frame.schema.items()}
    table = frame.cast({n: str for n in kinds if kinds[n].endswith(("Categorical", "128"))})
    columns = {name: from_arrow(table[name].to_arrow()) for name in kinds}
    columns |= {n: columns[n].astype(object).map(int, "ignore") for n in kinds if "128" in kinds[n]}
    return frame_table(pd.DataFrame(columns, copy=False))


def dask_table(frame: Any) -> Table:
    import dask

    cluster = sys.modules.get("distributed")
    persisted = bool(cluster and cluster.futures_of(frame))
    # Culled, each partition's graph holds that partition's tasks alone.
    parts = [part if persisted else dask.optimize(part)[0] for part in frame.to_delayed()]
    # After a shuffle each partition needs every input, so computed apart they would all repeat it.
    if not persisted and len(parts) > 1 and _inputs(parts[-1]) <= _inputs(parts[0]):
        frame = frame.persist()
        persisted, parts = bool(cluster and cluster.futures_of(frame)), frame.to_delayed()
    chunks = [_DaskChunk(part, number, persisted) for number, part in enumerate(parts)]
    return _table("the Dask frame", _with_plain_header(frame._meta, "the Dask frame"), chunks)


def _inputs(partition: Any) -> set[Any]:
    """The tasks that a partition's graph starts from."""
    from dask.core import get_deps

    return {key for key, needs in get_deps(dict(partition.dask))[0].items() if not needs}


@dataclass(frozen=True)
class FrameChunk:
    frame: pd.DataFrame
    name: str
    untyped: bool = False

    @property
    def size(self) -> int:
        return len(self.frame)

    def read(self, kinds: Mapping[str, Kind | None], start: bool = False) -> dict[str, RawColumn]:
        frame = (self.frame.head(START_ROWS) if start else self.frame).reset_index(drop=True)
        decimal = None if self.untyped else "."
        return {n: RawColumn(_usable(frame[n]), self.locate, self.untyped, decimal) for n in kinds}

    def locate(self, row: int) -> str:
        return f"row {self.frame.index[row]} of {self.name}"


@dataclass(frozen=True)
class _DaskChunk:
    partition: Any  # A dask.delayed.Delayed.
    number: int
    is_persisted: bool  # In a cluster's memory.

    @property
    def size(self) -> int:
        return self._computed().size

    def read(self, kinds: Mapping[str, Kind | None], start: bool = False) -> dict[str, RawColumn]:
        return self._computed().read(kinds)

    def _computed(self) -> FrameChunk:
        # This may be a worker, which must not wait for other workers.
        frame = self.partition.compute(scheduler=_client() if self.is_persisted else "synchronous")
        name = f"partition {self.number} of the Dask frame"
        return FrameChunk(_with_plain_header(frame, name), name)


def _client() -> Any:
    from distributed import get_client

    try:
        return get_client()
    except ValueError as error:
        raise ClusterError(
            "The Dask frame is in a cluster's memory. Give that cluster's client as the scheduler."
        ) from error


def from_arrow(column: Any, name: str | None = None) -> pd.Series:
    """Integers with blanks stay integers, and types that pandas lacks become text."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = pa.string() if pa.types.is_string_view(kind.value_type) else kind.value_type
        column = column.cast(pa.dictionary(pa.int32(), values, kind.ordered))
    elif pa.types.is_string_view(kind) or kind == pa.time64("ns"):
        column = column.cast(pa.large_string())
    elif getattr(kind, "extension_name", "") == "arrow.uuid":
        column = pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    mapper = _EXACT.get if column.null_count else None
    return column.to_pandas(types_mapper=mapper, date_as_object=False).rename(name)


def _usable(values: pd.Series) -> pd.Series:
    is_arrow = isinstance(values.dtype, pd.ArrowDtype)
    return from_arrow(pa.array(values.array), values.name) if is_arrow else values


def _with_plain_header(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """With a named index as columns, and with text for names."""
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    if not (positions := named_positions(frame.columns, name)):
        raise DataError(f"There are no columns in {name}.")
    if list(positions) == frame.columns.tolist():
        return frame.copy(deep=False)
    columns = {str(frame.columns[at]): frame.iloc[:, at] for at in positions.values()}
    return pd.DataFrame(columns, copy=False)


def _table(name: str, like: pd.DataFrame, chunks: Sequence[Chunk]) -> Table:
    columns = tuple(like.columns)
    return Table(
        name, columns, list(chunks).copy, partial(_digest, chunks, columns), is_saved=False
    )


def _digest(chunks: Sequence[Chunk], columns: Sequence[str]) -> str:
    total = hashlib.sha256("\0".join(columns).encode())
    for chunk in chunks:
        for raw in chunk.read(dict.fromkeys(columns)).values():
            values = raw.values.astype(str) if raw.values.dtype == object else raw.values
            total.update(pd.util.hash_pandas_object(values, index=False).to_numpy().tobytes())
    return total.hexdigest()
