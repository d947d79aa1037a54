"""The ordinal or binomial likelihood at its optimum."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from lmmkd.arrays import Array
from lmmkd.choices import Solver
from lmmkd.data.scales.scoring import Scale
from lmmkd.engine.laplace.deviance import Deviance
from lmmkd.engine.laplace.optimum import Optimum, fit
from lmmkd.engine.laplace.search import Position
from lmmkd.errors import ModelError, listing
from lmmkd.families.effects import PlacedEffects
from lmmkd.families.ordinal import draws as drawing
from lmmkd.families.ordinal.problem import Problem
from lmmkd.families.ordinal.refits import OrdinalRefits
from lmmkd.families.ordinal.working import ModeEffects, allowance_for_few_groups
from lmmkd.model.estimates import Estimates
from lmmkd.model.likelihood import Draws, ThresholdScores
from lmmkd.model.specification import CodedCells
from lmmkd.model.uncertainty import Uncertainty
from lmmkd.progress import Progress

SCALES = 0.05, 20.0  # beyond these, a scale is on its way to zero or to infinity
WIDE_GROUPS, RUNAWAY = 1.5, 5.0  # times the noise's standard deviation
FEW_ROWS = 10  # in a group


def fit_ordinal(
    coded: CodedCells, scale: Scale | None, solver: Solver = "auto"
) -> OrdinalLikelihood:
    problem = Problem(coded, scale)
    problem.check()
    return _solved(problem, solver)


@dataclass(frozen=True, eq=False)
class OrdinalLikelihood:
    problem: Problem
    optimum: Optimum
    solver: Solver  # as it was asked for

    @property
    def coded(self) -> CodedCells:
        return self.problem.coded

    @cached_property
    def estimates(self) -> Estimates:
        problem, place = self.problem, self.optimum.place
        values, noise = (
            problem.values(place.fixed[None], place.root[None]),
            problem.noise(place.fixed, place.root),
        )
        spread, weight = problem.design.spread, problem.design.weight
        shares = None if spread is None else np.bincount(spread, weight)
        error = self.optimum.deviance_error
        return Estimates(
            family=problem.distribution.family,
            link=problem.distribution.link,
            method="ML",
            values=values,
            own_parameters=problem.own_parameters(),
            noise=noise,
            fixed_variance=self.coded.fixed_variance(values.coefficients[0]),
            residual_variance=float(np.average(noise.variances, weights=shares)),
            deviance=self.optimum.deviance,
            deviance_error=1.5 * error,
            converged=place.converged,
            solver=self.optimum.objective.deviance.structure.solver,
            notes=(*problem.notes(), *self._doubts(values.roots)),
        )

    @cached_property
    def uncertainty(self) -> Uncertainty:
        problem, rank, place = self.problem, self.coded.specification.rank, self.optimum.place
        covariance, identified = self.optimum.covariance()
        scales = problem.noise(place.fixed, place.root).scales[1:]
        rows = np.vstack([np.eye(rank, len(place.fixed)), problem.own_rows])
        rows = block_diag(rows, np.diag(0.5 / scales))  # ψ holds their squares
        joint = rows @ covariance[: rows.shape[1], : rows.shape[1]] @ rows.T
        added, sensitivity = np.zeros((rank, rank)), np.zeros((1, 0, rank, rank))
        if self.coded.specification.formula.cautious:
            added, sensitivity = allowance_for_few_groups(self.optimum)
        widened = joint[:rank, :rank] + added
        return Uncertainty(widened[None], sensitivity, np.array([identified]), joint=joint)

    @cached_property
    def effects(self) -> PlacedEffects:
        root = self.problem.settled(self.optimum.place.root[None])[0]
        equations = ModeEffects(self.optimum, root, self.solver)
        return PlacedEffects(equations, self.problem.arrangement, 1.0)

    @property
    def refit_seconds(self) -> float:
        return self.optimum.objective.deviance.structure.seconds_to_fit

    def threshold_scores(self) -> ThresholdScores:
        upper, lower = self.optimum.threshold_shares()
        mode, ratings = self.optimum.mode(), self.optimum.objective.deviance.ratings
        by_upper, by_lower = ratings.by_threshold(mode.cuts, mode.eta)
        mixed = by_upper.value * by_lower.value / self.problem.design.weight
        bends = -by_upper.slope - mixed, mixed, -by_lower.slope - mixed
        return ThresholdScores(ratings.category, -upper / 2, -lower / 2, *bends)

    def refit(self, *, reml: bool) -> OrdinalLikelihood:
        return self

    def starting_from(self, place: Position) -> OrdinalLikelihood:
        return _solved(self.problem, self.solver, replace(place, hessian=None))

    def without(self, groups: Collection[str]) -> OrdinalLikelihood:
        problem = Problem(self.coded.without(groups), self.problem.scale)
        before = self.problem.arrangement.places
        kept = sorted(problem.arrangement.places.items(), key=lambda item: item[1].first_block)
        spreads = slice(problem.design.n_spreads - 1)
        effects = np.r_[(spreads, *(before[grouping].effects for grouping, _ in kept))]
        place = self.optimum.place
        return _solved(
            problem, self.solver, Position(place.fixed, place.root[np.ix_(effects, effects)])
        )

    def on(self, coded: CodedCells) -> OrdinalLikelihood:
        return fit_ordinal(coded, self.problem.scale, self.solver)

    def fitted_together(self, rows: CodedCells, responses: Array) -> None:
        return None

    def refits(self, slots: int, *, for_tests: bool) -> OrdinalRefits:
        return OrdinalRefits(self, for_tests)

    def simulated(self, draws: int, seed: int, progress: Progress) -> Draws:
        return drawing.simulated(self, draws, seed, progress)

    def resampled(
        self, coded: CodedCells, unit: Array | None, draws: int, seed: int, progress: Progress
    ) -> Draws:
        problem = self.problem if coded is self.coded else Problem(coded, self.problem.scale)
        return drawing.resampled(self, problem, unit, draws, seed, progress)

    def _doubts(self, roots: tuple[Array, ...]) -> list[str]:
        specification, link = self.coded.specification, self.problem.link
        return [
            f"Each {grouping.name} has few rows, and they differ widely. Laplace's approximation "
            "is poor there, so take that variance and the size of the effects as rough."
            for grouping, root in zip(specification.groupings, roots, strict=True)
            if np.square(root).sum() > WIDE_GROUPS**2 * link.variance
            and self.problem.design.weight.sum() < FEW_ROWS * grouping.levels
        ]


def _solved(problem: Problem, solver: Solver, start: Position | None = None) -> OrdinalLikelihood:
    deviance = Deviance(problem.design, problem.link, solver)
    optimum = fit(deviance, problem.n_categories, start)
    of_groups = optimum.place.root[problem.design.n_spreads - 1 :]
    if (
        not optimum.place.converged
        and np.square(of_groups).sum() > RUNAWAY**2 * problem.link.variance
    ):
        groups = listing([grouping.name for grouping in problem.coded.specification.groupings])
        raise ModelError(
            f"Separation: the groups ({groups}) give each {problem.name} away, so their variances "
            "would be infinite. Use fewer random terms or more rows, or --family gaussian."
        )
    if spreads := problem.coded.specification.spreads:
        scales = problem.noise(optimum.place.fixed, optimum.place.root).scales[spreads.of_level]
        if not SCALES[0] < scales.min() <= scales.max() < SCALES[1]:
            level = spreads.factor.suffixes[np.abs(np.log(scales)).argmax()]
            raise ModelError(
                f"The scale of {spreads.column} {level} cannot be estimated: it or the first level "
                "uses too few of the categories. Give --spread none."
            )
    return OrdinalLikelihood(problem, optimum, solver)
