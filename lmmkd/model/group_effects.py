"""What the groups add to any rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lmmkd.arrays import Array
from lmmkd.model.grouping import Grouping
from lmmkd.model.likelihood import Touch
from lmmkd.model.variables import Columns

if TYPE_CHECKING:
    from lmmkd.model.result import Model


@dataclass(frozen=True, eq=False)
class RandomPart:
    mean: Array  # (rows,)
    touches: list[Touch]  # of the groups that were fitted
    unseen_variance: Array  # (rows,) from those that were not


def random_part(
    model: Model,
    columns: Columns,
    codes: Mapping[Grouping, Array],
    rows: int,
    weight: float = 1.0,
) -> RandomPart:
    """`weight` times the groupings in `codes`, which gives each row's level, or -1 for a new
    one."""
    mean, variance, touches = np.zeros(rows), np.zeros(rows), []
    for grouping, root in zip(model.specification.groupings, model.fitted.roots, strict=True):
        if grouping in codes:
            values, unseen = weight * grouping.values(columns, rows), codes[grouping] < 0
            variance += unseen * np.square(values @ root).sum(axis=1)
            values[unseen] = 0
            mean += np.vecdot(values, model.effects.means(grouping)[codes[grouping]])
            touches.append(Touch(grouping, codes[grouping], values))
    return RandomPart(mean, touches, variance)
