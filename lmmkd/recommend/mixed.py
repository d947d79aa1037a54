"""The linear mixed model for cold start, with learned item features.

    rating = item_i + user_u + w_i'z_u + noise
    choice = point_u + unit noise                        see choices.py
    (user_u, z_u, point_u) ~ N(B'x_u, Σ)

Given the items, a new user's ratings and choices are linear observations of one normal vector,
so the posterior is a small solve. The item being scored counts as one more choice: the prediction
is the rating that the user will give if they pick it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from lmmkd.recommend import factors
from lmmkd.recommend.choices import Choices, embed_choices, standardise, whitening
from lmmkd.recommend.covariates import CovariateCoding
from lmmkd.recommend.history import UNKNOWN, History, Person
from lmmkd.recommend.scorer import PROBIT_SLOPE, Prediction, Predictor, Scorer, ScorerOptions, expit

MAX_RANK = 32
USER_PENALTY = 30.0
ITEM_PENALTY = 20.0
# Standardised choice covariates enter at this scale, which shrinks them more than attributes.
CHOICE_SCALE = 0.3
# A new user's noise starts from a typical user's, which counts as this many of their ratings.
NOISE_PRIOR_RATINGS = 20
# What the factors miss in one rating carries over to very similar items: by cosine ** 8.
SIMILARITY_SQUARINGS = 3
MAX_CARRY_OVER = 1.5
SIMILARITY_CELLS = 2**17  # In one block, which then stays in the cache.
CALIBRATION_USERS = 600
CACHED_PRIORS = 512


@dataclass(frozen=True)
class Mixed(Scorer):
    """All but `centre_and_unit` is in standard deviations of the ratings."""

    centre_and_unit: np.ndarray  # (2,)
    item_effects: np.ndarray  # (items,)
    loadings: np.ndarray  # (items, 1 + rank): a one, then w_i
    embedding: np.ndarray  # (items, dimensions) whitened choices
    directions: np.ndarray  # (items, any) unit vectors whose products measure likeness
    noise: np.ndarray  # (items,) variance of a typical user's rating
    coefficients: np.ndarray  # (1 + levels, 1 + rank + dimensions): B
    covariance: np.ndarray  # Σ
    carry_over: np.ndarray  # () how much of what the factors miss reaches similar items
    like_offset: np.ndarray  # () added to the log odds of a like

    @classmethod
    def train(cls, history: History, options: ScorerOptions) -> Mixed:
        rng = np.random.default_rng(options.seed)
        centre, unit = history.ratings.mean(dtype=float), history.ratings.std(dtype=float)
        coding = CovariateCoding.of(history)
        design = coding.design(history.attributes)
        choices = embed_choices(history, rng)
        standard = (history.ratings - np.float32(centre)) / np.float32(unit)
        users, items = _start(history, standard, design, choices, rng)
        factors.fit_sides(users, items, options.progress)

        # Active users give most of the ratings that will be predicted, so they count for more.
        weights = np.sqrt(history.user_counts)
        whiten = whitening(choices, history)
        states = np.column_stack([users.means, choices.users @ whiten])
        coefficients = coding.regress(design, states, weights)
        residuals = states - design @ coefficients
        covariance = (residuals.T * weights) @ residuals / weights.sum()
        size = users.means.shape[1]
        covariance[:size, :size] += users.mean_covariance

        variances, axes = np.linalg.eigh(covariance[1:size, 1:size])
        taste = items.means[:, 1:] @ (axes * np.sqrt(variances))
        directions = np.column_stack([_unit_rows(taste), _unit_rows(choices.items)])
        typical_noise = 1 / np.average(users.precision, weights=history.user_counts)
        model = cls(
            history,
            centre_and_unit=np.array([centre, unit]),
            item_effects=items.means[:, 0],
            loadings=np.column_stack([np.ones(history.n_items), items.means[:, 1:]]),
            embedding=choices.items @ whiten,
            directions=_unit_rows(directions).astype(np.float32),
            noise=typical_noise / items.precision + items.uncertainty,
            coefficients=coefficients,
            covariance=covariance,
            carry_over=np.zeros(()),
            like_offset=np.zeros(()),
        )
        return _calibrated(model, rng)

    def predict(self, person: Person, items: np.ndarray) -> Prediction:
        return self.predictor(person)(items)

    def predictor(self, person: Person) -> Predictor:
        centre, unit = self.centre_and_unit
        surprises = (person.ratings - centre) / unit - self.item_effects[person.items]
        mean, covariance, response = self._posterior(person, surprises)

        def personal(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The mean and variance of the user's own part in their rating of each item."""
            loadings = self.loadings[codes]
            effects = mean + self.embedding[codes] @ response
            return np.vecdot(loadings, effects), np.vecdot(loadings @ covariance, loadings)

        fitted, doubt = personal(person.items)
        missed = surprises - fitted
        errors = (missed**2 + doubt) / self.noise[person.items]
        noisiness = (NOISE_PRIOR_RATINGS + errors.sum()) / (NOISE_PRIOR_RATINGS + len(errors))

        def predict(items: np.ndarray) -> Prediction:
            fitted, doubt = personal(items)
            fitted += self.carry_over * self._nearby(person.items, missed, items)
            rating = centre + unit * (self.item_effects[items] + fitted)
            spread = unit * np.sqrt(noisiness * self.noise[items] + doubt)
            odds = PROBIT_SLOPE * (rating - self.history.like_boundary) / spread + self.like_offset
            return Prediction(rating.clip(*self.history.scale), spread, expit(odds))

        return predict

    @cached_property
    def _coding(self) -> CovariateCoding:
        return CovariateCoding.of(self.history)

    @cached_property
    def _after_choices(self) -> Callable[[tuple[bool, ...], int], tuple[np.ndarray, np.ndarray]]:
        """Given which attributes are unknown and the number m of choices, two parts of Σ.

        With a = (user, z) and c = point, the choices' sum observes m·c with variance m·I. So
            gain = (I + m Σ_cc)⁻¹ Σ_ca      (dimensions, 1 + rank)
            left = Σ_aa − m Σ_ac gain       (1 + rank, 1 + rank), the covariance of a that remains.
        Neither depends on what was chosen, so users share them.
        """
        size = self.loadings.shape[1]

        @lru_cache(CACHED_PRIORS)
        def conditioned(unknown: tuple[bool, ...], count: int) -> tuple[np.ndarray, np.ndarray]:
            attributes = np.where(unknown, UNKNOWN, 0)
            prior = self.covariance + self._coding.unexplained(attributes, self.coefficients)
            points, cross = prior[size:, size:], prior[size:, :size]
            gain = np.linalg.solve(np.eye(len(points)) + count * points, cross)
            return gain, prior[:size, :size] - count * cross.T @ gain

        return conditioned

    def _posterior(
        self, person: Person, surprises: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean and covariance of (user, z), given first the choices and then the ratings.

        The covariance already counts the scored item's choice. The mean counts it as if it lay at
        the origin, and moves from there by the item's embedding times the third array,
        (dimensions, 1 + rank).
        """
        loadings = self.loadings[person.items]
        size, choices = loadings.shape[1], len(loadings) + 1
        gain, left = self._after_choices(tuple((person.attributes == UNKNOWN).tolist()), choices)
        prior_mean = self._coding.design(person.attributes) @ self.coefficients
        chosen = self.embedding[person.items].sum(axis=0)
        mean = prior_mean[:size] + (chosen - choices * prior_mean[size:]) @ gain

        weighted = loadings.T / self.noise[person.items]
        # This form needs no inverse of the prior, which may be singular.
        shrink = np.linalg.inv(np.eye(size) + left @ (weighted @ loadings))
        return shrink @ (mean + left @ (weighted @ surprises)), shrink @ left, gain @ shrink.T

    def _nearby(self, rated: np.ndarray, missed: np.ndarray, items: np.ndarray) -> np.ndarray:
        """For each of `items`, the likeness-weighted mean of `missed`, shrunk towards zero."""
        known = self.directions[rated].T
        terms = np.ones((len(rated), 2), np.float32)
        terms[:, 0] = missed
        sums = np.empty((len(items), 2), np.float32)
        step = 1 + SIMILARITY_CELLS // (len(rated) + 1)
        for first in range(0, len(items), step):
            # The floor keeps the powers clear of denormal numbers, which are slow.
            likeness = self.directions[items[first : first + step]] @ known
            likeness.clip(0.01, 1, out=likeness)
            for _ in range(SIMILARITY_SQUARINGS):
                likeness *= likeness
            sums[first : first + step] = likeness @ terms
        return sums[:, 0] / (sums[:, 1] + 1)


def _calibrated(model: Mixed, rng: np.random.Generator) -> Mixed:
    """Set the two scalars from past users, each replayed with a fifth of their ratings hidden."""
    history = model.history
    carrying = replace(model, carry_over=np.ones(()))
    sums = np.zeros(4)
    for user in rng.permutation(history.n_users)[:CALIBRATION_USERS]:
        known = history.person(user)
        order = rng.permutation(len(known.items))
        hidden, shown = np.split(order, [1 + len(order) // 5])
        person = Person(known.attributes, known.items[shown], known.ratings[shown])
        items, ratings = known.items[hidden], known.ratings[hidden]
        rating, _, chance = model.predict(person, items)
        shift = carrying.predict(person, items).rating - rating
        sums += (
            shift @ (ratings - rating),
            shift @ shift,
            np.mean(history.is_like(ratings) - chance),
            np.mean(chance * (1 - chance)),
        )
    # A least-squares slope, and one Newton step of a logistic regression.
    slope, offset = sums[0] / (sums[1] + 1e-12), sums[2] / (sums[3] + 1)
    carry_over = np.clip(slope, 0, MAX_CARRY_OVER)
    return replace(model, carry_over=np.array(carry_over), like_offset=np.array(offset))


def _start(
    history: History,
    standard: np.ndarray,
    design: np.ndarray,
    choices: Choices,
    rng: np.random.Generator,
) -> tuple[factors.Side, factors.Side]:
    """Users at zero; items at their shrunken means, with factors taken from who rates them."""
    rank = min(MAX_RANK, choices.items.shape[1])
    by_user = history.matrix(standard)
    by_item = by_user.T.tocsr()
    user_covariates = np.column_stack([design, CHOICE_SCALE * choices.profiles])
    item_covariates = np.column_stack(
        [
            np.ones(history.n_items),
            history.features,
            standardise(choices.items[:, -1:]),
            CHOICE_SCALE * choices.raters,
        ]
    )
    biases = by_item.sum(axis=1) / (history.item_counts + 10)
    loadings = choices.raters[:, :rank] + 0.1 * rng.standard_normal((history.n_items, rank))
    item_start = np.column_stack([biases, factors.START_SPREAD * loadings])
    return (
        factors.Side(by_user, user_covariates, USER_PENALTY, np.zeros((history.n_users, rank + 1))),
        factors.Side(by_item, item_covariates, ITEM_PENALTY, item_start),
    )


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)
