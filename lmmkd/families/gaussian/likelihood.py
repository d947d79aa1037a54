"""The Gaussian likelihood at its optimum."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmmkd.arrays import Array
from lmmkd.choices import Solver
from lmmkd.engine.gaussian.effects import Effects
from lmmkd.engine.gaussian.objective import Goal, Point
from lmmkd.engine.gaussian.scouting import has_collapsed
from lmmkd.engine.gaussian.system import FIT, System
from lmmkd.errors import ModelError
from lmmkd.families.effects import PlacedEffects
from lmmkd.families.gaussian import draws as drawing
from lmmkd.families.gaussian.noise import NormalNoise
from lmmkd.families.gaussian.problem import Problem
from lmmkd.families.gaussian.refits import GaussianRefits
from lmmkd.families.gaussian.responses import fitted_together
from lmmkd.families.gaussian.uncertainty import uncertainty_at
from lmmkd.model.estimates import Estimates
from lmmkd.model.likelihood import Batch, Draws
from lmmkd.model.specification import CodedCells
from lmmkd.model.uncertainty import Uncertainty
from lmmkd.progress import Progress


def fit_gaussian(coded: CodedCells, reml: bool, solver: Solver = "auto") -> GaussianLikelihood:
    """A level whose spread collapses, and leaves no optimum, shares that of the largest level."""
    problem = Problem(coded)
    problem.check()
    fit = _solved(problem, System.of(problem.design, solver), reml)
    layout, spreads = fit.system.layout, coded.specification.spreads
    if spreads and not fit.point.converged[0] and has_collapsed(layout, fit.point)[0]:
        collapsed = 1 + int(layout.spreads(fit.point.root[0])[1:].argmin())
        shared = replace(coded.specification, spreads=spreads.without(collapsed))
        return fit_gaussian(replace(coded, specification=shared), reml, solver)
    return fit


@dataclass(frozen=True, eq=False)
class GaussianLikelihood:
    problem: Problem
    system: System
    point: Point  # a batch of one
    reml: bool
    refit_seconds = 0.0  # its refits share one reduction, and come in batches

    @property
    def coded(self) -> CodedCells:
        return self.problem.coded

    @cached_property
    def estimates(self) -> Estimates:
        problem, values = self.problem, self.problem.values(self.point)
        variances, rows = (
            np.roll(values.own[0], 1) ** 2,
            [part.n_rows for part in self.system.parts],
        )
        return Estimates(
            family="gaussian",
            link="identity",
            method="REML" if self.reml else "ML",
            values=values,
            own_parameters=problem.own_parameters(values),
            noise=NormalNoise(variances),
            fixed_variance=self.coded.fixed_variance(values.coefficients[0]),
            residual_variance=float(variances @ rows) / problem.n_obs / problem.mean_weight,
            deviance=float(self.point.deviance[0]) + problem.deviance_offset(self.reml),
            deviance_error=self.system.deviance_error(self.point),
            converged=bool(self.point.converged[0]),
            solver=self.system.solver,
            confounded=tuple(problem.confounded),
        )

    @cached_property
    def uncertainty(self) -> Uncertainty:
        formula = self.coded.specification.formula
        return uncertainty_at(self.system.surface, self.point, np.arange(1), self.reml, formula.df)

    @cached_property
    def effects(self) -> PlacedEffects:
        equations = Effects(self.system, self.point.root[0])
        return PlacedEffects(equations, self.problem.arrangement, float(self.point.variance[0]))

    def refit(self, *, reml: bool, start: Array | None = None) -> GaussianLikelihood:
        return _solved(
            self.problem, self.system, reml, self.point.root[0] if start is None else start
        )

    def without(self, groups: Collection[str]) -> GaussianLikelihood:
        """If those groupings are small, the large ones are not solved for again."""
        problem, n_large = Problem(self.coded.without(groups)), len(self.system.layout.large)
        before = map(self.problem.arrangement.places.__getitem__, problem.coded.memberships)
        places = sorted(before, key=lambda place: place.first_block)
        kept = list(dict.fromkeys(place.bundle for place in places))
        shapes = tuple(self.problem.design.shapes[bundle] for bundle in kept)
        shares_solves = kept[:n_large] == list(range(n_large)) and shapes == problem.design.shapes
        if self.system.scouted or not shares_solves:
            return _solved(problem, System.of(problem.design), self.reml)
        effects = np.r_[(slice(problem.design.n_spreads - 1), *(place.effects for place in places))]
        start = self.point.root[0][np.ix_(effects, effects)]
        return _solved(problem, self.system.keeping(kept), self.reml, start)

    def on(self, coded: CodedCells) -> GaussianLikelihood:
        return fit_gaussian(coded, self.reml)

    def fitted_together(self, rows: CodedCells, responses: Array) -> list[Batch] | None:
        return fitted_together(rows, responses, self.reml, self.point.root[0])

    def refits(self, slots: int, *, for_tests: bool) -> GaussianRefits:
        return GaussianRefits(self, slots, for_tests)

    def simulated(self, draws: int, seed: int, progress: Progress) -> Draws:
        return drawing.simulated(self, draws, seed, progress)

    def resampled(
        self, coded: CodedCells, unit: Array | None, draws: int, seed: int, progress: Progress
    ) -> Draws:
        problem = self.problem if coded is self.coded else Problem(coded)
        return drawing.resampled(self, problem, unit, draws, seed, progress)


def _solved(
    problem: Problem, system: System, reml: bool, start: Array | None = None
) -> GaussianLikelihood:
    system, point = system.fit(reml, start)
    if problem.confounded:  # any variance fits these alike, so take the simplest
        places = list(problem.arrangement.places.values())
        for index in problem.confounded:
            point.root[0, places[index].effects] = 0
        point = system.minimise(point.root, Goal(reml), FIT)
    if problem.unbounded(point)[0]:
        raise ModelError(
            f"The model explains {problem.coded.specification.formula.response} exactly, so the "
            "residual variance would be zero. Look for repeated rows, or a predictor that gives "
            "the response away."
        )
    return GaussianLikelihood(problem, system, problem.settled(point), reml)
