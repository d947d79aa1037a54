"""Condliff et al.'s collaborative baselines: a weighted vote of past users (eq. 7 to 9)."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lmmkd.recommend.history import Person
from lmmkd.recommend.means import ItemMean
from lmmkd.recommend.scorer import PROBIT_SLOPE, Prediction, expit

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class _Vote(ItemMean):
    """A user's mean vote, plus the weighted mean of how far others' votes are from their means."""

    @abstractmethod
    def _votes(self, ratings: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _weights(self, votes: np.ndarray, shared: csr_array) -> np.ndarray:
        """(users,) from the new user's votes and the rows of `_deviations` for the same items."""

    @cached_property
    def _means(self) -> np.ndarray:
        history = self.history
        return history.user_sums(self._votes(history.ratings)) / history.user_counts

    @cached_property
    def _deviations(self) -> csr_array:
        """Sparse (items, users). A stored zero is a vote at the user's mean."""
        history = self.history
        centred = self._votes(history.ratings) - history.per_rating(self._means)
        return history.matrix(centred).T.tocsr()

    def _poll(self, person: Person, items: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        """The predicted vote on each item, or `fallback` where no rater of it has any weight."""
        votes = self._votes(person.ratings)
        weights = self._weights(votes, self._deviations[person.items]).astype(np.float32)
        raters = self._deviations[items]
        swing = raters @ weights
        raters.data = np.ones_like(raters.data)
        total = raters @ np.abs(weights)
        return np.where(total > 0, votes.mean() + swing / np.where(total > 0, total, 1), fallback)

    def _by_user(self, users: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(users, values, self.history.n_users)


@dataclass(frozen=True)
class Correlation(_Vote):
    """Eq. 7 and 8, dividing by the sum of absolute weights. The item mean below two ratings."""

    def predict(self, person: Person, items: np.ndarray) -> Prediction:
        baseline = super().predict(person, items)
        if len(person.items) < 2:
            return baseline
        rating = self._poll(person, items, baseline.rating)
        chance = expit(PROBIT_SLOPE * (rating - self.history.like_boundary) / baseline.spread)
        return Prediction(np.clip(rating, *self.history.scale), baseline.spread, chance)

    def _votes(self, ratings: np.ndarray) -> np.ndarray:
        return ratings.astype(np.float64)

    def _weights(self, votes: np.ndarray, shared: csr_array) -> np.ndarray:
        users, theirs = shared.indices, shared.data
        own = np.repeat(votes - votes.mean(), np.diff(shared.indptr))
        norms = np.sqrt(self._by_user(users, own**2) * self._by_user(users, theirs**2))
        return self._by_user(users, own * theirs) / np.where(norms > 0, norms, np.inf)


@dataclass(frozen=True)
class Agreement(_Vote):
    """Eq. 9 on likes, weighted by the share of shared items on which two users agree.

    As printed, eq. 9 adds two probabilities and so is usually above 1. Votes are centred here, as
    they are in eq. 8.
    """

    def predict(self, person: Person, items: np.ndarray) -> Prediction:
        baseline = super().predict(person, items)
        if len(person.items) < 2:
            return baseline
        chance = np.clip(self._poll(person, items, baseline.like_probability), 0, 1)
        return Prediction.from_likes(chance, self.history)

    def _votes(self, ratings: np.ndarray) -> np.ndarray:
        return self.history.is_like(ratings).astype(np.float64)

    def _weights(self, votes: np.ndarray, shared: csr_array) -> np.ndarray:
        users = shared.indices
        theirs = np.rint(shared.data + self._means[users])
        agree = np.repeat(votes, np.diff(shared.indptr)) == theirs
        return self._by_user(users, agree) / np.maximum(self._by_user(users), 1)
