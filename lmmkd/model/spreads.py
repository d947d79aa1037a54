"""A residual variance for each level of one column, as nlme's `varIdent` has."""

from dataclasses import dataclass, replace

import numpy as np

from lmmkd.arrays import Array
from lmmkd.errors import LimitError
from lmmkd.formula import Name, is_call, names_in
from lmmkd.model.cells import Cells
from lmmkd.model.coding import Coding
from lmmkd.model.variables import Columns, Factor, learn_factor

MAX_LEVELS = 50
FEWEST_ROWS = 3


@dataclass(frozen=True, eq=False)
class Spreads:
    """The level with most rows has spread 0, which the others are measured against. It is shared by
    any level with too few rows, or only one value: the likelihood would have no maximum."""

    column: str
    factor: Factor
    of_level: Array  # (levels,) which spread each has
    rows: Array  # (levels,)

    @property
    def count(self) -> int:
        return int(self.of_level.max()) + 1

    @property
    def sharing(self) -> list[str]:
        """The levels of spread 0, the largest first."""
        by_size = np.argsort(-self.rows, kind="stable")
        return [self.factor.suffixes[level] for level in by_size if not self.of_level[level]]

    def without(self, spread: int) -> Spreads:
        """With that spread's level sharing spread 0."""
        kept = np.where(self.of_level == spread, 0, self.of_level)
        return replace(self, of_level=kept - (kept > spread))

    def codes(self, columns: Columns) -> Array:
        return self.of_level[self.factor.codes(columns)]


def learn_spreads(
    column: str, fixed: Coding, cells: Cells, response: Array, from_first: bool = False
) -> Spreads:
    """Where the formula puts the column in bands, so do the spreads. `from_first` gives spread 0
    to the first level, where it is the unit of all other estimates."""
    banded = [e for e in fixed.variables if is_call(e, "age_band") and Name(column) in names_in(e)]
    factor = learn_factor(banded[0] if banded else Name(column), cells.columns, cells.count)
    if factor.width > MAX_LEVELS:
        raise LimitError(
            f"{column} has {factor.width:,} levels, and --spread takes up to {MAX_LEVELS}."
        )
    level = factor.codes(cells.columns)
    rows, example = np.bincount(level, cells.count), np.empty(factor.width)
    example[level] = response
    varies = np.bincount(level, np.abs(response - example[level]) + cells.scatter) > 0
    own = varies & (rows >= FEWEST_ROWS)
    own[np.argmax(own if from_first else rows * own)] = False
    return Spreads(column, factor, np.cumsum(own) * own, rows.astype(int))
