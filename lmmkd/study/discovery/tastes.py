"""The gap between two sets of users inside each group of items, less their gap outside it.

    rating ~ side * inside + (1 + inside || user) + (1 | item) + (1 | item:side)

It is fitted for all the groups at once, as in `overall.py` and starting from that fit. Arrays of
users are (users, groups). Two or three sweeps are usually enough.
"""

from dataclasses import dataclass

import numpy as np

from lmmkd.arrays import Array
from lmmkd.study.discovery.grid import Grid, Variances
from lmmkd.study.discovery.item_effects import gap_variance_step, item_effects
from lmmkd.study.discovery.overall import TwoSides
from lmmkd.study.discovery.replicates import Scatter, Tests, with_both_as_replicates

VARIANCE_SWEEPS = 8
GAP_STEPS = 3  # A group's own gap may be all that made the items' gaps vary.
MOST_SWEEPS = 20
AGREED = 0.2  # standard errors between the two blocks' estimates; the last is far nearer than that


@dataclass(frozen=True, eq=False)
class Tastes:
    """What is known of some groups of items before any attribute is looked at."""

    inside: Array  # (items, groups) 1 or 0
    counts: Array  # (users, groups) of ratings inside
    sums: Array  # (users, groups) of those ratings
    ratios: Array  # (groups,) the variance of the users' own liking for it, over the noise's

    @staticmethod
    def of(grid: Grid, inside: Array) -> Tastes:
        """The variances come from the restricted likelihood's scoring steps."""
        (variances, items), inside = grid.baseline, np.ascontiguousarray(inside, float)
        counts, sums = grid.rated @ inside, grid.ratings @ inside
        left = (grid.user_sums - grid.rated @ items)[:, None]
        left_inside, ratios = sums - grid.rated @ (items[:, None] * inside), np.zeros(len(inside.T))
        for _ in range(VARIANCE_SWEEPS):
            users = _Users.of(grid.user_counts, counts, variances, ratios)
            scores = users.solve(left, left_inside)[2]
            excess = (scores**2 / variances.noise - users.of_slope).sum(axis=0)
            ratios = np.maximum(np.nan_to_num(ratios + excess / (users.of_slope**2).sum(axis=0)), 0)
        return Tastes(inside, counts, sums, ratios)


def taste_tests(fit: TwoSides, chosen: tuple[Array, Array], tastes: Tastes) -> Tests:
    """`chosen` (users,) say who is on each side of the fit."""
    inside, variances, effects = tastes.inside, fit.variances, fit.expected
    parts, sums = [inside, 1 - inside], [tastes.sums[own] for own in chosen]
    blocks = [
        _Users.of(side.user_counts, tastes.counts[own], variances, tastes.ratios)
        for side, own in zip(fit.sides, chosen, strict=True)
    ]
    gap_variance = fit.gap_variance
    for _ in range(GAP_STEPS):
        gap_variance, unsureness = gap_variance_step(
            fit.item_means, fit.counts, variances.noise, gap_variance, parts
        )
    of_users = sum(variances.noise / users.information.sum(axis=0) for users in blocks)
    item_means = np.empty((2, *inside.shape))
    for sweep in range(MOST_SWEEPS):
        solved = []
        for at, (side, users) in enumerate(zip(fit.sides, blocks, strict=True)):
            left = side.user_sums[:, None] - side.rated @ effects[at]
            solved.append(users.solve(left, sums[at] - side.rated @ (effects[at] * inside)))
            _, for_level, for_slope = solved[-1]
            theirs = side.raters @ (users.level_ratio * for_level)
            theirs += tastes.ratios * inside * (side.raters @ for_slope)
            item_means[at] = (side.item_sums[:, None] - theirs) / np.maximum(fit.counts[at], 1)
        found = item_effects(item_means, fit.counts, variances, gap_variance, parts)
        (within, beyond), effects = found.means[:, 0] - found.means[:, 1], found.effects
        apart = np.abs(within - beyond - (solved[0][0] - solved[1][0]))
        if sweep and not (apart > AGREED * np.sqrt(np.maximum(of_users, found.variance))).any():
            break

    scatters = [
        users.scatter(for_level, for_slope, variances.noise)
        for users, (_, for_level, for_slope) in zip(blocks, solved, strict=True)
    ]
    return with_both_as_replicates(
        within - beyond, scatters, found.added, found.reach**2 * unsureness
    )


@dataclass(frozen=True, eq=False)
class _Users:
    """One side's level and slope, by generalised least squares, given the items' effects.

    A user with n ratings, g of them inside, has the cross-products A = [[n, g], [g, g]]. With the
    variances of the user's own level and slope in D, relative to the noise, M = (I + AD)⁻¹
    discounts the user's sums, and the user's information is MA.
    """

    level_ratio: float
    discount: tuple[Array, Array, Array, Array]  # M, row by row
    of_level: Array  # MA, which is symmetric
    of_both: Array
    of_slope: Array
    centre: Array  # (groups,) taking this much of the level out of the slope makes them independent
    information: Array  # about the slope, once that is done

    @staticmethod
    def of(counts: Array, g: Array, variances: Variances, ratios: Array) -> _Users:
        n, level_ratio = counts[:, None], variances.user / variances.noise
        scale = 1 / ((1 + n * level_ratio) * (1 + g * ratios) - g**2 * level_ratio * ratios)
        of_both = g * scale
        a, b = scale + of_both * ratios, -of_both * ratios
        c, d = -of_both * level_ratio, (1 + n * level_ratio) * scale
        of_level, of_slope = a * n + b * g, (c + d) * g
        centre = of_both.sum(axis=0) / of_level.sum(axis=0)
        information = of_slope - centre * (2 * of_both - centre * of_level)
        return _Users(level_ratio, (a, b, c, d), of_level, of_both, of_slope, centre, information)

    def solve(self, sums: Array, sums_inside: Array) -> tuple[Array, Array, Array]:
        """The slope (groups,), and each user's scores for level and slope, which D turns into the
        user's own effects."""
        a, b, c, d = self.discount
        for_level, for_slope = a * sums + b * sums_inside, c * sums + d * sums_inside
        total = for_level.sum(axis=0)
        slope = (for_slope.sum(axis=0) - self.centre * total) / self.information.sum(axis=0)
        level = total / self.of_level.sum(axis=0) - self.centre * slope
        for_level -= level * self.of_level + slope * self.of_both
        for_slope -= level * self.of_both + slope * self.of_slope
        return slope, for_level, for_slope

    def scatter(self, for_level: Array, for_slope: Array, noise: float) -> Scatter:
        total = self.information.sum(axis=0)
        influence = (for_slope - self.centre * for_level) / total
        return Scatter.of(influence, self.information, noise / total)
