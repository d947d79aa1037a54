"""All that inference may ask of a fitted model. A family is one implementation of `Likelihood`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from lmmkd.arrays import Array
from lmmkd.model.components import Component
from lmmkd.model.estimates import Estimates, OwnParameter, Values
from lmmkd.model.grouping import Grouping
from lmmkd.model.specification import CodedCells
from lmmkd.model.uncertainty import Uncertainty
from lmmkd.progress import Progress

# What a refit can hold at a value. An array (rank,) is a combination of the coefficients.
type Held = Array | Component | OwnParameter


@dataclass(frozen=True, eq=False)
class Touch:
    """Rows that take `values` (rows, width) times the effects of one grouping's levels."""

    grouping: Grouping
    codes: Array  # (rows,)
    values: Array


class GroupEffects(Protocol):
    """The random effects given the data, in the terms of `Grouping.values`."""

    def means(self, grouping: Grouping) -> Array:
        """(levels, width)."""

    def covariances(self, grouping: Grouping) -> Array:
        """(levels, width, width), with the fixed effects taken as known."""

    def prediction_variances(self, x: Array, touches: Sequence[Touch]) -> Array:
        """About the truth, of `x` (rows, rank) times the coefficients plus all the `touches`."""

    def saved(self) -> GroupEffects:
        """The same as a dataclass of arrays, with no rows."""


class Refits(Protocol):
    """Constrained refits by ML. Each starts where the last one in its slot ended."""

    def rises(self, slots: Array, held: Sequence[Held], values: Array) -> tuple[Array, Array]:
        """The rise in deviance when each is held at its value, and whether its refit converged."""

    def freed(self, slot: int) -> Likelihood:
        """The unconstrained fit that starts from that slot's last refit."""


@dataclass(frozen=True, eq=False)
class Draws:
    values: Values
    converged: Array  # (B,)
    # (B, rank, rank) projects on the combinations of coefficients that each could not estimate.
    unseen: Array | None = None
    exact: bool = True  # or else a first-order approximation


@dataclass(frozen=True, eq=False)
class Batch:
    """Fits to several responses. All but `fitted` describe only those that converged."""

    fitted: Array  # (B,)
    values: Values
    deviance: Array
    find_uncertainty: Callable[[], Uncertainty]

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return self.find_uncertainty()


class Likelihood(Protocol):
    """A likelihood at its optimum."""

    @property
    def coded(self) -> CodedCells: ...

    @property
    def estimates(self) -> Estimates: ...

    @property
    def uncertainty(self) -> Uncertainty:
        """Of the coefficients, as a batch of one."""

    @property
    def effects(self) -> GroupEffects: ...

    @property
    def refit_seconds(self) -> float:
        """Roughly how long one bootstrap draw takes."""

    def refit(self, *, reml: bool) -> Likelihood: ...

    def without(self, groups: Collection[str]) -> Likelihood:
        """On the same rows, less the random terms of these groupings."""

    def on(self, coded: CodedCells) -> Likelihood:
        """The same family and method, fitted to other cells."""

    def fitted_together(self, rows: CodedCells, responses: Array) -> list[Batch] | None:
        """To `responses` (rows, B), where each cell of `rows` is one row. None if a batch would
        gain nothing over fitting each by itself."""

    def refits(self, slots: int, *, for_tests: bool) -> Refits:
        """A test needs its rise more exactly than a profile does."""

    def simulated(self, draws: int, seed: int, progress: Progress) -> Draws:
        """Refits to responses drawn from the fitted model, each with new random effects."""

    def resampled(
        self, coded: CodedCells, unit: Array | None, draws: int, seed: int, progress: Progress
    ) -> Draws:
        """Refits to units drawn with replacement. `coded` holds the fitted rows in cells that
        `unit` (cells,) labels. With None, rows are drawn, and each cell's rows are identical."""


@dataclass(frozen=True, eq=False)
class ThresholdScores:
    """How each fitted cell's log-likelihood changes with the thresholds of its category. All are
    (cells,)."""

    category: Array
    upper: Array
    lower: Array
    # Minus its second derivatives, given the groups' effects.
    upper_upper: Array
    upper_lower: Array
    lower_lower: Array


@runtime_checkable
class HasThresholds(Protocol):
    def threshold_scores(self) -> ThresholdScores: ...


def uncertainty_of(likelihood: Likelihood) -> Uncertainty:
    """With its degrees of freedom limited, if the formula asks for caution."""
    if not likelihood.coded.specification.formula.cautious:
        return likelihood.uncertainty
    limit = most_df(likelihood.coded, likelihood.estimates.values)
    return replace(likelihood.uncertainty, most_df=float(limit[0]))


def most_df(coded: CodedCells, values: Values) -> Array:
    """Where five users' variance happens to be estimated at zero, Satterthwaite counts all their
    rows. But if each user has one value of every fixed effect, they are still the replicates."""
    rank, limits = coded.specification.rank, np.full(len(values.coefficients), np.inf)
    for (grouping, own), vanished in zip(coded.memberships.items(), values.singular, strict=True):
        if (
            grouping.levels > rank
            and vanished.any()
            and not any(other.parts.keys() < grouping.parts.keys() for other in coded.memberships)
            and own.lies_within(coded.pattern)
        ):
            limits[vanished] = np.minimum(limits[vanished], grouping.levels - rank)
    return limits
