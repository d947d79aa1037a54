"""The groupings' standard deviations and correlations by name, in the user's units."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from lmmkd.arrays import Array
from lmmkd.model.estimates import Values
from lmmkd.model.grouping import Grouping
from lmmkd.model.specification import Specification


@dataclass(frozen=True, eq=False)
class Component:
    grouping: Grouping
    index: int  # the grouping's, in the specification
    block: int  # which of its sets of correlated effects
    chosen: tuple[int, ...]  # one effect for a standard deviation, two for a correlation

    @property
    def kind(self) -> Literal["sd", "correlation"]:
        return "sd" if len(self.chosen) == 1 else "correlation"

    @property
    def effects(self) -> list[str]:
        return [self.grouping.effects[index] for index in self.chosen]

    @property
    def name(self) -> str:
        """As lme4's `confint(oldNames = FALSE)` has it."""
        return f"{self.kind[:3]}_{'.'.join(reversed(self.effects))}|{self.grouping.name}"

    @property
    def rows(self) -> Array:
        """The chosen effects as combinations of the orthonormal ones: (1 or 2, width)."""
        return self.grouping.transform[list(self.chosen)]

    def at(self, values: Values) -> Array:
        """(B,). The correlation with an effect that does not vary is NaN."""
        root = values.roots[self.index]
        rows = self.rows @ root
        rounding = 1e-10 * np.outer(
            np.linalg.norm(root, axis=(1, 2)), np.linalg.norm(self.rows, axis=1)
        )
        rows[np.linalg.norm(rows, axis=2) < rounding] = 0
        lengths = np.linalg.norm(rows, axis=2)
        if self.kind == "sd":
            return lengths[:, 0]
        with np.errstate(invalid="ignore"):
            return np.clip(np.vecdot(rows[:, 0], rows[:, 1]) / lengths.prod(axis=1), -1, 1)


def components(specification: Specification) -> list[Component]:
    return [
        Component(grouping, index, block, chosen)
        for index, grouping in enumerate(specification.groupings)
        for block, own in enumerate(
            np.split(np.arange(grouping.width), np.cumsum(grouping.blocks)[:-1])
        )
        for chosen in (*combinations(own.tolist(), 1), *combinations(own.tolist(), 2))
    ]
