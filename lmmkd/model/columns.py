"""A table's columns as models see them: labels or numbers, and which rows are alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
from pandas.api import types

from lmmkd.arrays import Array


@dataclass(frozen=True, eq=False)
class Labels:
    codes: Array  # (rows,) into `levels`; -1 is missing
    levels: Array
    ordered: bool = False  # whether someone has declared that the levels rise

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array) -> Labels:
        return Labels(self.codes[rows], self.levels, self.ordered)


type Column = Labels | Array


def column_of(values: pd.Series) -> tuple[Column, Array | None]:
    """The column, and which of its rows are missing, if any are."""
    if types.is_bool_dtype(values.dtype) or not types.is_numeric_dtype(values.dtype):
        array = values.array if values.dtype == "category" else pd.Categorical(values)
        missing = array.codes < 0
        column: Column = Labels(array.codes, _plain(array.categories), bool(array.ordered))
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
        return Labels(codes, column.levels[present], column.ordered)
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


def distinct_rows(columns: Mapping[str, Column], rows: int) -> tuple[dict[str, Column], Array]:
    """The columns with each row once, if that saves much, and every row's place among those."""
    if alike := alike_rows(list(columns.values()), rows):
        return {name: column[alike[1]] for name, column in columns.items()}, alike[0]
    return dict(columns), np.arange(rows)


def concatenated(parts: Sequence[Column]) -> Column:
    """One column from its chunks, whose levels may differ."""
    labelled = [part for part in parts if isinstance(part, Labels)]
    if not labelled:
        return np.concatenate(parts)
    levels, ordered = labelled[0].levels, labelled[0].ordered
    if all(np.array_equal(part.levels, levels) for part in labelled):
        return Labels(np.concatenate([part.codes for part in labelled]), levels, ordered)
    union = pd.Index(np.concatenate([part.levels for part in labelled])).unique()
    union = union if ordered else union.sort_values()
    codes = [union.get_indexer(part.levels).astype(np.int32)[part.codes] for part in labelled]
    return Labels(np.concatenate(codes), _plain(union), ordered)


def with_blank_level(column: Column, missing: Array | None) -> Labels:
    """The column as labels, where the missing rows have a last level of their own: NaN."""
    if missing is None:
        return column if isinstance(column, Labels) else as_labels(column)
    known = as_labels(column[~missing])
    codes = np.full(len(missing), len(known.levels), np.int32)
    codes[~missing] = known.codes
    return Labels(codes, np.array([*known.levels.tolist(), np.nan], object))


def _plain(levels: pd.Index) -> Array:
    """Whole numbers stay in an array of their own kind, which is far quicker to compare."""
    return np.asarray(levels, dtype=None if levels.dtype.kind == "i" else object)


def _codes(column: Column, *, ordered: bool) -> tuple[Array, int]:
    """Codes that tell the values apart, and a bound on them. Close integers need no hashing."""
    if isinstance(column, Labels):
        return column.codes, len(column.levels)
    if column.dtype.kind == "i" and len(column):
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
