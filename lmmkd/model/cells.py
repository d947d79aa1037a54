"""Rows with the same predictors, summed into cells.

A million ratings make 294 cells of the paper's model. Cells add over chunks of rows, which is all
that streaming and a cluster need, and every later step reads only them.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.cluster import Mapper
from lmmkd.data import Source
from lmmkd.errors import DataError
from lmmkd.memory import check_memory
from lmmkd.model.columns import (
    Column,
    Labels,
    alike_rows,
    column_of,
    concatenated,
    with_blank_level,
)
from lmmkd.progress import Progress, silent

MERGING_COPIES = 2  # of the cells that are merged: their parts, and the whole


@dataclass(frozen=True)
class Needs:
    """The columns that a model reads. A row that lacks any of them is left out."""

    keys: tuple[str, ...]  # rows that agree in these share a cell
    response: str | None  # summed; None if it is among the keys
    weights: str | None = None
    also_present: tuple[str, ...] = ()  # for a model that must stand on another's rows
    may_be_blank: tuple[str, ...] = ()  # keys in which a blank is one more level
    standardized: tuple[str, ...] = ()  # keys whose values count even in rows that are left out

    @property
    def columns(self) -> list[str]:
        names = (self.response, *self.keys, self.weights, *self.also_present)
        return list(dict.fromkeys(name for name in names if name is not None))


@dataclass(frozen=True, eq=False)
class Cells:
    columns: dict[str, Column]
    mean: Array  # (cells,) of the response, weighted
    scatter: Array  # (cells,) weighted sum of squares about that mean
    weight: Array  # (cells,) summed
    count: Array  # (cells,) rows
    is_weighted: bool = False  # if not, `weight` is `count`
    log_weight: float = 0.0  # summed over all rows
    left_out: int = 0  # rows
    reasons: Counter[str] = field(default_factory=Counter)  # rows left out, for each reason
    # The standardized columns in those rows: (left_out,) each, and NaN where they are blank.
    left_out_values: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def nbytes(self) -> int:
        """At most."""
        return 8 * len(self) * (len(self.columns) + 3)

    def taking(self, cells: Array) -> Cells:
        """Some of the cells. `log_weight` is not cut to match, so likelihoods keep an offset."""
        columns = {name: column[cells] for name, column in self.columns.items()}
        count = self.count[cells]
        weight = self.weight[cells] if self.is_weighted else count
        return Cells(
            columns, self.mean[cells], self.scatter[cells], weight, count, self.is_weighted
        )

    def pooled(self, keys: Iterable[str], *, always: bool = False) -> Cells:
        """With only these columns, and the cells that agree in them made one: `always`, or if
        that saves much."""
        columns = {name: self.columns[name] for name in keys}
        alike = alike_rows(list(columns.values()), len(self), always=always) if len(self) else None
        if alike is None:
            return replace(self, columns=columns)
        cell, example = alike
        plain = not self.is_weighted and not self.count.strides[0]  # rows of weight one

        def total(values: Array) -> Array:
            return np.bincount(cell, values if plain else values * self.weight)

        count = np.bincount(cell, None if plain else self.count).astype(float)
        weight = np.bincount(cell, self.weight) if self.is_weighted else count
        deviation = self.mean - self.mean[0]  # an offset such as 1e9 would swamp the sums
        shift = total(deviation) / weight
        deviation -= shift[cell]
        scatter = total(np.square(deviation, out=deviation))
        if not plain:
            scatter += np.bincount(cell, self.scatter)
        columns = {name: column[example] for name, column in columns.items()}
        mean = shift + self.mean[0]
        return replace(
            self, columns=columns, mean=mean, scatter=scatter, weight=weight, count=count
        )


def tally(source: Source, needs: Needs, mapper: Mapper = map, progress: Progress = silent) -> Cells:
    """Read the source a chunk at a time. Memory follows the cells, not the rows."""
    partitions = source.partitions(needs.columns)
    parts: list[Cells] = []
    merge_at = 0
    for done, part in enumerate(mapper(partial(_tally_partition, needs), partitions), start=1):
        parts.append(part)
        check_memory(
            MERGING_COPIES * sum(each.nbytes for each in parts),
            f"Summing the rows ({done:,} of {len(partitions):,} parts so far)",
            "Select fewer rows, or use fewer terms.",
        )
        if len(partitions) > 1:
            progress("Reading", done, len(partitions))
        if sum(map(len, parts)) >= merge_at:
            parts = [_merged(parts)]
            merge_at = 4 * len(parts[0])  # so that all merging costs about as much as the last
    cells = _merged(parts)
    if not len(cells):
        if not cells.left_out:
            raise source.no_rows()
        raise DataError(f"No row is left to fit. {left_out_note(cells)}")
    if len(partitions) > 1 and np.gcd.reduce(cells.count.astype(int)) > 1:
        source.refuse_copies()
    return cells


def complete_rows(frame: pd.DataFrame, needs: Needs) -> tuple[Cells, Array | None]:
    """A cell for each usable row, and those rows' positions unless they are all of them."""
    columns, unusable = {}, {}
    for name in needs.columns:
        columns[name], missing = column_of(frame[name])
        if name in needs.may_be_blank:
            columns[name] = with_blank_level(columns[name], missing)
        elif missing is not None:
            unusable[f"lack {name}"] = missing
    count = weight = np.broadcast_to(1.0, len(frame))
    if needs.weights is not None:
        weight = numbers(columns[needs.weights], f"The weights column '{needs.weights}'")
        if (weight < 0).any() or np.isinf(weight).any():
            raise DataError(f"Weights must be finite and not negative; '{needs.weights}' is not.")
        if (zero := (weight == 0) & ~unusable.get(f"lack {needs.weights}", np.False_)).any():
            unusable["have weight 0"] = zero
    response = np.broadcast_to(0.0, len(frame))
    if needs.response is not None:
        response = numbers(columns[needs.response], f"The response '{needs.response}'")

    kept, keys = None, {name: columns[name] for name in needs.keys}
    left_out_values = {}
    if unusable:
        is_left_out = np.logical_or.reduce(list(unusable.values()))
        for name in needs.standardized:
            values = numbers(columns[name], f"The formula takes '{name}' as a number, so it")
            left_out_values[name] = np.where(frame[name].isna(), np.nan, values)[is_left_out]
        kept = np.flatnonzero(~is_left_out)
        keys = {name: column[kept] for name, column in keys.items()}
        response, count = response[kept], count[: len(kept)]
        weight = count if needs.weights is None else weight[kept]
    if np.isinf(response).any():
        raise DataError(
            f"The response '{needs.response}' has an infinite value. Mend or remove it."
        )
    cells = Cells(
        keys,
        response,
        np.broadcast_to(0.0, len(count)),
        weight,
        count,
        is_weighted=needs.weights is not None,
        log_weight=0.0 if needs.weights is None else float(np.log(weight).sum()),
        left_out=len(frame) - len(count),
        reasons=Counter({reason: int(rows.sum()) for reason, rows in unusable.items()}),
        left_out_values=left_out_values,
    )
    return cells, kept


