"""Ratings as a sparse matrix of users by items, and the variances that weigh them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lmmkd.arrays import Array

SWEEPS = 25
LEAST_SHARE = 1e-6  # of the ratings' variance, so that no weight is infinite


class Variances(NamedTuple):
    noise: float
    user: float
    item: float


@dataclass(frozen=True, eq=False)
class Grid:
    """One rating for each pair that has any. Nothing here depends on the users' attributes."""

    ratings: sparse.csr_array  # (users, items); a stored zero is a rating

    @staticmethod
    def of(user: Array, item: Array, rating: Array) -> Grid:
        """Repeats of a pair become their mean, since they are not independent. All are centred."""
        ratings = sparse.coo_array((rating - rating.mean(), (user, item))).tocsr()
        if ratings.nnz < len(rating):
            ratings.data /= sparse.coo_array((np.ones(len(user)), (user, item))).tocsr().data
        return Grid(ratings)

    def of_users(self, chosen: Array) -> Grid:
        return Grid(self.ratings[np.flatnonzero(chosen)])

    def holding(self, values: Array) -> sparse.csr_array:
        """The same pairs, with these values (ratings,)."""
        own = self.ratings
        return sparse.csr_array((values, own.indices, own.indptr), own.shape)

    def at_users(self, values: Array) -> Array:
        """From (users,) to (ratings,)."""
        return np.repeat(values, self.user_counts)

    def at_items(self, values: Array) -> Array:
        return values.take(self.ratings.indices)

    @cached_property
    def rated(self) -> sparse.csr_array:
        return self.holding(np.ones(self.ratings.nnz))

    @cached_property
    def raters(self) -> sparse.csc_array:
        return self.rated.T

    @cached_property
    def user_counts(self) -> Array:
        return np.diff(self.ratings.indptr)

    @cached_property
    def item_counts(self) -> Array:
        return self.raters @ np.ones(self.ratings.shape[0])

    @cached_property
    def user_sums(self) -> Array:
        return self.ratings @ np.ones(self.ratings.shape[1])

    @cached_property
    def item_sums(self) -> Array:
        return self.ratings.T @ np.ones(self.ratings.shape[0])

    @cached_property
    def baseline(self) -> tuple[Variances, Array]:
        """The variances of `rating = user + item + noise`, and the items' effects (items,).

        Each sweep shrinks the users' and the items' mean residuals, and sets each variance to its
        effects' sum of squares over their degrees of freedom, which are the shrinkage factors. That
        is close to the likelihood's optimum, and these variances only weigh: tests find their own.
        """
        squares, size = self.ratings.data @ self.ratings.data, self.ratings.nnz
        least = LEAST_SHARE * squares / size
        found, items = Variances(*[squares / size / 3] * 3), np.zeros(self.ratings.shape[1])
        for _ in range(SWEEPS):
            per_user = 1 / (self.user_counts + found.noise / found.user)
            per_item = 1 / (self.item_counts + found.noise / found.item)
            users = per_user * (self.user_sums - self.rated @ items)
            left = self.item_sums - self.raters @ users
            items = per_item * left
            unexplained = squares - users @ (2 * self.user_sums - self.user_counts * users)
            unexplained -= items @ (2 * left - self.item_counts * items)
            user_df, item_df = per_user @ self.user_counts, per_item @ self.item_counts
            found = Variances(
                max(unexplained / max(size - user_df - item_df, 1), least),
                max(users @ users / user_df, least),
                max(items @ items / item_df, least),
            )
        return found, items
