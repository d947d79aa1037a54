"""Resampled fits to first order: the full fit, plus each unit's influence times its extra copies.

An estimate solves `Σ_units score = 0`, so one more copy of a unit moves it by the inverse Hessian
times that unit's score. With weighted residuals `r = R⁻¹e`, the mixed-model equations' score is
`[Z X]'r` over the unit's rows. Groups that lie within the unit are copied with it and keep their
values, so they count in the variances' scores directly, and the others only by how they move.
"""

from typing import TYPE_CHECKING

import numpy as np

from lmmkd.engine.crossproducts import level_blocks
from lmmkd.engine.design import Design
from lmmkd.engine.gaussian.effects import Effects
from lmmkd.engine.gaussian.objective import Goal, Point, evaluate
from lmmkd.engine.gaussian.satterthwaite import errors_of_psi
from lmmkd.engine.linalg import Array, inverse_roots

if TYPE_CHECKING:
    from lmmkd.engine.gaussian.bootstrap.units import Original


class Influences:
    exact = False

    def __init__(self, original: Original, within: list[bool]) -> None:
        self.original, self.within, design = original, within, original.design
        self.batch_size = int(np.clip(8_000_000 // len(original.usual), 2, 500))
        self.layout, point = original.system.layout, original.point
        self.equations = Effects(original.system, point.root[0])
        self.spread = np.zeros(len(design.count), int) if design.spread is None else design.spread
        self.relative = self.layout.spreads(point.root[0])[self.spread]
        self.present = original.usual[original.unit]  # how often each cell stands in the data

        effects = [each.ravel() for each in self.equations.of_columns]
        left = design.response - _linear(design, point.fixed[0], effects)
        self.residual = design.weight * left / self.relative
        squares = (self.residual * left + design.scatter / self.relative) / point.variance[0]
        self.of_fixed = np.column_stack(
            [self._movement(row, {}) for row in np.eye(point.fixed.shape[1])]
        )

        # The deviance's slopes in ψ and in log σ², unit by unit.
        slopes = np.zeros((len(original.usual), self.layout.n_parameters))
        for spread in range(1, self.layout.n_spreads):
            slopes[:, spread - 1] = self._surplus(squares / self.relative, self.spread == spread)
        for index in range(len(design.random)):
            self._add_grouping(index, slopes)
        own = [effect * within for effect, within in zip(effects, within, strict=True)]
        penalty = self.residual * _linear(design, 0 * point.fixed[0], own) / point.variance[0]
        in_sigma = self._surplus(squares + penalty, self.spread >= 0)

        point, criterion = evaluate(
            original.system.surface, point.root, np.arange(1), Goal(original.reml)
        )
        errors, along = (
            errors_of_psi(original.system.surface, point, np.arange(1))[0],
            criterion.rss.gradient[0],
        )
        self.of_psi = -(slopes + in_sigma[:, None] * along) @ errors.T @ errors / 2
        self.of_log_variance = self.of_psi @ along - in_sigma / criterion.dof[0]

    def refit(self, copies: Array) -> tuple[Point, Array]:
        extra, found = (
            (copies - self.original.usual).astype(float),
            self.original.point[np.zeros(len(copies), int)],
        )
        found.fixed += extra @ self.of_fixed
        found.root = self.layout.root(
            found.root @ found.root.mT + self.layout.matrix(extra @ self.of_psi)
        )
        found.variance *= np.exp(extra @ self.of_log_variance)
        return found, np.zeros((len(copies), *(found.fixed.shape[1],) * 2))

    def _by_unit(self, values: Array) -> Array:
        return np.bincount(self.original.unit, values, len(self.original.usual))

    def _surplus(self, squares: Array, chosen: Array) -> Array:
        """The chosen rows' share of all their `squares`, less their own."""
        count = self.original.design.count * chosen
        return self._by_unit(
            count * (self.present @ (squares * chosen)) / (self.present @ count) - squares * chosen
        )

    def _movement(self, of_x: Array, of_z: dict[int, Array]) -> Array:
        """Each unit's influence on a combination of β and of some groupings' effects."""
        design = self.original.design
        on_z = [of_z.get(index, np.zeros(shape.size)) for index, shape in enumerate(design.shapes)]
        x, z = self.equations.solve(of_x, on_z)
        shared = [effect * (not within) for effect, within in zip(z, self.within, strict=True)]
        return self._by_unit(self.residual * _linear(design, x, shared))

    def _add_grouping(self, index: int, slopes: Array) -> None:
        """Its parameters' slopes are `tr(Z'V⁻¹Z E) - v'E v / σ²`, with `v = Z'r`."""
        design, point, grouping = (
            self.original.design,
            self.original.point,
            self.layout.groupings[index],
        )
        columns, precision = design.random[index], self.present * design.weight / self.relative
        pulls = columns.sums(self.present * self.residual).reshape(grouping.levels, -1)
        if self.within[index]:
            blocks, roots = level_blocks(columns, precision), grouping.roots(point.root[0])
            half = (
                inverse_roots(roots.mT @ blocks @ roots + np.eye(grouping.width))
                @ roots.mT
                @ blocks
            )
            surplus = (
                blocks - half.mT @ half - pulls[..., None] * pulls[:, None] / point.variance[0]
            )
            owner = np.empty(grouping.levels, np.intp)
            owner[columns.level] = self.original.unit
            for stratum, own, owners in zip(
                grouping.strata, *map(grouping.split, (surplus, owner)), strict=True
            ):
                np.add.at(
                    slopes[:, stratum.parameters],
                    owners,
                    np.einsum("lij,aij->la", own, stratum.basis),
                )
            return
        for offset in range(len(grouping.strata[0].basis)):
            each = zip(grouping.strata, grouping.split(pulls), strict=True)
            along = columns.times(
                np.concatenate([own @ s.basis[offset] for s, own in each], axis=None)
            )
            of_x = design.fixed.sums(precision * along)[:, 0] @ design.patterns
            of_z = {
                at: other.sums(precision * along).ravel() for at, other in enumerate(design.random)
            }
            direct = self._by_unit(self.residual * along)
            moved = direct - self._movement(of_x, of_z)
            slopes[:, grouping.strata[0].parameters.start + offset] = -2 * moved / point.variance[0]


def _linear(design: Design, of_x: Array, of_z: list[Array]) -> Array:
    """`X of_x + Z of_z` for each cell."""
    return sum(
        (columns.times(own) for columns, own in zip(design.random, of_z, strict=True)),
        (design.patterns @ of_x)[design.pattern],
    )
