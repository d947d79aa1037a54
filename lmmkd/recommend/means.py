"""The baselines: what past users, or past users like this one, made of each item."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from lmmkd.recommend.history import UNKNOWN, History, Person
from lmmkd.recommend.scorer import Prediction, Scorer

# An item's variance starts from that of all ratings, which counts as this many of its own.
VARIANCE_PRIOR_RATINGS = 5
CACHED_GROUPS = 256


@dataclass(frozen=True)
class ItemMean(Scorer):
    """An item's mean rating and share of likes; those of all ratings where it has none."""

    def predict(self, person: Person, items: np.ndarray) -> Prediction:
        return Prediction(*self._everyone[:, items])

    @cached_property
    def _everyone(self) -> np.ndarray:
        ratings, liked = self.history.ratings, self.history.liked
        overall = [ratings.mean(dtype=float), ratings.std(dtype=float), liked.mean()]
        return _summarise(self.history, slice(None), np.array(overall)[:, None])


@dataclass(frozen=True)
class GroupMean(ItemMean):
    """The same among users who share every attribute given; the item mean where there are none."""

    def predict(self, person: Person, items: np.ndarray) -> Prediction:
        return Prediction(*self._group(tuple(person.attributes))[:, items])

    @cached_property
    def _group(self) -> Callable[[tuple[int, ...]], np.ndarray]:
        @lru_cache(CACHED_GROUPS)
        def summary(attributes: tuple[int, ...]) -> np.ndarray:
            members = like_for_like(self.history, np.array(attributes))
            if members.all():
                return self._everyone
            return _summarise(self.history, self.history.per_rating(members), self._everyone)

        return summary


def like_for_like(history: History, attributes: np.ndarray) -> np.ndarray:
    """(users,) true for past users who match on every attribute that is known."""
    known = attributes != UNKNOWN
    return (history.attributes[:, known] == attributes[known]).all(axis=1)


def _summarise(history: History, rows: np.ndarray | slice, fallback: np.ndarray) -> np.ndarray:
    """(3, items): the fields of a Prediction from the ratings in `rows`, else from `fallback`."""
    items, ratings = history.items[rows], history.ratings[rows]
    counts = np.bincount(items, minlength=history.n_items)

    def average(values: np.ndarray) -> np.ndarray:
        return np.bincount(items, values, history.n_items) / np.maximum(counts, 1)

    mean = average(ratings)
    squares = counts * average((ratings - mean[items]) ** 2)
    variance = (squares + VARIANCE_PRIOR_RATINGS * fallback[1] ** 2) / (
        counts + VARIANCE_PRIOR_RATINGS - 1
    )
    spread = np.sqrt(variance * (1 + 1 / np.maximum(counts, 1)))
    return np.where(counts > 0, [mean, spread, average(history.liked[rows])], fallback)
