"""The Gaussian model that a fit is near its mode: `η − g/W`, with the weights W (Schall, 1991).

It lends the Gaussian engine's answers to two questions that Laplace's approximation leaves open:
the errors of the groups' effects, and what few replicates do to a test.
"""

from dataclasses import replace

import numpy as np

from lmmkd.arrays import Array
from lmmkd.choices import Solver
from lmmkd.engine.design import Design
from lmmkd.engine.gaussian.effects import Effects
from lmmkd.engine.gaussian.objective import Goal
from lmmkd.engine.gaussian.satterthwaite import covariance_at
from lmmkd.engine.gaussian.system import TEST, System
from lmmkd.engine.laplace.deviance import Deviance, Mode
from lmmkd.engine.laplace.optimum import Optimum
from lmmkd.engine.threads import blas_threads


class ModeEffects(Effects):
    """The working model's equations, around the effects that Laplace's approximation found."""

    def __init__(self, optimum: Optimum, root: Array, solver: Solver) -> None:
        deviance, mode = optimum.objective.deviance, optimum.mode()
        own = slice(deviance.design.n_spreads - 1, None)
        design = _working_design(deviance, mode)
        super().__init__(System.of(design, solver), root[own, own])
        self.of_columns = [g.by_level(mode.effects) for g in deviance.layout.groupings]


def allowance_for_few_groups(optimum: Optimum) -> tuple[Array, Array]:
    """What REML adds to β's covariance (p, p) in the working model, and how its own moves with the
    variances' errors (1, n, p, p), from which Satterthwaite's degrees of freedom follow.

    Laplace's fit is ML with z tests, which takes five items' variance as known and too small.
    Both answers are for a dispersion of one. The working model's own estimate of it runs low where
    the modes follow a few binary rows closely.
    """
    deviance, mode = optimum.objective.deviance, optimum.mode()
    design = _working_design(deviance, mode)
    unit, own = design.weight.sum() / design.count.sum(), slice(deviance.design.n_spreads - 1, None)
    design = replace(design, weight=design.weight / unit)
    is_costly = deviance.structure.is_costly
    system = System.of(design, deviance.structure.search_solver if is_costly else "auto")
    start, found = mode.root[own, own] * np.sqrt(unit) if is_costly else None, []
    for reml in (False, True):
        system, point = system.fit(reml, start, TEST)
        start = point.root[0] if is_costly else None
        with blas_threads():
            found.append(covariance_at(system.surface, point, np.arange(1), Goal(reml)))
    (by_ml, _, _), (by_reml, sensitivity, _) = found
    dispersion = point.variance[0] * unit
    values, axes = np.linalg.eigh((by_reml[0] - by_ml[0]) / dispersion)
    return (axes * np.maximum(values, 0)) @ axes.T, sensitivity / dispersion


def _working_design(deviance: Deviance, mode: Mode) -> Design:
    """Its weights are the expected W. The observed one would give a rating away in a saved fit."""
    design = deviance.design
    weight = np.maximum(deviance.ratings.information(mode.cuts, mode.eta), 1e-10)
    response = mode.eta - mode.slope / weight
    response -= (design.patterns @ mode.fixed[: deviance.n_columns])[design.pattern]
    count = np.maximum(design.weight, design.count).round()
    return Design(
        design.patterns, design.pattern, design.random, response, weight, 0 * weight, count
    )
