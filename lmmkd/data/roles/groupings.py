"""Which columns group rows, and which hold measurements or other answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lmmkd.data.roles import codes, evidence
from lmmkd.data.roles.summary import Summary

if TYPE_CHECKING:
    from lmmkd.data.dataset import Dataset

FEWEST_GROUPS = 5  # With fewer levels, a variance is too poorly known to generalize over them.
_MOST_SPLITS = 4
_RESTATES = 0.75  # Labels that explain this share of the ratings only put them in other words.


@dataclass(frozen=True, eq=False)
class Groupings:
    """The table's columns, in a study of `factor`."""

    table: Dataset
    factor: str | None

    @cached_property
    def studied(self) -> Summary | None:
        return self.table.summary(self.factor) if self.factor else None

    @cached_property
    def ratings(self) -> np.ndarray | None:
        name = self.table.named.rating
        if not name or not (found := self.table.summary(name)).is_numbers:
            return None
        return np.append(found.numbers, np.nan)[found.codes]

    def candidates(self, *placed: Summary | None) -> list[Summary]:
        taken = {self.factor, self.table.named.rating, *(each.name for each in placed if each)}
        taken.add((self.table.given.user or "").partition(":")[0])  # The ids, in user:gender.
        return [each for name, each in self.table.summaries().items() if name not in taken]

    def is_grouping(self, column: Summary) -> bool:
        """Whether its levels are things or people, by which rows may be dependent."""
        if column.measures or column.is_mostly_blank or not column.repeats:
            return False
        if column.is_named_as_id:
            return True
        if column.hint or column.is_answer or column.has_order:
            return column.hint == "description" and "title" in column.name.lower()
        if not column.is_numbers:
            return self._is_planned(column) or not self.restates(column)
        return self._is_planned(column) or self.shows_in_ratings(column)

    def _is_planned(self, column: Summary) -> bool:
        """Whether its levels are balanced, crossed with another's, or have facts of their own."""
        if 2 * column.count > len(column.codes):
            return False
        others = [each for each in self.candidates(column) if each.repeats and not each.measures]
        others = sorted(others, key=lambda each: -each.count)[:6]
        has_facts = column.count >= FEWEST_GROUPS and any(
            each.describes(column) and 1 < each.count < column.count
            for each in (*others, *filter(None, [self.studied]))
        )
        return (
            has_facts
            or codes.is_balanced(column.sizes)
            or any(codes.is_crossed_by_design(column.codes, each.codes) for each in others)
        )

    def shows_in_ratings(self, column: Summary, *units: Summary | None) -> bool:
        """Whether its levels differ, beyond the factor, the units and any smooth trend."""
        if self.ratings is None or self.is_on_the_scale(column) or column.count < FEWEST_GROUPS:
            return False
        named = (self.table.named.user, self.table.named.item)
        units = units or tuple(self.table.summary(name) for name in named if name)
        within = next(filter(column.describes, units), None)
        known = [e for e in (self.studied, *units) if e and e.repeats and e is not within]
        values, levels = (
            evidence.without_effects(self.ratings, (e.codes for e in known)),
            column.codes,
        )
        if within:
            values = evidence.means_by(within.codes, values)
            levels = codes.one_for_each(within.codes, levels)
        numbers = column.numbers if column.is_numbers else None
        parts = [values]
        # Groups that differ only in their gap cancel out over the factor's levels.
        if not within and self.studied and self.studied.count <= _MOST_SPLITS:
            own = self.studied.codes
            parts += [np.where(own == at, values, np.nan) for at in range(self.studied.count)]
        return any(evidence.levels_differ(levels, part, numbers) for part in parts)

    def is_on_the_scale(self, column: Summary) -> bool:
        if self.ratings is None or not column.is_numbers or column.count > 11:
            return False
        scale = self.table.summary(str(self.table.named.rating)).numbers
        return bool(
            len(scale)
            and scale.min() <= column.numbers.min() <= column.numbers.max() <= scale.max()
        )

    def restates(self, column: Summary) -> bool:
        if self.ratings is None or column.is_named_as_id or column.hint == "person":
            return False
        if any(char.isdigit() for char in column.examples[0]) and not column.has_order:
            return False
        return evidence.share_explained(column.codes, self.ratings) > _RESTATES
