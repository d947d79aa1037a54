"""Splitting a history into what methods may learn from and what they are scored on."""

from dataclasses import dataclass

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
        return Person(self.shown.attributes, self.shown.items[:count], self.shown.ratings[:count])


@dataclass(frozen=True)
class Split:
    training: History
    cases: list[Case]
    steps: tuple[int | None, ...]  # Arguments for `Case.revealing`.
    notes: list[str]


def cold_split(history: History, held_out: int, revealed: list[int], seed: int) -> Split:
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
    cases = []
    for user in chosen:
        person = history.person(user)
        cases.append(_case(person, *np.split(rng.permutation(len(person.items)), [last])))
    stays = np.ones(history.n_users, bool)
    stays[chosen] = False
    return Split(history.subset(history.per_rating(stays)), cases, tuple(steps), notes)


def warm_rows(history: History, seed: int) -> np.ndarray:
    """(ratings,) true for a random tenth."""
    return np.random.default_rng(seed).random(len(history.ratings)) < WARM_SHARE


def warm_split(history: History, seed: int) -> Split:
    """Hold out a tenth of the ratings, and reveal all the others."""
    hidden = warm_rows(history, seed)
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


def _case(person: Person, shown: np.ndarray, hidden: np.ndarray) -> Case:
    known = Person(person.attributes, person.items[shown], person.ratings[shown])
    return Case(known, person.items[hidden], person.ratings[hidden])
