"""An estimate's error, with the users and the items both as its replicates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lmmkd.arrays import Array

FEWEST_USERS = 5  # on each side of a test
FEWEST_ITEMS = 3  # to show how a gap varies among items


class Tests(NamedTuple):
    """Each is (slices,). The estimate is NaN where there is too little to test."""

    estimate: Array
    std_error: Array
    df: Array


class Scatter(NamedTuple):
    """The variance of one side's mean, as its users show it and as the model has it."""

    seen: Array
    assumed: Array
    df: Array

    @staticmethod
    def of(influence: Array, weight: Array, assumed: Array) -> Scatter:
        """From each user's part in the mean's error, and weight in the mean; both (users, slices).

        A user's residual is too small by that user's share of the weight. Unequal weights leave
        fewer degrees of freedom than there are users (Kish).
        """
        share = weight / weight.sum(axis=0)
        seen = (influence**2 / np.maximum(1 - share, 1e-9)).sum(axis=0)
        return Scatter(seen, assumed, 1 / np.square(share).sum(axis=0) - 1)


def between_users(first: Scatter, second: Scatter) -> tuple[Array, Array]:
    """The variance of the difference of two means, and that figure's own variance, halved.

    It is Welch's, except that neither side is taken to be less spread than both are together. A
    few people who all gave five stars would otherwise make a finding with no error at all.
    """
    pooled = sum(side.df * side.seen / side.assumed for side in (first, second))
    pooled = pooled / (first.df + second.df)
    own = [np.maximum(side.seen, pooled * side.assumed) for side in (first, second)]
    is_enough = np.minimum(first.df, second.df) >= FEWEST_USERS - 2
    variance = np.where(is_enough & (pooled > 1e-9), own[0] + own[1], np.nan)
    return variance, own[0] ** 2 / first.df + own[1] ** 2 / second.df


def with_both_as_replicates(
    estimate: Array, scatters: Sequence[Scatter], of_items: Array, items_unsureness: Array
) -> Tests:
    """`of_items` is the variance that the items add. The noise is in the users' scatter already."""
    variance, unsureness = between_users(*scatters)
    return tests_from(estimate, variance + np.maximum(of_items, 0), unsureness + items_unsureness)


def tests_from(estimate: Array, variance: Array, unsureness: Array) -> Tests:
    """`unsureness` is half the variance of `variance`, which gives Satterthwaite's df."""
    estimate = np.where(np.isfinite(variance), estimate, np.nan)
    return Tests(estimate, np.sqrt(variance), variance**2 / unsureness)
