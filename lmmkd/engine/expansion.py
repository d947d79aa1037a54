"""Factor M once, and turn a few solves with it into the series of `series.py`."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from lmmkd.engine.crossproducts import CrossProducts, Responses
from lmmkd.engine.factorization import Factorization
from lmmkd.engine.linalg import Array, block_diagonal
from lmmkd.engine.schur import SolverFactory
from lmmkd.engine.series import Monomial, SeriesWeighting, coordinates, monomials, term_pairs
from lmmkd.engine.surface import Surface

ROUGH = 1e-3  # solver tolerance for terms of second order and above

Powers = dict[Monomial, Array]  # the coefficients of (-Xd)ⁿ columns, for n up to half the order


class Expansion:
    exact = False

    def __init__(
        self, cross: CrossProducts, root: Array, solver: SolverFactory, probes: int
    ) -> None:
        """Expand about `root` (K, K), or just inside the boundary if it lies on it."""
        self.layout = cross.layout
        self.coordinates = coordinates(self.layout)
        self.monomials = monomials(len(self.coordinates), self._order())

        # Q comes from Λ'QΛ = I - M⁻¹, which needs Λ to be invertible.
        most = max(np.abs(blocks).max() for blocks in cross.blocks)
        root = self.layout.root((root @ root.T)[None], floor=1e-2 / most)[0]
        self.factorization = Factorization(cross, root, solver)
        self.log_det_error = self.factorization.log_det_error

        information = [
            np.eye(b.shape[1]) - b for b in self.factorization.inverse_blocks(rough=True)
        ]
        means = [np.linalg.cholesky(_at_least_tiny(blocks.mean(axis=0))) for blocks in information]
        self.evener = sparse.block_diag(
            [
                block_diagonal(np.broadcast_to(np.linalg.inv(mean), blocks.shape))
                for mean, blocks in zip(means, information, strict=True)
            ],
            format="csr",
        )
        reach = max(
            np.abs(np.linalg.inv(mean) @ blocks @ np.linalg.inv(mean).T).max() - 1
            for mean, blocks in zip(means, information, strict=True)
        )
        weighting = SeriesWeighting(
            self.layout,
            self.monomials,
            centre=root @ root.T,
            roots=[
                np.linalg.solve(grouping.own(root).T, mean)
                for grouping, mean in zip(self.layout.large, means, strict=True)
            ],
            log_det=self.factorization.log_det,
            probe_series=self._probe_series(probes),
            reach=max(reach, 1.0),
        )

        self.scaled_border = self.factorization.scale.T @ cross.border
        solved = self.factorization.solve(self.scaled_border)
        self.powers = self._powers(self.evener @ solved)
        products = self._series(self.powers, self.powers, _all_pairs)
        products[0] = cross.corner - self.scaled_border.T @ solved
        symmetric = (products + products.mT)[None] / 2
        self.surface = Surface(self.layout, np.array([cross.n_rows]), symmetric, weighting)

    def last_rows(self, responses: Responses) -> Array:
        """Each response's last row of every product: (B, J, r)."""
        scaled = self.factorization.scale.T @ responses.border
        solved = self.factorization.solve(scaled)
        powers = self._powers(self.evener @ solved)
        rows = self._series(self.powers, powers, _all_pairs)
        rows[0] = responses.corner - self.scaled_border.T @ solved
        rows[:, -1] = self._series(powers, powers, _matched_pairs)
        rows[0, -1] = responses.corner[-1] - _matched_pairs(scaled, solved)
        return rows.transpose(2, 0, 1)

    def _order(self) -> int:
        """Higher where few levels let a search roam, as long as the monomials stay few."""
        if len(self.coordinates) <= 3 and min(g.levels for g in self.layout.large) < 1000:
            return 5
        return 3 if len(self.coordinates) <= 12 else 2

    def _probe_series(self, most: int) -> Array:
        """`tr((Xd)ⁿ)` is the mean of `z'(Xd)ⁿz`: T's series, taken between `Xz` and `z`."""
        size = self.layout.n_large_columns
        count = int(np.clip(60_000 // size, 4, most))
        probes = np.random.default_rng(1).choice([-1.0, 1.0], (size, count))
        both = self._powers(np.concatenate([self._unevenness(probes), probes], axis=1))
        left = {monomial: columns[:, :count] for monomial, columns in both.items()}
        right = {monomial: columns[:, count:] for monomial, columns in both.items()}
        degree = self.monomials.degree
        share = np.where(degree > 1, -1 / np.maximum(degree, 1), 0)
        return self._series(left, right, _matched_pairs).T * share

    def _unevenness(self, columns: Array) -> Array:
        """`X columns`."""
        spread = self.evener.T @ columns
        return self.evener @ (spread - self.factorization.solve(spread, ROUGH)) - columns

    def _powers(self, columns: Array) -> Powers:
        powers: Powers = {(): columns}
        for degree in range(1, self.monomials.order // 2 + 1):
            terms = list(combinations_with_replacement(range(len(self.coordinates)), degree))
            moved = np.zeros((len(columns), len(terms), columns.shape[1]))
            for position, term in enumerate(terms):
                for variable in set(term):
                    place = term.index(variable)
                    lower = powers[term[:place] + term[place + 1 :]]
                    for to, source in self._entries(variable):
                        moved[to, position] -= lower[source]
            solved = self._unevenness(moved.reshape(len(columns), -1)).reshape(moved.shape)
            powers |= {term: solved[:, position] for position, term in enumerate(terms)}
        return powers

    def _series(self, left: Powers, right: Powers, pair: Callable[[Array, Array], Array]) -> Array:
        """The coefficients of `-left'(d - dXd + …)right`, with the monomial first."""
        shape = pair(left[()][:1], right[()][:1]).shape
        series = np.zeros((len(self.monomials.degree), *shape))
        for a, b in term_pairs(left, right, self.monomials.order):
            for variable in range(len(self.coordinates)):
                position = self.monomials.position((*a, variable, *b))
                for rows, columns in self._entries(variable):
                    series[position] -= pair(left[a][rows], right[b][columns])
        return series

    def _entries(self, variable: int) -> list[tuple[slice, slice]]:
        """The rows and columns at which a coordinate stands in the full matrix d."""
        coordinate = self.coordinates[variable]
        grouping = self.layout.large[coordinate.grouping]
        row, column = (
            slice(grouping.columns.start + offset, grouping.columns.stop, grouping.width)
            for offset in (coordinate.row, coordinate.column)
        )
        return [(row, column)] if row == column else [(row, column), (column, row)]


def _all_pairs(left: Array, right: Array) -> Array:
    return left.T @ right


def _matched_pairs(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->j", left, right)


def _at_least_tiny(matrix: Array) -> Array:
    """Positive definite even where rounding or probing has left an effect no information."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 1e-10)) @ vectors.T
