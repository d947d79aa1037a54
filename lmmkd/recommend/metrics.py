"""Scores of predictions, with standard errors that take the user as the unit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmmkd.recommend.history import History
from lmmkd.recommend.holdout import Case
from lmmkd.recommend.scorer import Prediction

NDCG_DEPTH = 10
INTERVAL_LEVEL = 0.9
CALIBRATION_BINS = 10


class Truth:
    """The hidden ratings of all cases, end to end. Predictions come in the same order."""

    def __init__(self, cases: list[Case], training: History) -> None:
        self.ratings = np.concatenate([case.ratings for case in cases]).astype(float)
        self.liked = training.is_like(self.ratings)
        self.counts = np.array([len(case.ratings) for case in cases])
        self.users = np.repeat(np.arange(len(cases)), self.counts)
        self.scale = training.scale

    def scores(self, prediction: Prediction) -> dict[str, float]:
        """RMSE, accuracy and coverage are pooled; the Brier score and NDCG are means of users'."""
        chance = prediction.like_probability
        lower, upper = prediction.interval(INTERVAL_LEVEL, self.scale)
        covered = (lower <= self.ratings) & (self.ratings <= upper)
        ideal = self._ideal_gain
        estimates = {
            "rmse": self.rmse(prediction),
            "brier": ratio(self._sums((chance - self.liked) ** 2) / self.counts),
            "accuracy": ratio(self._sums((chance > 0.5) == self.liked), self.counts),
            "ndcg": ratio(self._gain(prediction.rating)[ideal > 0] / ideal[ideal > 0]),
            "coverage": ratio(self._sums(covered), self.counts),
        }
        return figures(estimates)

    def rmse(self, prediction: Prediction) -> Estimate:
        mse = ratio(self._sums((prediction.rating - self.ratings) ** 2), self.counts)
        root = np.sqrt(mse.value)
        return Estimate(float(root), mse.influence / (2 * root or 1))

    def calibration(self, prediction: Prediction) -> dict[str, np.ndarray]:
        """For each tenth of the probability scale that is used: the mean chance, and the truth."""
        chance = prediction.like_probability
        bins = np.minimum((chance * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        counts = np.bincount(bins)
        used = counts > 0
        return {
            "predicted": np.bincount(bins, chance)[used] / counts[used],
            "observed": np.bincount(bins, self.liked)[used] / counts[used],
            "count": counts[used],
        }

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.users, values)

    def _gain(self, scores: np.ndarray) -> np.ndarray:
        """(users,) discounted gain of the top items by `scores`. Tied items share their places."""
        order = np.lexsort((-scores, self.users))
        gains = np.maximum(self.ratings[order] - self.scale[0], 0)
        is_new = (np.diff(scores[order]) != 0) | (np.diff(self.users) != 0)
        ties = np.concatenate([[0], np.cumsum(is_new)])
        shared = (np.bincount(ties, gains) / np.bincount(ties))[ties]
        return self._sums(shared * self._discounts)

    @cached_property
    def _ideal_gain(self) -> np.ndarray:
        return self._gain(self.ratings)

    @cached_property
    def _discounts(self) -> np.ndarray:
        places = np.arange(len(self.users)) - np.searchsorted(self.users, self.users)
        return (places < NDCG_DEPTH) / np.log2(places + 2)


@dataclass(frozen=True)
class Estimate:
    value: float
    influence: np.ndarray  # (users,) each user's share of the error, to first order

    @property
    def std_error(self) -> float:
        users = len(self.influence)
        return float(np.sqrt(self.influence @ self.influence * users / max(users - 1, 1)))

    def __sub__(self, other: Estimate) -> Estimate:
        """A paired difference: both were measured on the same users."""
        return Estimate(self.value - other.value, self.influence - other.influence)


def ratio(sums: np.ndarray, counts: np.ndarray | None = None) -> Estimate:
    """The ratio of two totals over users; with no `counts`, a mean."""
    counts = np.ones(len(sums)) if counts is None else counts
    total = max(counts.sum(), 1)
    value = sums.sum() / total
    return Estimate(float(value), (sums - value * counts) / total)


def figures(estimates: dict[str, Estimate]) -> dict[str, float]:
    """Each value under its name, and its standard error under that name with "_se"."""
    values = {name: estimate.value for name, estimate in estimates.items()}
    return values | {f"{name}_se": estimate.std_error for name, estimate in estimates.items()}
