"""One column as the search for roles sees it."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lmmkd.data.levels.bands import ordered_levels
from lmmkd.data.levels.wordings import is_opinion_scale
from lmmkd.data.readers.kinds import FEW_LEVELS, label
from lmmkd.data.roles.codes import is_constant_within, level_count, repeats, sizes_of
from lmmkd.data.roles.hints import Hint, hint_of

_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_TIME_OR_AMOUNT = re.compile(r"(\d+[-/.]\d+[-/.]\d+.)?\d+:\d\d|[$€£¥]\s?\d|[\d.,]+\s?%$")
_EMAIL = re.compile(r"\S+@\S+\.\w+")
_EPOCH_SECONDS = (6e8, 2.5e9)  # From 1989 to 2049.


@dataclass(frozen=True, eq=False)
class Summary:
    name: str
    values: pd.Series
    has_stray_words: bool = False  # If so, `values` holds its numbers as labels.

    @cached_property
    def _factorized(self) -> tuple[np.ndarray, pd.Index]:
        return pd.factorize(self.values)

    @property
    def codes(self) -> np.ndarray:
        return self._factorized[0]

    @cached_property
    def count(self) -> int:
        return level_count(self.codes)

    @cached_property
    def sizes(self) -> np.ndarray:
        return sizes_of(self.codes)

    @cached_property
    def hint(self) -> Hint:
        return hint_of(self.name)

    @cached_property
    def examples(self) -> list[str]:
        """All the levels, if they are few."""
        return [label(level) for level in self._factorized[1][: 2 * FEW_LEVELS]]

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each level's number (levels,), or NaN."""
        levels = pd.Series(np.asarray(self._factorized[1]))
        numbers = pd.to_numeric(levels, errors="coerce").to_numpy(float, na_value=np.nan)
        return np.where(np.isinf(numbers), np.nan, numbers)

    @cached_property
    def is_numbers(self) -> bool:
        if isinstance(self.values.dtype, pd.CategoricalDtype):
            return self.has_stray_words
        return self.values.dtype.kind in "iuf"

    @cached_property
    def is_date(self) -> bool:
        is_text_date = bool(self.examples and _DATE.match(self.examples[0]))
        return self.values.dtype.kind == "M" or is_text_date

    @property
    def is_named_as_id(self) -> bool:
        return self.hint in ("user", "item", "group", "id")

    @property
    def holds_people(self) -> bool:
        return self.hint == "user" or any(map(_EMAIL.search, self.examples))

    @cached_property
    def is_answer(self) -> bool:
        return self.count <= FEW_LEVELS and is_opinion_scale(self.examples)

    @cached_property
    def has_order(self) -> bool:
        return not self.is_numbers and bool(ordered_levels(self.examples))

    @cached_property
    def measures(self) -> str:
        """What it holds, if that is never a grouping: "measurements", "times" or "comments"."""
        if self.is_numbers and (self.numbers % 1 > 0).any():
            return "measurements"
        if self.is_named_as_id or not self.count:
            return ""
        if self.is_numbers:
            moments = self.numbers[:, None] / [1, 1000]
            in_range = (moments > _EPOCH_SECONDS[0]) & (moments < _EPOCH_SECONDS[1])
            return "times" if self.hint and in_range.all(axis=0).any() else ""
        if self.values.dtype.kind == "m" or any(map(_TIME_OR_AMOUNT.match, self.examples[:5])):
            return "" if self.count <= FEW_LEVELS and self.has_order else "times or amounts"
        is_prose = np.mean([text.count(" ") for text in self.examples]) >= 3
        is_free = is_prose and 2 * np.count_nonzero(self.sizes == 1) > self.count
        return "comments" if is_free or self.hint == "comment" else ""

    @cached_property
    def repeats(self) -> bool:
        return repeats(self.sizes)

    @property
    def is_mostly_blank(self) -> bool:
        return 2 * self.sizes.sum() < len(self.codes)

    def describes(self, unit: Summary | None) -> bool:
        """Whether each of the unit's levels, which repeat, has one value of this column."""
        if unit is None or unit is self or not unit.repeats or unit.count < self.count:
            return False
        return is_constant_within(unit.codes, self.codes)
