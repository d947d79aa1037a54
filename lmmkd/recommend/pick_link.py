"""From an item's linear score to the chance that the user picks it.

    logit chance = a + b logit(share) + c lift + d (score − share)
    lift = asinh(score / share) − asinh(1)

`lift` is near log(score / share), but is defined for a score below zero. The four coefficients
depend on how many of the user's ratings are known. They come from past users, replayed with that
many ratings shown, so the chance is that of finding the item among such a user's other ratings.
Where who picks what has no pattern, c and d come out near zero and popularity decides.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from lmmkd.recommend.history import Person
from lmmkd.recommend.scorer import expit, logit

KNOTS = np.array([0, 1, 3, 10, 20, 40, 100, 300])  # Known ratings. Between them, interpolate.
# Up to this many known ratings, a user is new, and any number more may follow. A longer history is
# taken to be most of what its user will rate: only users with under twice as many are replayed.
FIRST_RATINGS = 20
UNFITTED = np.tile([0.0, 1.0, 1.0, 0.0], (len(KNOTS), 1))
SAMPLED_ITEMS = 300
# Each knot's coefficients are drawn towards those of the knot before, with this precision.
PRIOR_PRECISION = 10.0
FEWEST_USERS = 10  # With fewer to replay, a knot keeps the coefficients of the one before.

type Scores = Callable[[Person, np.ndarray], np.ndarray]  # For one user, of the items given.


def chances(link: np.ndarray, known: int, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """link (knots, 4); scores and shares (items,)."""
    return expit((_knot_weights(known) @ link).astype(np.float32) @ _terms(scores, shares))


def fit(
    scores: Scores, shares: np.ndarray, people: list[Person], rng: np.random.Generator
) -> np.ndarray:
    """(knots, 4) from `people`, whom `scores` has not been trained on, in the order to show."""
    # Popular items fill the lists, so the sample leans to them. Sampling on a term biases nothing.
    size = min(SAMPLED_ITEMS, len(shares))
    items = rng.choice(len(shares), size, replace=False, p=shares / shares.sum(dtype=float))
    picked = [np.isin(items, person.items) for person in people]
    link, coefficients = [], UNFITTED[0]
    for known in KNOTS:
        terms, outcomes = [], []
        limit = np.inf if known <= FIRST_RATINGS else 2 * known
        for person, is_picked in zip(people, picked, strict=True):
            if known < len(person.items) < limit:
                shown = person.taking(slice(known))
                unseen = (items != shown.items[:, None]).all(axis=0)
                terms.append(_terms(scores(shown, items), shares[items])[:, unseen])
                outcomes.append(is_picked[unseen])
        if len(terms) >= FEWEST_USERS:
            coefficients = _regress(np.hstack(terms), np.concatenate(outcomes), coefficients)
        link.append(coefficients)
    return np.array(link)


@lru_cache(1024)
def _knot_weights(known: int) -> np.ndarray:
    return np.array([np.interp(known, KNOTS, unit) for unit in np.eye(len(KNOTS))])


def _terms(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(4, items)."""
    lift = np.arcsinh(scores / shares) - np.float32(np.arcsinh(1))
    return np.array([np.ones_like(shares), logit(shares), lift, scores - shares])


def _regress(terms: np.ndarray, outcomes: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Logistic regression of (rows,) on (4, rows). No slope is negative, so more is never less."""
    from scipy.optimize import minimize

    terms = terms.astype(np.float64)
    observed = terms @ outcomes

    def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        odds, shift = coefficients @ terms, coefficients - prior
        normaliser = (np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))).sum()
        loss = normaliser - coefficients @ observed + PRIOR_PRECISION * shift @ shift / 2
        return loss, terms @ expit(odds) - observed + PRIOR_PRECISION * shift

    bounds = [(None, None)] + [(0, None)] * (len(prior) - 1)
    return minimize(loss_and_gradient, prior, jac=True, bounds=bounds, method="L-BFGS-B").x
