"""The interface that every method implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from statistics import NormalDist
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from lmmkd.choices import HierarchicalFit
from lmmkd.errors import OptionError
from lmmkd.progress import Progress, silent
from lmmkd.recommend.history import History, Person

# expit(1.702 z) is within 0.01 of the normal distribution function, and needs no SciPy.
PROBIT_SLOPE = 1.702


class Prediction(NamedTuple):
    """Each array has one entry for each item that was asked about."""

    rating: np.ndarray
    spread: np.ndarray  # standard deviation of the rating that the user will give
    like_probability: np.ndarray

    @classmethod
    def from_likes(cls, chance: np.ndarray, history: History) -> Self:
        """For methods that model likes alone: a mixture of past likes' and dislikes' ratings."""
        (low, low_variance), (high, high_variance) = history.class_moments
        variance = (1 - chance) * low_variance + chance * high_variance
        variance += chance * (1 - chance) * (high - low) ** 2
        return cls(low + chance * (high - low), np.sqrt(variance), chance)

    def at(self, positions: np.ndarray) -> Prediction:
        return Prediction(*(values[positions] for values in self))

    @staticmethod
    def joined(parts: Iterable[Prediction]) -> Prediction:
        return Prediction(*map(np.concatenate, zip(*parts, strict=True)))

    def interval(self, level: float, scale: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
        reach = NormalDist().inv_cdf((1 + level) / 2) * self.spread
        return np.clip(self.rating - reach, *scale), np.clip(self.rating + reach, *scale)


type Predictor = Callable[[np.ndarray], Prediction]  # From item codes, for one user.


@dataclass(frozen=True)
class ScorerOptions:
    fit: HierarchicalFit = "approximate"
    seed: int = 0
    progress: Progress = silent

    def __post_init__(self) -> None:
        if self.fit not in get_args(HierarchicalFit):
            raise OptionError(f"The fit must be 'approximate' or 'mcmc', not '{self.fit}'.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise OptionError(f"The seed must be a whole number, 0 or more, not {self.seed}.")


@dataclass(frozen=True)
class Scorer(ABC):
    """A trained method. The fields that a subclass adds are arrays, and are what gets saved."""

    history: History

    @classmethod
    def train(cls, history: History, options: ScorerOptions) -> Self:
        return cls(history)

    @abstractmethod
    def predict(self, person: Person, items: np.ndarray) -> Prediction:
        """Score `items` (codes) for one user, who need not be in the history."""

    def predictor(self, person: Person) -> Predictor:
        """`predict` for one user. A method overrides it to do the user's part of the work once."""
        return partial(self.predict, person)

    def diagnostics(self) -> dict[str, Any] | None:
        """How well a sampler converged, for the methods that ran one."""
        return None


def expit(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def logit(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities) - np.log1p(-probabilities)
