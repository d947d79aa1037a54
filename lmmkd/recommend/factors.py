"""Variational EM for  rating = user_u + item_i + w_i'z_u + noise,  with normal priors on all.

Given one side, the other is a mixed model with random slopes, so one routine updates either.
A member of a side is the vector (bias, factors, 1). Its partners see it with the ends swapped, as
(1, factors, bias), and a rating is the dot product of the two. A member's normal equations are
then the sum of its partners' second moments: one sparse product with a table of packed triangles,
which takes no memory for each rating.
"""

import os
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from lmmkd.progress import Progress

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SWEEPS = 10
# The middle sweeps take steps this much longer than EM would, so that fewer are needed.
OVERRELAXATION = 1.7
BLOCK = 256
# A member's noise variance starts from the pooled one, which counts as this many of its ratings.
NOISE_PRIOR_RATINGS = 60
START_SPREAD = 0.15
MAX_THREADS = 8


class Side:
    """The users or the items: their prior, and the current posterior of each.

    ratings: sparse (members, partners), standardised.
    covariates: (members, columns), the first an intercept. The others get the ridge `penalty`.
    start: (members, 1 + rank) biases and factors to begin from.
    """

    def __init__(
        self, ratings: csr_array, covariates: np.ndarray, penalty: float, start: np.ndarray
    ) -> None:
        members, size = start.shape
        self.blocks = [
            (slice(first, first + BLOCK), ratings[first : first + BLOCK])
            for first in range(0, members, BLOCK)
        ]
        self.counts = np.diff(ratings.indptr)
        self.covariates = covariates
        ridge = np.diag([0.0] + [penalty] * (covariates.shape[1] - 1))
        self.regression = np.linalg.inv(covariates.T @ covariates + ridge)

        self.prior_means = np.zeros((members, size))
        self.prior_covariance = np.eye(size) * 0.1
        self.means = start
        self.mean_covariance = np.zeros((size, size))  # of the posteriors, averaged over members
        self.uncertainty = np.zeros(members)  # the variance that a posterior adds to a rating
        # The precision of a rating is the product of its user's and its item's.
        self.precision = np.ones(members, np.float32)

        rows, columns = np.triu_indices(size + 1)
        self._unpack = np.zeros((size + 1, size + 1), np.intp)
        self._unpack[rows, columns] = self._unpack[columns, rows] = np.arange(len(rows))
        swap = np.r_[size, 1:size, 0]
        self._pack = swap[rows] * (size + 1) + swap[columns]
        # (members, triangle) second moments as the partners see them, times `precision`.
        self.moments = np.empty((members, len(rows)), np.float32)
        for block, _ in self.blocks:
            self.moments[block] = self._packed(_second_moments(start[block], 0))

    def update(self, partner: Side, step: float, pool: Executor) -> None:
        """The E step for every member, then the M step for the prior and the noise."""
        size = self.means.shape[1]
        prior_precision = np.linalg.inv(self.prior_covariance)
        # The row of the moments that belongs to the constant holds the means.
        partner_means = np.ascontiguousarray(partner.moments[:, self._unpack[0]])
        typical = (partner.moments.mean(axis=0) / partner.precision.mean())[self._unpack]
        errors = np.empty(len(self.means))

        def update_block(rows: slice, ratings: csr_array) -> np.ndarray:
            gram = (_holding(ratings, np.ones_like(ratings.data)) @ partner.moments).take(
                self._unpack, axis=1
            )
            products = ratings @ partner_means
            squares = _holding(ratings, ratings.data**2) @ partner.precision

            own = self.precision[rows, None]
            covariance = np.linalg.inv(gram[:, :size, :size] * own[:, None] + prior_precision)
            pull = own * (products - gram[:, size])[:, :size]
            pull = pull + self.prior_means[rows] @ prior_precision
            best = (covariance @ pull[:, :, None])[:, :, 0]
            self.means[rows] += step * (best - self.means[rows])

            moments = _second_moments(self.means[rows], covariance)
            errors[rows] = (
                squares
                - 2 * np.vecdot(products, moments[:, size])
                + np.einsum("nij,nij->n", moments, gram)
            )
            self.moments[rows] = self._packed(moments)
            self.uncertainty[rows] = np.tensordot(covariance, typical[:size, :size])
            return covariance.sum(axis=0)

        covariances = pool.map(update_block, *zip(*self.blocks, strict=True))
        self.mean_covariance = np.sum(list(covariances), axis=0) / len(self.means)

        self.prior_means = self.covariates @ (self.regression @ (self.covariates.T @ self.means))
        residuals = self.means - self.prior_means
        self.prior_covariance = residuals.T @ residuals / len(residuals) + self.mean_covariance

        errors = np.maximum(errors, 1e-4 * self.counts)
        pooled = errors.sum() / self.counts.sum()
        weight = NOISE_PRIOR_RATINGS
        self.precision = ((weight + self.counts) / (weight * pooled + errors)).astype(np.float32)
        self.moments *= self.precision[:, None]

    def _packed(self, moments: np.ndarray) -> np.ndarray:
        return moments.reshape(len(moments), -1).take(self._pack, axis=1)


def fit_sides(users: Side, items: Side, progress: Progress) -> None:
    """Alternate between the sides. Blocks are fixed, so the thread count changes no result."""
    from threadpoolctl import threadpool_limits

    threads = min(os.cpu_count() or 1, MAX_THREADS)
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        for sweep in range(SWEEPS):
            step = OVERRELAXATION if 1 < sweep < SWEEPS - 2 else 1.0
            users.update(items, step, pool)
            items.update(users, step, pool)
            progress("Fitting the mixed model", sweep + 1, SWEEPS)


def _second_moments(means: np.ndarray, covariance: np.ndarray | float) -> np.ndarray:
    """(members, size + 1, size + 1) expected outer products of (bias, factors, 1)."""
    vectors = np.column_stack([means, np.ones(len(means))]).astype(np.float32)
    moments = vectors[:, :, None] * vectors[:, None, :]
    moments[:, :-1, :-1] += covariance
    return moments


def _holding(pattern: csr_array, values: np.ndarray) -> csr_array:
    return type(pattern)((values, pattern.indices, pattern.indptr), shape=pattern.shape)
