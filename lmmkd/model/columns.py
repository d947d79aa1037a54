"""A table's columns as models see them: labels or numbers, and which rows are alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
from pandas.api import types

from lmmkd.engine.linalg import Array


@dataclass(frozen=True, eq=False)
class Labels:
    codes: Array  # (rows,) into `levels`; -1 is missing
    levels: Array

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array) -> "Labels":
        return Labels(self.codes[rows], self.levels)


Column = Labels | Array


def column_of(values: pd.Series) -> tuple[Column, Array | None]:
    """The column, and which of its rows are missing, if any are."""
    if types.is_bool_dtype(values.dtype) or not types.is_numeric_dtype(values.dtype):
        array = values.array if values.dtype == "category" else pd.Categorical(values)
        missing = array.codes < 0
        column: Column = Labels(array.codes, np.asarray(array.categories, dtype=object))
    elif isinstance(values.dtype, np.dtype):
        column = plain = values.to_numpy()
        missing = np.isnan(plain) if plain.dtype.kind == "f" else np.zeros(0, bool)
    else:  # nullable: whole numbers stay whole, since ids may not fit in a float
        column = values.to_numpy(values.dtype.numpy_dtype, na_value=0)
        missing = values.isna().to_numpy()
    return column, missing if missing.any() else None


def holds_times(column: Column) -> bool:
    return isinstance(column, Labels) and isinstance(column.levels[0], date | timedelta)


def as_labels(column: Column) -> Labels:
    """The column's distinct values as levels, in their order, with none unused."""
    if isinstance(column, Labels):
        codes, present = _compact(column.codes, len(column.levels))
        return Labels(codes, column.levels[present])
    codes, size = _codes(column, ordered=True)
    codes, present = _compact(codes, size)
    levels = np.empty(len(present), column.dtype)
    levels[codes] = column
    return Labels(codes, levels)


def alike_rows(
    columns: Sequence[Column], rows: int, *, always: bool = False
) -> tuple[Array, Array] | None:
    """Each row's set of identical rows (rows,), and one row from each set.

    None if most rows are one of a kind, unless `always`: there is then little to gain.
    """
    keys, size = np.zeros(rows, np.int64), 1
    for column in columns:
        codes, count = _codes(column, ordered=always)
        if count > 0.9 * rows and not always and len(keys) > 1 and _mostly_distinct(codes):
            return None
        if size * count >= 2**62:
            keys, size = _codes(keys, ordered=True)
        keys *= count
        keys += codes
        size *= count
    if size > 2 * rows + 4096:
        if not always and _mostly_distinct(keys):
            return None
        keys, size = _codes(keys, ordered=always)
    example = np.full(size, -1)
    example[keys] = np.arange(rows)
    present = example >= 0
    return keys if present.all() else (np.cumsum(present) - 1)[keys], example[present]


def concatenated(parts: Sequence[Column]) -> Column:
    """One column from its chunks, whose levels may differ."""
    labelled = [part for part in parts if isinstance(part, Labels)]
    if not labelled:
        return np.concatenate(parts)  # type: ignore[arg-type]
    levels = labelled[0].levels
    if all(np.array_equal(part.levels, levels) for part in labelled):
        return Labels(np.concatenate([part.codes for part in labelled]), levels)
    union = pd.Index(np.concatenate([part.levels for part in labelled])).unique().sort_values()
    codes = [union.get_indexer(part.levels).astype(np.int32)[part.codes] for part in labelled]
    return Labels(np.concatenate(codes), np.asarray(union, dtype=object))


def _codes(column: Column, *, ordered: bool) -> tuple[Array, int]:
    """Codes that tell the values apart, and a bound on them. Close integers need no hashing."""
    if isinstance(column, Labels):
        return column.codes, len(column.levels)
    if column.dtype.kind == "i":
        least, most = int(column.min()), int(column.max())
        if most - least < min(2 * len(column) + 4096, np.iinfo(column.dtype).max):
            return column - column.dtype.type(least), most - least + 1
    codes, distinct = pd.factorize(column, sort=ordered)
    return codes, len(distinct)


def _compact(codes: Array, size: int) -> tuple[Array, Array]:
    present = np.zeros(size, bool)
    present[codes] = True
    if not present.all():
        codes = (np.cumsum(present, dtype=np.int32) - 1)[codes]
    return codes, np.flatnonzero(present)


def _mostly_distinct(keys: Array) -> bool:
    in_order = np.sort(keys)
    return bool(np.count_nonzero(in_order[1:] != in_order[:-1]) > 0.75 * len(keys))
