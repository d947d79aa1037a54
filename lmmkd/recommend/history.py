"""What every method learns from, as arrays: past users, their ratings, and item features."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

UNKNOWN = -1  # The code of an attribute that a user did not give.


@dataclass(frozen=True)
class Person:
    """All that a method may know about the user whom it scores."""

    attributes: np.ndarray  # (attributes,) level codes, or UNKNOWN
    items: np.ndarray  # (ratings,) distinct item codes
    ratings: np.ndarray  # (ratings,) float32

    def anonymous(self) -> Self:
        return replace(self, attributes=np.full_like(self.attributes, UNKNOWN))

    def taking(self, positions: np.ndarray | slice) -> Person:
        """The same user with only these of their ratings, in this order."""
        return Person(self.attributes, self.items[positions], self.ratings[positions])


@dataclass(frozen=True)
class History:
    """Ratings sorted by user, at most one for each user and item. Every user has one or more."""

    starts: np.ndarray  # (users + 1,) where each user's ratings begin
    items: np.ndarray  # (ratings,) int32 item codes
    ratings: np.ndarray  # (ratings,) float32
    attributes: np.ndarray  # (users, attributes) level codes, or UNKNOWN
    n_levels: np.ndarray  # (attributes,)
    features: np.ndarray  # (items, features) bool; may have no columns
    like: float
    times: np.ndarray | None = None  # (ratings,) when each was given, if known. Never saved.

    @property
    def n_users(self) -> int:
        return len(self.attributes)

    @property
    def n_items(self) -> int:
        return len(self.features)

    @cached_property
    def user_counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def item_counts(self) -> np.ndarray:
        return np.bincount(self.items, minlength=self.n_items)

    @cached_property
    def liked(self) -> np.ndarray:
        return self.is_like(self.ratings)

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The lowest and highest rating."""
        return float(self.ratings.min()), float(self.ratings.max())

    @cached_property
    def like_boundary(self) -> float:
        """Halfway between the highest rating that is no like and the lowest that is one."""
        return float(self.ratings[~self.liked].max() + self.ratings[self.liked].min()) / 2

    @cached_property
    def class_moments(self) -> list[tuple[float, float]]:
        """The mean and variance of the ratings that are no like, then of those that are."""
        classes = self.ratings[~self.liked], self.ratings[self.liked]
        return [(part.mean(dtype=float), part.var(dtype=float)) for part in classes]

    def is_like(self, ratings: np.ndarray) -> np.ndarray:
        return ratings >= np.float32(self.like)

    def person(self, user: int) -> Person:
        rows = slice(self.starts[user], self.starts[user + 1])
        return Person(self.attributes[user], self.items[rows], self.ratings[rows])

    def replay(self, user: int, rng: np.random.Generator, in_time: bool = False) -> Person:
        """The user with their ratings shuffled or, if `in_time`, as given, with ties shuffled."""
        order = rng.permutation(self.user_counts[user])
        if in_time and self.times is not None:
            order = order[np.argsort(self.times[self.starts[user] + order], kind="stable")]
        return self.person(user).taking(order)

    def per_rating(self, by_user: np.ndarray) -> np.ndarray:
        """(users,) to (ratings,)."""
        return np.repeat(by_user, self.user_counts)

    def user_sums(self, by_rating: np.ndarray) -> np.ndarray:
        """(ratings,) to (users,)."""
        return np.add.reduceat(by_rating, self.starts[:-1], dtype=np.float64)

    def matrix(self, by_rating: np.ndarray | None = None) -> csr_array:
        """Sparse (users, items), holding `by_rating`, or else a one for each rating."""
        from scipy.sparse import csr_array

        if by_rating is None:
            by_rating = np.ones_like(self.ratings)
        values = by_rating.astype(np.float32, copy=False)
        return csr_array((values, self.items, self.starts), shape=(self.n_users, self.n_items))

    def subset(self, keep: np.ndarray) -> Self:
        """Only the ratings where `keep` (ratings,) is true, and the users who still have one."""
        counts = self.user_sums(keep).astype(np.int32)
        return replace(
            self,
            starts=starts_of(counts[counts > 0]),
            items=self.items[keep],
            ratings=self.ratings[keep],
            attributes=self.attributes[counts > 0],
            times=None if self.times is None else self.times[keep],
        )


def starts_of(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
