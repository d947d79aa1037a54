"""The linear mixed model for cold start, with learned item features.

    rating = item_i + user_u + w_i'z_u + noise
    choice = point_u + unit noise                        see choices.py
    (user_u, z_u, point_u) ~ N(B'x_u, Σ)

Given the items, a new user's ratings and choices are linear observations of one normal vector,
so the posterior is a small solve. The item being scored counts as one more choice: the prediction
is the rating that the user will give if they pick it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmmkd.recommend import factors
from lmmkd.recommend.choices import Choices, embed_choices, standardise, whitening
from lmmkd.recommend.covariates import Coding
from lmmkd.recommend.history import History, Person
from lmmkd.recommend.scorer import PROBIT_SLOPE, Options, Prediction, Scorer, expit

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
    def train(cls, history: History, options: Options) -> "Mixed":
        rng = np.random.default_rng(options.seed)
        centre, unit = history.ratings.mean(dtype=float), history.ratings.std(dtype=float)
        coding = Coding.of(history)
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
        centre, unit = self.centre_and_unit
        surprises = (person.ratings - centre) / unit - self.item_effects[person.items]
        mean, covariance = self._posterior(person, surprises)
        size = self.loadings.shape[1]

        def personal(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The mean and variance of the user's own part in their rating of each item."""
            loadings = self.loadings[codes]
            effects = mean[:size] + self.embedding[codes] @ covariance[size:, :size]
            doubt = np.vecdot(loadings @ covariance[:size, :size], loadings)
            return np.vecdot(loadings, effects), doubt

        fitted, doubt = personal(person.items)
        missed = surprises - fitted
        errors = (missed**2 + doubt) / self.noise[person.items]
        noisiness = (NOISE_PRIOR_RATINGS + errors.sum()) / (NOISE_PRIOR_RATINGS + len(errors))

        fitted, doubt = personal(items)
        fitted += self.carry_over * self._nearby(person.items, missed, items)
        rating = centre + unit * (self.item_effects[items] + fitted)
        spread = unit * np.sqrt(noisiness * self.noise[items] + doubt)
        odds = PROBIT_SLOPE * (rating - self.history.like_boundary) / spread + self.like_offset
        return Prediction(np.clip(rating, *self.history.scale), spread, expit(odds))

    @cached_property
    def _coding(self) -> Coding:
        return Coding.of(self.history)

    def _posterior(self, person: Person, surprises: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of the user's vector.

        The covariance already counts the scored item's choice. The mean counts it as if it lay
        at the origin, and moves from there in proportion to the item's embedding.
        """
        prior_mean = self._coding.design(person.attributes) @ self.coefficients
        prior = self.covariance + self._coding.unexplained(person.attributes, self.coefficients)
        loadings = self.loadings[person.items]
        count, size = loadings.shape
        weighted = loadings.T / self.noise[person.items]
        identity = np.eye(len(prior))
        information = identity * (count + 1)
        information[:size, :size] = weighted @ loadings
        evidence = np.concatenate([weighted @ surprises, self.embedding[person.items].sum(axis=0)])
        # This form needs no inverse of the prior, which may be singular.
        covariance = np.linalg.solve(identity + prior @ information, prior)
        return prior_mean + covariance @ (evidence - information @ prior_mean), covariance

    def _nearby(self, rated: np.ndarray, missed: np.ndarray, items: np.ndarray) -> np.ndarray:
        """For each of `items`, the likeness-weighted mean of `missed`, shrunk towards zero."""
        known = np.ascontiguousarray(self.directions[rated].T)
        terms = np.column_stack([missed, np.ones_like(missed)]).astype(np.float32)
        parts = []
        for block in np.array_split(items, 1 + len(items) * len(rated) // SIMILARITY_CELLS):
            # The floor keeps the powers clear of denormal numbers, which are slow.
            likeness = self.directions[block] @ known
            likeness.clip(0.01, 1, out=likeness)
            for _ in range(SIMILARITY_SQUARINGS):
                likeness *= likeness
            total, weight = (likeness @ terms).T
            parts.append(total / (weight + 1))
        return np.concatenate(parts)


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
