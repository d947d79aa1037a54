"""The groups' effects and their errors, from the mixed-model equations: live, or as saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from lmmkd.arrays import Array
from lmmkd.choices import Solver
from lmmkd.engine.crossproducts import CrossProducts
from lmmkd.engine.gaussian.effects import Effects
from lmmkd.engine.gaussian.system import Search, System
from lmmkd.engine.layout import layout_of
from lmmkd.families.arrangement import Places
from lmmkd.model.grouping import Grouping
from lmmkd.model.likelihood import Touch


@dataclass(frozen=True, eq=False)
class PlacedEffects:
    """The engine's effects, by the formula's groupings."""

    equations: Effects
    arrangement: Places
    variance: float  # the equations' are relative to it

    def means(self, grouping: Grouping) -> Array:
        bundle = self.arrangement.places[grouping].bundle
        return self.arrangement.means(grouping, self.equations.means(bundle))

    def covariances(self, grouping: Grouping) -> Array:
        bundle = self.arrangement.places[grouping].bundle
        return self.variance * self.arrangement.covariances(
            grouping, self.equations.covariances(bundle)
        )

    def prediction_variances(self, x: Array, touches: Sequence[Touch]) -> Array:
        latent = self.arrangement.latent_rows(touches, len(x))
        return self.variance * self.equations.prediction_variances(x, latent)

    def saved(self) -> SavedEffects:
        equations, cross = self.equations, self.equations.cross
        others = slice(cross.layout.n_spreads - 1, None)  # the spreads are already in `cross`
        return SavedEffects(
            {grouping: self.means(grouping) for grouping in self.arrangement.places},
            Places(self.arrangement.shapes, self.arrangement.places),
            self.variance,
            equations.root[others, others],
            equations.system.solver,
            equations.system.search.solver,
            cross.n_rows,
            cross.blocks,
            cross.coupling,
            cross.rest,
            cross.border[:, :-1],
            cross.corner[:-1, :-1],
        )


@dataclass(frozen=True, eq=False)
class SavedEffects:
    """The effects, and the left side of the equations, on which their errors depend. It holds no
    product with the response. It is factored only when an error is first asked for."""

    estimates: dict[Grouping, Array]
    arrangement: Places
    variance: float
    root: Array
    solver: Solver
    search_solver: Solver
    # The rest is `CrossProducts`, less the response's column.
    n_rows: int
    blocks: tuple[Array, ...]
    coupling: sparse.csr_array | None
    rest: sparse.csr_array | None
    border: Array
    corner: Array

    def means(self, grouping: Grouping) -> Array:
        return self.estimates[grouping]

    def covariances(self, grouping: Grouping) -> Array:
        return self._errors.covariances(grouping)

    def prediction_variances(self, x: Array, touches: Sequence[Touch]) -> Array:
        return self._errors.prediction_variances(x, touches)

    def saved(self) -> SavedEffects:
        return self

    @cached_property
    def _errors(self) -> PlacedEffects:
        """Any response gives the same errors, so take one that no column explains."""
        layout = layout_of(self.arrangement.shapes, len(self.blocks))
        border, corner = np.pad(self.border, [(0, 0), (0, 1)]), np.pad(self.corner, (0, 1))
        corner[-1, -1] = 1
        cross = CrossProducts(
            layout, self.n_rows, self.blocks, self.coupling, self.rest, border, corner
        )
        system = System([cross], self.solver, search=Search(self.search_solver))
        return PlacedEffects(Effects(system, self.root), self.arrangement, self.variance)
