"""Factor M once, and turn a few solves with it into the series of `weighting.py`.

The series acts on columns with a row for each evened effect. With several spreads it also acts on
the data's rows, but every such vector is `ZΛu + Ww`. So u and w stand in for it, below the evened
effects, and products over a spread's rows come from that spread's cross-products.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from lmmkd.engine.crossproducts import CrossProducts, Responses, pooled
from lmmkd.engine.gaussian.series.coefficients import Coefficients, Powers, Variable
from lmmkd.engine.gaussian.series.evening import Evening
from lmmkd.engine.gaussian.series.monomials import Monomials, monomials
from lmmkd.engine.gaussian.series.weighting import SeriesWeighting
from lmmkd.engine.gaussian.surface import Surface
from lmmkd.engine.layout import Layout
from lmmkd.engine.linalg import Array, all_pairs, matched_pairs
from lmmkd.engine.solvers.direct import DenseSolver
from lmmkd.engine.solvers.factorization import CACHED_ENTRIES, Factorization
from lmmkd.engine.solvers.iterative import IterativeSolver
from lmmkd.engine.solvers.schur import SolverFactory
from lmmkd.engine.threads import spans

ROUGH = 1e-3  # solver tolerance for terms of second order and above
DRAWN = 1e-4  # and for a simulated response
MANY_LEVELS, PILOTS = 200, 4


class Expansion:
    exact = False

    def __init__(
        self, parts: Sequence[CrossProducts], root: Array, solver: SolverFactory, probes: int
    ) -> None:
        """Expand about `root` (K, K), or just inside the boundary if it lies on it."""
        self.layout, self.parts = parts[0].layout, parts
        root = self.layout.root((root @ root.T)[None], _least_variances(parts, solver))[0]
        self.spreads, n_rows = self.layout.spreads(root), [part.n_rows for part in parts]
        cross = pooled(parts, self.spreads)
        self.factorization = Factorization(cross, root, solver)
        self.log_det_error = self.factorization.log_det_error

        inverses = self.factorization.inverse_blocks(rough=True)
        evening = Evening(self.layout, root, [np.eye(b.shape[1]) - b for b in inverses], n_rows)
        self.evener, self.of_groupings = evening.evener, evening.variables
        tolerance = min(ROUGH, evening.least_information / 20)  # evening magnifies an error
        own = Responses(
            np.array([part.border[:, -1:] for part in parts]),
            np.array([part.corner[:, -1:] for part in parts]),
        )
        self.coefficients = Coefficients(
            self._variables(own),
            partial(_unevenness, self.factorization, self.evener, tolerance),
            _monomials(self.layout, len(evening.positions)),
        )
        weighting = SeriesWeighting(
            self.coefficients.monomials,
            evening.kept,
            evening.positions,
            evening.on_diagonal,
            log_det=self.factorization.log_det + float(np.log(self.spreads) @ n_rows),
            probe_series=self._probe_series(probes),
            reach=evening.reach,
        )

        self.scaled_border = self.factorization.scale.T @ cross.border
        solved = self.factorization.solve(self.scaled_border)
        self.powers = self.coefficients.powers(self._stacked(solved, np.eye(len(cross.corner))))
        products = self.coefficients.between(self.powers, self.powers, all_pairs)
        products[0] = cross.corner - self.scaled_border.T @ solved
        symmetric = (products + products.mT)[None] / 2
        self.surface = Surface(self.layout, np.array([cross.n_rows]), symmetric, weighting)

    def log_det_gap(self, root: Array) -> float:
        """How far the dense solver's log-determinant at `root` is above this series'."""
        spreads, n_rows = self.layout.spreads(root), [part.n_rows for part in self.parts]
        exact = Factorization(pooled(self.parts, spreads), root, DenseSolver).log_det
        entries = self.layout.entries(root @ root.T)[None, : self.layout.n_large_parameters]
        assert self.surface.weighting is not None
        ours = self.surface.weighting.at(entries, np.arange(1)).log_det.value[0]
        return float(exact + np.log(spreads) @ n_rows - ours)

    def raise_log_det(self, by: float) -> None:
        weighting = self.surface.weighting
        assert isinstance(weighting, SeriesWeighting)
        self.surface = replace(
            self.surface, weighting=replace(weighting, log_det=weighting.log_det + by)
        )

    def last_rows(self, responses: Responses) -> Array:
        """Each response's last row of every product: (B, J, r).

        The responses must be draws from one model. Past the first order, a response's terms with
        itself are sums over all levels, so with many levels they are nearly the same in every
        draw. They cost a solve for each variable, and a few draws then stand in for the others.
        With 250 levels, that moves a draw's variances by about a tenth of the draws' scatter.
        """
        border, corner = (
            np.tensordot(1 / self.spreads, each, 1) for each in (responses.border, responses.corner)
        )
        scaled = self.factorization.scale.T @ border
        solved, only_last = self.factorization.solve(scaled, DRAWN), np.zeros_like(corner)
        only_last[-1] = 1
        columns = self._stacked(solved, only_last)
        coefficients = replace(self.coefficients, variables=self._variables(responses))
        borrows = min(grouping.levels for grouping in self.layout.large) >= MANY_LEVELS
        powers: Powers = {(): columns} if borrows else coefficients.powers(columns)
        rows = coefficients.between(self.powers, powers, all_pairs)
        rows[:, -1] = coefficients.between(powers, powers, matched_pairs)
        if borrows:
            pilots, higher = np.arange(columns.shape[1])[:PILOTS], coefficients.monomials.degree > 1
            few = replace(coefficients, variables=self._variables(responses[pilots]))
            powers = few.powers(columns[:, pilots])
            rows[higher, -1] = few.between(powers, powers, matched_pairs)[higher].mean(
                axis=1, keepdims=True
            )
        rows[0] = corner - self.scaled_border.T @ solved
        rows[0, -1] = corner[-1] - matched_pairs(scaled, solved)
        return rows.transpose(2, 0, 1)

    def _stacked(self, solved: Array, of_w: Array) -> Array:
        """R of the series, for the combinations `of_w` of W, given their `M⁻¹Λ'Z'R⁻¹W`."""
        evened = self.evener @ solved
        return evened if len(self.parts) == 1 else np.concatenate([evened, -solved, of_w])

    def _variables(self, responses: Responses) -> list[Variable]:
        each = zip(self.parts, self.spreads, responses.border, responses.corner, strict=True)
        of_spreads = [partial(_over_rows, self.factorization.scale, *own) for own in each]
        return [*of_spreads[1:], *self.of_groupings]

    def _probe_series(self, most: int) -> Array:
        size = self.layout.n_large_columns
        count = int(np.clip(60_000 // size, 8 if size < 100_000 else 4, most))
        signs = np.random.default_rng(1).choice([-1.0, 1.0], (2, size, count))
        no_w = np.zeros((len(self.parts[0].corner), count))
        probes = signs[0] if len(self.parts) == 1 else np.concatenate([*signs, no_w])
        series = self.coefficients.log_det(probes)
        # First-order terms are known exactly. For a grouping, evening has made them zero.
        series[:, self.coefficients.monomials.degree < 2] = 0
        if others := list(self.parts[1:]):
            series[:, 1 : len(self.parts)] = -self.factorization.leverage(others) / self.spreads[1:]
        return series


def _least_variances(parts: Sequence[CrossProducts], solver: SolverFactory) -> Array:
    """(K,) to expand about. Q comes from Λ'QΛ = I - M⁻¹, which needs Λ to be invertible, and loses
    digits as it nears singularity. An iterative solver has fewer to lose."""
    layout, share = parts[0].layout, 1e-2 if solver is IterativeSolver else 1e-5
    least = np.full(layout.n_effects, share / max(np.abs(b).max() for p in parts for b in p.blocks))
    for stratum in (grouping.strata[0] for grouping in layout.large):
        if stratum.has_slots:  # the slots' own variance is enough
            least[stratum.effects][:-1] = 0
    return least


def _monomials(layout: Layout, variables: int) -> Monomials:
    """To a higher order where few levels let a search roam, as long as they stay few."""
    affordable = 4 if layout.n_large_columns < 2000 else 3
    if variables <= affordable and min(grouping.levels for grouping in layout.large) < 1000:
        return monomials(variables, 5)
    return monomials(variables, 3 if variables <= 16 else 2)


def _unevenness(
    factorization: Factorization, evener: sparse.csr_array, tolerance: float, columns: Array
) -> Array:
    """`U columns`, in their place. As a method it would keep a large factor from being freed."""
    size = evener.shape[0]
    for span in spans(columns.shape[1], max(CACHED_ENTRIES // size, 8)):
        evened, of_rows = columns[:size, span], columns[size : 2 * size, span]
        spread = evener.T @ evened
        solved = factorization.solve(spread - of_rows if len(of_rows) else spread, tolerance)
        spread -= solved
        np.subtract(evener @ spread, evened, out=evened)
        of_rows[:] = solved[: len(of_rows)]
    columns[2 * size :] = 0
    return columns


def _over_rows(
    scale: sparse.csr_array,
    part: CrossProducts,
    spread: float,
    border: Array,
    corner: Array,
    columns: Array,
) -> list[tuple[slice, Array]]:
    """`[ZΛ W]'(ZΛu + Ww) / ρ` over one spread's rows. `border` and `corner` are the last column of
    its cross-products: one for all the `columns`, or one for each."""
    size = scale.shape[0]
    effects, of_w = scale @ columns[size : 2 * size], columns[2 * size :]
    on_z, on_w = part.large_times(effects), part.border.T @ effects
    on_w[-1] = matched_pairs(border, effects)
    if of_w.any():  # only before U has been applied
        of_x, of_y = of_w[:-1], of_w[-1]
        on_z += part.border[:, :-1] @ of_x + border * of_y
        on_w[:-1] += part.corner[:-1, :-1] @ of_x + corner[:-1] * of_y
        on_w[-1] += matched_pairs(corner, of_w)
    return [(slice(size, None), np.concatenate([scale.T @ on_z, on_w]) / spread)]
