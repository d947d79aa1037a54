"""Splitting a history into what methods may learn from and what they are scored on."""

from dataclasses import dataclass, replace

import numpy as np

from lmmkd.errors import DataError
from lmmkd.recommend.history import History, Person

LARGEST_SHARE = 0.2  # Of the users, to hold out.
FEWEST_USERS = 10  # To score on.
WARM_SHARE = 0.1
MOST_WARM_USERS = 10_000


@dataclass(frozen=True)
class Case:
    """One user's test. A method sees `shown` and `items`, never `ratings`."""

    shown: Person  # In the order in which the ratings are revealed.
    items: np.ndarray
    ratings: np.ndarray

    def revealing(self, count: int | None) -> Person:
        """The user with their first `count` ratings; with all that are shown for None."""
        return self.shown.taking(slice(count))

    def unrevealed(self, count: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The items and ratings that `revealing(count)` leaves out."""
        later = self.shown.taking(slice(len(self.shown.items) if count is None else count, None))
        return np.append(later.items, self.items), np.append(later.ratings, self.ratings)


@dataclass(frozen=True)
class Split:
    training: History
    cases: list[Case]
    steps: tuple[int | None, ...]  # Arguments for `Case.revealing`.
    notes: list[str]

    def with_at_most(self, cases: int) -> Split:
        """With evenly spaced cases."""
        return replace(self, cases=self.cases[:: -(-len(self.cases) // cases)])


def cold_split(
    history: History, held_out: int, revealed: list[int], seed: int, in_time: bool = False
) -> Split:
    """Hold out whole users. Every step is scored on the ratings after the last one revealed."""
    counts, notes = history.user_counts, []
    steps = [step for step in revealed if _most_held_out(counts, step) >= FEWEST_USERS]
    if not steps:
        raise DataError(
            f"Too few users to evaluate: it takes {FEWEST_USERS / LARGEST_SHARE:.0f}, of whom "
            f"{2 * FEWEST_USERS} have more than {revealed[0]} ratings."
        )
    last = steps[-1]
    if steps != revealed:
        notes.append(f"Too few users have enough ratings to reveal more than {last}.")
    eligible = np.flatnonzero(counts > last)
    if len(eligible) < history.n_users:
        notes.append(
            f"Only the {len(eligible):,} of {history.n_users:,} users who have more than {last} "
            "ratings could be held out."
        )
    size = min(held_out, _most_held_out(counts, last))
    if size < held_out:
        notes.append(f"Held out {size:,} users, not {held_out:,}, to leave enough to learn from.")

    rng = np.random.default_rng(seed)
    chosen = rng.permutation(eligible)[:size]
    people = [history.replay(user, rng, in_time) for user in chosen]
    cases = [_case(person, slice(last), slice(last, None)) for person in people]
    stays = np.ones(history.n_users, bool)
    stays[chosen] = False
    return Split(history.subset(history.per_rating(stays)), cases, tuple(steps), notes)


def warm_rows(history: History, seed: int, in_time: bool = False) -> np.ndarray:
    """(ratings,) true for a random tenth or, if `in_time`, for as many of each user's latest."""
    rng = np.random.default_rng(seed)
    hidden = rng.random(len(history.ratings)) < WARM_SHARE
    if in_time and history.times is not None:
        users = history.per_rating(np.arange(history.n_users, dtype=np.int32))
        earliest_first = np.lexsort((rng.random(len(users)), history.times, users))
        hidden[earliest_first] = hidden[np.lexsort((hidden, users))]
    return hidden


def warm_split(history: History, seed: int, in_time: bool = False) -> Split:
    """Hold out a tenth of the ratings, and reveal all the others."""
    hidden = warm_rows(history, seed, in_time)
    users, notes = np.flatnonzero(history.user_sums(hidden)), []
    if len(users) < FEWEST_USERS:
        raise DataError(
            f"Too few ratings to evaluate: a tenth of them must come from {FEWEST_USERS} users."
        )
    if len(users) > MOST_WARM_USERS:
        notes.append(f"Scored a random {MOST_WARM_USERS:,} of the {len(users):,} users.")
        users = np.random.default_rng([seed, 1]).choice(users, MOST_WARM_USERS, replace=False)
    hides = np.split(hidden, history.starts[1:-1])
    cases = [_case(history.person(user), ~hides[user], hides[user]) for user in users.tolist()]
    return Split(history.subset(~hidden), cases, (None,), notes)


def _most_held_out(counts: np.ndarray, revealed: int) -> int:
    """Half of the active users stay, or training would see only the inactive ones."""
    return min(int(LARGEST_SHARE * len(counts)), int((counts > revealed).sum()) // 2)


def _case(person: Person, shown: np.ndarray | slice, hidden: np.ndarray | slice) -> Case:
    return Case(person.taking(shown), person.items[hidden], person.ratings[hidden])