def numbers(column: Column, what: str) -> Array:
    if not isinstance(column, Labels):
        return column.astype(float, copy=False)
    values: list[Any] | None
    if all(str(level).lower() in ("true", "false") for level in column.levels):
        values = [str(level).lower() == "true" for level in column.levels]
    elif (values := _in_days(list(column.levels))) is None:
        example = column.levels[0]
        raise DataError(f"{what} must hold numbers, but it holds labels such as '{example}'.")
    return np.array([*values, np.nan])[column.codes]


def left_out_note(cells: Cells) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in cells.reasons.items())
    total = cells.left_out + int(cells.count.sum())
    return f"{cells.left_out:,} of {total:,} rows are left out: {reasons}."


def _in_days(levels: list[Any]) -> list[float] | None:
    """Durations, or dates since 1970 as in R. Dates may be text such as 2024-01-31."""
    if isinstance(levels[0], timedelta):
        return list(pd.to_timedelta(levels) / pd.Timedelta(days=1))
    if not re.match(r"\d{4}-\d\d-\d\d", str(levels[0])):
        return None
    dates = pd.to_datetime(levels, format="ISO8601", utc=True, errors="coerce")
    days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return None if dates.hasnans else list(days)


def _tally_partition(needs: Needs, read: Callable[[], pd.DataFrame]) -> Cells:
    return complete_rows(read(), needs)[0].pooled(needs.keys)


def _merged(parts: list[Cells]) -> Cells:
    if len(parts) == 1:
        return parts[0]
    count = _stacked([part.count for part in parts])
    left_out = [part.left_out_values for part in parts if part.left_out]
    filled = [part for part in parts if len(part)] or parts
    cells = Cells(
        {name: concatenated([part.columns[name] for part in filled]) for name in parts[0].columns},
        np.concatenate([part.mean for part in parts]),
        _stacked([part.scatter for part in parts]),
        np.concatenate([part.weight for part in parts]) if parts[0].is_weighted else count,
        count,
        parts[0].is_weighted,
        sum(part.log_weight for part in parts),
        sum(part.left_out for part in parts),
        sum((part.reasons for part in parts), Counter()),
        {
            name: np.concatenate([each[name] for each in left_out])
            for name in next(iter(left_out), ())
        },
    )
    return cells.pooled(cells.columns)


def _stacked(parts: list[Array]) -> Array:
    """`concatenate`, except that a broadcast constant stays one, and takes no memory."""
    if all(len(part) and not part.strides[0] for part in parts):
        return np.broadcast_to(parts[0][0], sum(map(len, parts)))
    return np.concatenate(parts)
