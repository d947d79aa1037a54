"""Whether one variance can stand for several, judged by moments and without a fit.

The question is never whether the variances differ, which with enough rows they all do. It is
whether pooling them would move the error rate of the factor's test. In a balanced design it hardly
does; where a small group is the more spread out, a test at 5% may err four times as often.
"""

from dataclasses import dataclass

import numpy as np

from lmmkd.arrays import Array
from lmmkd.inference.contrasts import default_contrast
from lmmkd.model.cells import Cells
from lmmkd.model.tails import chi_square_p_value, chi_square_quantile
from lmmkd.model.variables import Factor

TOLERATED = 0.04, 0.06  # error rates of a test at 5%
CHANCE = 0.3  # Variances that differ by less than this p are pooled: it is mostly noise.
FEW_DF = 7  # A variance on fewer degrees of freedom cannot show that it is like the others.
MOST_FULL_SLOPES = 6


@dataclass(frozen=True, eq=False)
class LevelRows:
    """How a grouping's units share out their rows among the factor's levels."""

    sizes: Array  # the rows of each pair of a unit and a level that has any
    units: int
    varying: int  # units with rows in two levels or more
    spanning: int  # and in three or more

    @staticmethod
    def of(unit: Array, level: Array, width: int, count: Array) -> LevelRows:
        pair = unit * np.int64(width) + level
        if (int(unit.max()) + 1) * width > 8 * len(pair):
            pairs, pair = np.unique(pair, return_inverse=True)
            sizes = np.bincount(pair, count)
        else:
            pairs = np.flatnonzero(sizes := np.bincount(pair, count))
            sizes = sizes[pairs]
        levels = np.bincount(pairs // width)
        return LevelRows(sizes, len(levels), int((levels > 1).sum()), int((levels > 2).sum()))


@dataclass(frozen=True)
class UnequalSpreads:
    """The error rates that pooling would give, or None where they can be tolerated."""

    of_rows: float | None
    of_units: float | None = None
    unit: int = 0  # which of the nested groupings


def unequal_spreads(
    cells: Cells, level: Array, factor: Factor, nested: list[Array], crossing: list[Array]
) -> UnequalSpreads:
    """`nested` and `crossing` hold the codes of groupings that lie within the levels, or do not."""
    left = cells.mean - _means(cells, cells.mean, level)[level]
    for codes in crossing:
        left -= _means(cells, left, codes, shrinkage=1.0)[codes]
    if not nested:
        rates = rates_of_rows(cells, left, np.zeros_like(level), level, factor)
        return UnequalSpreads(_unless_tolerated(rates[0]))

    finest, index = max(nested, key=np.max), min(range(len(nested)), key=lambda i: nested[i].max())
    squares = cells.weight * np.square(left - _means(cells, left, finest)[finest]) + cells.scatter
    noise_df = np.bincount(level, cells.count) - np.bincount(_levels_of(finest, level))
    noise = np.bincount(level, squares) / np.maximum(noise_df, 1)
    pooled_noise = noise @ noise_df / noise_df.sum()

    # The widest grouping's units are the replicates, so their means are what a test pools.
    level_of, means = _levels_of(nested[index], level), _means(cells, left, nested[index])
    units = np.bincount(level_of)
    share = np.bincount(level_of, 1 / np.bincount(nested[index], cells.weight)) / units  # of noise
    means -= (np.bincount(level_of, means) / units)[level_of]
    seen = np.bincount(level_of, means**2) / np.maximum(units - 1, 1)
    between = max((seen - noise * share) @ (units - 1) / max((units - 1).sum(), 1), 0)
    assumed, apart = between + pooled_noise * share, between + noise * share
    with np.errstate(all="ignore"):
        of_rows = _unless_tolerated(
            _rates(apart, assumed, units, factor, noise / pooled_noise, noise_df)
        )
        assumed = assumed if of_rows is None else apart
        of_units = _rates(seen, assumed, units, factor, seen / assumed, units - 1)
    return UnequalSpreads(of_rows, _unless_tolerated(of_units), index)


def rates_of_rows(
    cells: Cells, values: Array, slice_of: Array, level: Array, factor: Factor
) -> Array:
    """Where rows are the replicates: the error rate in each slice, were their spreads pooled."""
    shape = int(slice_of.max()) + 1, factor.width
    pair = slice_of * np.intp(factor.width) + level

    def total(each: Array) -> Array:
        return np.bincount(pair, each, shape[0] * shape[1]).reshape(shape)

    with np.errstate(all="ignore"):
        rows, weight = total(cells.count), total(cells.weight)
        centred = values - (total(cells.weight * values) / weight).ravel()[pair]
        squares, df = total(cells.weight * centred**2 + cells.scatter), np.maximum(rows - 1, 0)
        pooled = squares.sum(axis=1, keepdims=True) / df.sum(axis=1, keepdims=True)
        ratios, scale = squares / df / pooled, rows / weight
        return _rates(ratios * scale, scale, rows, factor, ratios, df)


def is_tolerated(rates: Array) -> Array:
    return ~((rates < TOLERATED[0]) | (rates > TOLERATED[1]))


def needs_full_slopes(cells: Cells, level: Array, unit: Array, width: int) -> bool:
    """Whether the units' gaps vary so unequally that one variance for them all would mislead.

    It is the repeated-measures F test's lack of sphericity, by Huynh and Feldt's estimate.
    """
    if not 3 <= width <= MOST_FULL_SLOPES:
        return False
    pair, size = unit * np.intp(width) + level, (int(unit.max()) + 1) * width
    weight, means = (
        np.bincount(pair, cells.weight, size),
        _means(cells, cells.mean, pair, size=size),
    )
    complete = weight.reshape(-1, width).all(axis=1)
    n, df = int(complete.sum()), width - 1
    if n < 3 * width:
        return False
    squares = cells.weight @ np.square(cells.mean - means[pair]) + cells.scatter.sum()
    noise = squares / (cells.count.sum() - np.count_nonzero(weight))
    gaps = np.linalg.svd(np.eye(width) - 1 / width)[0][:, :-1]
    seen = np.cov(means.reshape(-1, width)[complete] @ gaps, rowvar=False)
    assumed = gaps.T * (noise / weight.reshape(-1, width)[complete]).mean(axis=0) @ gaps
    assumed += np.eye(df) * max(np.trace(seen - assumed) / df, 0)
    ratio = np.linalg.lstsq(assumed, seen)[0]
    biased = np.trace(ratio) ** 2 / (np.vdot(ratio, ratio.T) + 1e-100)
    shape = np.clip((n * biased - 2) / (n - 1 - biased), 1, df)
    return bool(
        chi_square_p_value(chi_square_quantile(0.05, df) * shape / df, shape) > TOLERATED[1]
    )


def _rates(
    true: Array, assumed: Array, units: Array, factor: Factor, ratios: Array, df: Array
) -> Array:
    """The error rate at 5%, of the overall test or the default contrast, whichever is further off.

    All are (..., levels). A level's mean is that of `units`, each with the `true` variance, and the
    test takes it to be `assumed`. The statistic is then about a scaled chi-square (Box, 1954).
    `ratios` are the evidence: variances on `df` degrees of freedom, over their pooled value.
    """
    present = units > 0
    levels = present.sum(axis=-1)
    with np.errstate(all="ignore"):
        true, assumed = (np.where(present, each / units, 0) for each in (true, assumed))
        excess, precision = (np.where(present, each / assumed, 0) for each in (true, 1))
        share = precision / precision.sum(axis=-1, keepdims=True)
        mean = np.vecdot(excess, 1 - share)
        square = np.vecdot(excess**2, 1 - 2 * share) + np.vecdot(excess, share) ** 2
        rates = chi_square_p_value(
            chi_square_quantile(0.05, levels - 1) * mean / square, mean**2 / square
        )
        if contrast := default_contrast(factor):
            weights = contrast.weights(factor.suffixes, present) ** 2
            stretch = np.vecdot(weights, assumed) / np.vecdot(weights, true)
            own = chi_square_p_value(chi_square_quantile(0.05, 1) * stretch, 1)
            rates = np.where(np.abs(own - 0.05) > np.abs(rates - 0.05), own, rates)
        # Bartlett's test. A level with very few units, or only one value, has no spread to
        # estimate.
        bartlett = np.where(present, df * (ratios - 1 - np.log(ratios)), 0).sum(axis=-1)
        least_df = np.where(present, df, np.inf).min(axis=-1)
        enough = least_df >= np.where(levels > 2, FEW_DF, 2)
        enough &= ~(present & ~(ratios > 1e-6)).any(axis=-1)
        may_differ = (least_df < FEW_DF) | (chi_square_p_value(bartlett, levels - 1) < CHANCE)
        return np.where(enough & may_differ, rates, 0.05)


def _unless_tolerated(rate: Array) -> float | None:
    return None if is_tolerated(rate) else float(rate)


def _means(
    cells: Cells, values: Array, codes: Array, shrinkage: float = 0.0, size: int = 0
) -> Array:
    """Of each code's cells, as if it had `shrinkage` more rows at zero."""
    prior = shrinkage * cells.weight.sum() / cells.count.sum() + 1e-100
    return np.bincount(codes, cells.weight * values, size) / (
        np.bincount(codes, cells.weight, size) + prior
    )


def _levels_of(unit: Array, level: Array) -> Array:
    of_unit = np.empty(int(unit.max()) + 1, np.intp)
    of_unit[unit] = level
    return of_unit
