"""Tests of one column's values. They pickle, so a chunk is narrowed where it is read."""

import operator
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lmmkd.data.names import fold
from lmmkd.data.readers.kinds import label
from lmmkd.data.selection.titles import split_genres

COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


@dataclass(frozen=True)
class Among:
    """Keeps the rows whose `column` is one of `values`, or lists all the genres that one does."""

    column: str
    values: tuple[str, ...]
    exact: bool = False  # Whether the values are spelt as the data spell them.
    in_list: bool = False
    negated: bool = False
    keeps_blanks: bool = False  # Otherwise a blank passes neither way.

    def holds(self, cells: pd.Series) -> np.ndarray:
        found = self._matches(cells)
        if not self.negated:
            return found
        return ~found if self.keeps_blanks else ~found & cells.notna().to_numpy()

    def _matches(self, cells: pd.Series) -> np.ndarray:
        if cells.dtype == "category":
            return np.append(self._among(cells.cat.categories), False)[cells.array.codes]
        if cells.dtype.kind == "M":  # A date alone stands for its whole day.
            times = without_zone(cells)
            found = times.astype(str).isin(self.values) | cells.astype(str).isin(self.values)
            for text in self.values:
                if (moment := moment_of(text)) is not None:
                    found |= (times.dt.normalize() if is_day(text) else times) == moment
            return found.to_numpy()
        if cells.dtype.kind not in "iuf":
            return self._matches(cells.astype(str).astype("category"))
        kept = np.zeros(len(cells), bool)
        for number in filter(lambda number: number is not None, map(number_of, self.values)):
            kept |= (cells == number).to_numpy(bool, na_value=False)
            if isinstance(number, float) and abs(number) < 1e6:  # It may have been a float32.
                kept |= (cells == float(np.float32(number))).to_numpy(bool, na_value=False)
        return kept

    def _among(self, levels: pd.Index) -> np.ndarray:
        if self.in_list:
            choices = [set(value.split("|")) for value in self.values]
            listed = (set(split_genres(level)) for level in levels)
            return np.array([any(choice <= own for choice in choices) for own in listed], bool)
        spell = label if self.exact else lambda value: fold(label(value))
        wanted = {spell(value) for value in self.values}
        return np.array([spell(level) in wanted for level in levels.tolist()], bool)


@dataclass(frozen=True)
class Compared:
    """Keeps the rows whose number or moment lies on one side of `bound`."""

    column: str
    sign: str
    bound: float | pd.Timestamp

    def holds(self, cells: pd.Series) -> np.ndarray:
        cells = without_zone(cells) if cells.dtype.kind == "M" else cells
        return COMPARISONS[self.sign](cells, self.bound).to_numpy(bool, na_value=False)


type Condition = Among | Compared


def number_of(text: str) -> int | float | None:
    try:
        return int(label(text)) if re.fullmatch(r"-?\d+", label(text)) else float(text)
    except ValueError:
        return None


def moment_of(text: str) -> pd.Timestamp | None:
    """A date or time that is written year first, as 2024-01-31 is."""
    if not re.match(r"\d{4}-\d\d?-\d\d?", text):
        return None
    moment = pd.to_datetime(text, errors="coerce", format="ISO8601")
    return None if pd.isna(moment) else moment.tz_localize(None)


def is_day(text: str) -> bool:
    return ":" not in text


def without_zone(times: pd.Series) -> pd.Series:
    """As the clock showed them."""
    return times.dt.tz_localize(None)
