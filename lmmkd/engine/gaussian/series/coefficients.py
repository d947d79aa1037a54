"""The coefficients of the series in `weighting.py`, from ways to multiply by d and by U.

d is a sum of variables, each times a fixed symmetric matrix E. So `d U d U d` is a polynomial, and
its coefficients between two sets of columns need U to be applied only half as often as it occurs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from lmmkd.engine.gaussian.series.monomials import Monomial, Monomials
from lmmkd.engine.linalg import Array, matched_pairs

# From columns (rows, c), the parts of `E columns` that are not zero: their rows and values.
type Variable = Callable[[Array], list[tuple[slice, Array]]]
type Powers = dict[
    Monomial, Array
]  # the coefficients of (-Ud)ⁿ columns, for n up to half the order
type Pairing = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False)
class Coefficients:
    variables: Sequence[Variable]
    unevenness: Callable[[Array], Array]  # U times columns
    monomials: Monomials

    def powers(self, columns: Array, *, only_left: bool = False) -> Powers:
        """`between` gives an odd power to its right side, so a left one may need a degree less."""
        powers: Powers = {(): columns}
        for degree in range(1, (self.monomials.order - only_left) // 2 + 1):
            terms = list(combinations_with_replacement(range(len(self.variables)), degree))
            moved = np.zeros((len(columns), len(terms), columns.shape[1]))
            for position, term in enumerate(terms):
                for variable in set(term):
                    place = term.index(variable)
                    lower = powers[term[:place] + term[place + 1 :]]
                    for rows, values in self.variables[variable](lower):
                        moved[rows, position] -= values
            solved = self.unevenness(moved.reshape(len(columns), -1)).reshape(moved.shape)
            powers |= {term: solved[:, position] for position, term in enumerate(terms)}
        return powers

    def between(self, left: Powers, right: Powers, pair: Pairing) -> Array:
        """The coefficients of `-left'(d - dUd + …)right`, with the monomial first."""
        shape = pair(left[()][:1], right[()][:1]).shape
        series = np.zeros((len(self.monomials.degree), *shape))
        deepest = max(map(len, right))
        for b, columns in right.items():
            # Each power is split between the two sides once, as evenly as `right` allows.
            partners = [
                a
                for a in left
                if len(a + b) < self.monomials.order
                and len(b) == min((len(a + b) + 1) // 2, deepest)
            ]
            for variable, times in enumerate(self.variables):
                for rows, values in times(columns):
                    for a in partners:
                        position = self.monomials.position((*a, variable, *b))
                        series[position] -= pair(left[a][rows], values)
        return series

    def log_det(self, probes: Array) -> Array:
        """Each probe's coefficients (probes, J) of `log det(I + dU)`.

        `tr((Ud)ⁿ)` is the mean of `z'(Ud)ⁿz`: T's series, taken between `Uz` and `z`.
        """
        left = self.powers(self.unevenness(probes.copy()), only_left=True)
        right = self.powers(probes)
        return -self.between(left, right, matched_pairs).T / np.maximum(self.monomials.degree, 1)
