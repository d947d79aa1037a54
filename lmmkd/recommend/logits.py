"""One user's part of the hierarchical model (Condliff et al., eq. 2 and 3), for every feature.

    logit P(feature | dislike) = base           base ~ N(x'β, base_spread²)
    logit P(feature | like)    = base + lift    lift ~ N(mean_lift, lift_spread²)

`effects` is (2, features, users): base, then lift.
"""

from typing import NamedTuple

import numpy as np

from lmmkd.recommend.naive_bayes import Tally
from lmmkd.recommend.scorer import expit

# The likelihood of a rare feature is nearly flat at first, and a full Newton step overshoots.
LONGEST_STEP = 1.5
MOST_STEPS = 30


class Population(NamedTuple):
    """What users share."""

    coefficients: np.ndarray  # (features, covariates): β
    mean_lift: np.ndarray  # (features,)
    spreads: np.ndarray  # (2, features) standard deviations of base and lift

    def prior(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Means (2, features, users) and precisions (2, features, 1), in the design's type."""
        means = np.empty((2, len(self.mean_lift), len(design)), design.dtype)
        means[0] = self.coefficients.astype(design.dtype) @ design.T
        means[1] = self.mean_lift[:, None]
        return means, (self.spreads[:, :, None] ** -2).astype(design.dtype)


class Quadratic(NamedTuple):
    """A normal approximation to the posterior of `effects`, from one Newton step.

    Its precision is U'U, for U = [[first, cross], [0, second]]; each is (features, users).
    """

    mean: np.ndarray
    first: np.ndarray
    cross: np.ndarray
    second: np.ndarray

    def draw(self, normals: np.ndarray) -> np.ndarray:
        lift = normals[1] / self.second
        return self.mean + np.array([(normals[0] - self.cross * lift) / self.first, lift])

    def log_density(self, effects: np.ndarray) -> np.ndarray:
        base, lift = effects - self.mean
        squares = (self.first * base + self.cross * lift) ** 2 + (self.second * lift) ** 2
        return np.log(self.first * self.second) - 0.5 * squares

    def logit_variances(self) -> np.ndarray:
        """(2, features, users) the variances of base, and of base + lift."""
        slope = self.cross / self.first
        return self.first**-2 + np.array([slope, 1 - slope]) ** 2 / self.second**2


def to_logits(effects: np.ndarray) -> np.ndarray:
    logits = effects.copy()
    logits[1] += effects[0]
    return logits


def log_likelihood(tally: Tally, logits: np.ndarray) -> np.ndarray:
    """(features, users), up to a constant."""
    softplus = np.maximum(logits, 0) + np.log(1 + np.exp(-np.abs(logits)))
    terms = tally.hits * logits - tally.totals * softplus
    return terms[0] + terms[1]


def derivatives(tally: Tally, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-likelihood's slope and negative curvature in each logit."""
    rates = expit(logits)
    expected = tally.totals * rates
    return tally.hits - expected, expected * (1 - rates)


def newton(
    tally: Tally, effects: np.ndarray, means: np.ndarray, precisions: np.ndarray
) -> Quadratic:
    slopes, weights = derivatives(tally, to_logits(effects))
    slopes[0] += slopes[1]
    slopes -= precisions * (effects - means)
    first = np.sqrt(weights[0] + weights[1] + precisions[0])
    cross = weights[1] / first
    # weights[1] - cross², in a form that cannot round below zero.
    second = np.sqrt(cross * (weights[0] + precisions[0]) / first + precisions[1])
    forward = slopes[0] / first
    lift = (slopes[1] - cross * forward) / second**2
    step = np.array([(forward - cross * lift) / first, lift])
    return Quadratic(effects + step.clip(-LONGEST_STEP, LONGEST_STEP), first, cross, second)


def laplace(tally: Tally, means: np.ndarray, precisions: np.ndarray) -> Quadratic:
    """The normal approximation at the posterior mode."""
    effects = means
    for _ in range(MOST_STEPS):
        fitted = newton(tally, effects, means, precisions)
        if np.abs(fitted.mean - effects).max() < 1e-3:
            break
        effects = fitted.mean
    return fitted
