"""A table as a list of chunks, whatever holds it, with one type for each column."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from lmmkd.data.readers.kinds import Kind, RawColumn, convert, judge, may_be_regions
from lmmkd.memory import check_memory

START_ROWS = 1000
SAMPLE_ROWS = 3_000_000
_NARROW = 30  # columns
_PLAIN = ("float64", "int32", "int64")


class Chunk(Protocol):
    """A bounded run of rows. Chunks of files pickle as a path and an offset."""

    @property
    def size(self) -> int:
        """About how many rows it has."""

    def read(self, kinds: Mapping[str, Kind | None], start: bool = False) -> dict[str, RawColumn]:
        """The named columns, or just their `start`. A kind may save time; it does not bind."""


@dataclass(eq=False)
class Table:
    name: str
    columns: tuple[str, ...]
    split: Callable[[], Sequence[Chunk]]  # Called when rows are first needed.
    checksum: Callable[[], str]
    declared: Mapping[str, Kind] = field(default_factory=dict)  # Kinds that the format fixes.
    texts: Mapping[str, str] = field(default_factory=dict)  # What else a column is called.
    codes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # Behind its labels.
    is_saved: bool = True  # Whether it is a file, which may have been saved twice over.

    def __post_init__(self) -> None:
        self._raw: dict[str, RawColumn] = {}
        # By a column's name, and whether it is read as an id.
        self._kinds: dict[tuple[str, bool], Kind] = {}
        self._loaded: dict[tuple[str, bool], pd.Series] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """As its recipe, without what has been read."""
        return partial(
            type(self), **{each.name: getattr(self, each.name) for each in fields(self)}
        ), ()

    @cached_property
    def chunks(self) -> Sequence[Chunk]:
        return self.split()

    def start(self, columns: Sequence[str]) -> dict[str, RawColumn]:
        """The first rows, which are quick to read even in a wide table."""
        return self.chunks[0].read(dict.fromkeys(columns), start=True) if columns else {}

    def sample(self) -> Table:
        """The whole of a table of up to `SAMPLE_ROWS`, and else evenly spaced chunks of it."""
        if len(self.chunks) <= 3:
            return self
        typical = sum(chunk.size for chunk in self._spaced(3)) / 3
        count = max(3, int(SAMPLE_ROWS / max(typical, 1)))
        return self if count >= len(self.chunks) else replace(self, split=self._spaced(count).copy)

    def stream(self, name: str, ids: Collection[str] = ()) -> Iterator[pd.Series]:
        """A column, a chunk at a time."""
        if self.is_at_hand([name], ids):
            return iter(self.load([name], ids).values())
        kinds = self.kinds([name], ids)
        return (convert(chunk.read(kinds)[name], kinds[name]) for chunk in self.chunks)

    def is_at_hand(self, columns: Sequence[str], ids: Collection[str]) -> bool:
        """Whether loading these columns whole would cost no more memory than one chunk."""
        return len(self.chunks) == 1 or all((name, name in ids) in self._loaded for name in columns)

    def load(self, columns: Sequence[str], ids: Collection[str] = ()) -> dict[str, pd.Series]:
        """Whole columns, each read once. Those in `ids` are labels even if mostly numbers."""
        if absent := [name for name in columns if (name, name in ids) not in self._loaded]:
            kinds = self.kinds(absent, ids)
            if len(self.chunks) == 1:
                found = {n: convert(raw, kinds[n]) for n, raw in self._only_chunk(absent).items()}
            else:
                found = _read_whole(self.chunks, kinds)
            self._loaded |= {(name, name in ids): values for name, values in found.items()}
        return {name: self._loaded[name, name in ids] for name in columns}

    def kinds(self, columns: Sequence[str], ids: Collection[str] = ()) -> dict[str, Kind]:
        unknown = [
            n for n in columns if n not in self.declared and (n, n in ids) not in self._kinds
        ]
        self._kinds |= {(name, name in ids): kind for name, kind in self._survey(unknown, ids)}
        return {name: self.declared.get(name) or self._kinds[name, name in ids] for name in columns}

    def locate(self, row: int) -> str:
        for chunk in self.chunks:
            (raw,) = chunk.read({self.columns[0]: None}).values()
            if row < len(raw.values):
                break
            row -= len(raw.values)
        return raw.locate(row)

    def _spaced(self, count: int) -> list[Chunk]:
        return [self.chunks[at] for at in np.linspace(0, len(self.chunks) - 1, count, dtype=int)]

    def _has_regions(self, name: str) -> bool:
        judged = (judge(chunk.read({name: None})[name]) for chunk in self.chunks)
        return any(kind and kind.na_is_a_level for kind in judged)

    def _only_chunk(self, columns: Sequence[str]) -> dict[str, RawColumn]:
        """A narrow table is parsed once for all its columns, and a wide one as they are needed."""
        if absent := [name for name in columns if name not in self._raw]:
            wanted = self.columns if len(self.columns) <= _NARROW else absent
            self._raw |= self.chunks[0].read({name: self.declared.get(name) for name in wanted})
        return {name: self._raw[name] for name in columns}

    def _survey(self, columns: list[str], ids: Collection[str]) -> Iterator[tuple[str, Kind]]:
        """Settle kinds before any chunk is used, so that all chunks agree.

        The first chunk with a value settles a column, except for whole-number ids: those must
        keep every digit, and any later chunk may show that they have blanks or are text.
        """
        if columns and len(self.chunks) == 1:
            for name, raw in self._only_chunk(columns).items():
                own = judge(raw, is_id=name in ids) or Kind("float64")
                is_compact = own.dtype == "int64" and raw.values.dtype == np.int32
                yield name, replace(own, dtype="int32") if is_compact else own
            return
        pending: dict[str, Kind | None] = dict.fromkeys(columns)
        with_blanks = set()
        for chunk in self.chunks:
            if not pending:
                return
            for name, raw in chunk.read(pending).items():
                kind = judge(raw, is_id=name in ids)
                if len(raw.values) and (kind is None or kind.dtype == "Int64"):
                    with_blanks.add(name)
                if kind is None:
                    continue
                is_whole = kind.dtype in ("int64", "Int64")
                if is_whole and (kind.is_id or pending[name]):
                    pending[name] = Kind("int64", is_id=True)
                    continue
                if is_whole or (pending[name] and not kind.is_id and kind.dtype == "category"):
                    kind = Kind("float64", raw.decimal or ".")
                if kind.dtype == "category" and not kind.na_is_a_level and may_be_regions(raw):
                    kind = replace(kind, na_is_a_level=self._has_regions(name))
                del pending[name]
                yield name, kind
        for name, kind in pending.items():
            if kind and name in with_blanks:
                kind = replace(kind, dtype="Int64")
            yield name, kind or Kind("float64")


def _read_whole(chunks: Sequence[Chunk], kinds: Mapping[str, Kind]) -> dict[str, pd.Series]:
    """Plain numbers go straight into one array each, so that no column is ever held twice."""
    arrays = {name: np.empty(0, kind.dtype) for name, kind in kinds.items() if kind.dtype in _PLAIN}
    pieces: dict[str, list[pd.Series]] = {name: [] for name in kinds if name not in arrays}
    stop = held = 0
    for done, chunk in enumerate(chunks, 1):
        found = {name: convert(raw, kinds[name]) for name, raw in chunk.read(kinds).items()}
        start, stop = stop, stop + len(next(iter(found.values())))
        held += sum(values.nbytes for values in found.values())
        check_memory(
            held,
            f"Holding the rows ({done:,} of {len(chunks):,} parts so far)",
            "Use a smaller file.",
        )
        for name in pieces:
            pieces[name].append(found[name])
        for name, array in arrays.items():
            if stop > len(array):  # Room that is never written to takes no memory.
                arrays[name] = np.empty(stop * min(2 * len(chunks) // done, 64), array.dtype)
                arrays[name][:start] = array[:start]
            arrays[name][start:stop] = found[name]
    whole = {name: pd.Series(array[:stop], name=name, copy=False) for name, array in arrays.items()}
    return whole | {name: _concat(parts) for name, parts in pieces.items()}


def _concat(pieces: list[pd.Series]) -> pd.Series:
    """One column from its chunks, whose levels may differ."""
    if any(piece.dtype != "category" for piece in pieces) or len({p.dtype for p in pieces}) == 1:
        return pd.concat(pieces, ignore_index=True)
    filled = next(piece.cat for piece in pieces if len(piece.cat.categories))
    each = [p if len(p.cat.categories) else p.cat.set_categories(filled.categories) for p in pieces]
    union = union_categoricals(each, sort_categories=not filled.ordered, ignore_order=True)
    return pd.Series(union.as_ordered() if filled.ordered else union, name=pieces[0].name)
