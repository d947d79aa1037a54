"""A small model fitted to many slices of its cells, as one batch."""

import numpy as np
from scipy import sparse

from lmmkd.arrays import Array
from lmmkd.engine.gaussian import scouting
from lmmkd.engine.gaussian.bootstrap.reweighting import Reweighting, can_reweight
from lmmkd.engine.gaussian.objective import Goal
from lmmkd.engine.gaussian.one_grouping import surface_of_rows
from lmmkd.engine.gaussian.satterthwaite import covariance_at
from lmmkd.engine.gaussian.system import TEST
from lmmkd.engine.optimize import newton
from lmmkd.engine.threads import blas_threads
from lmmkd.families.gaussian.problem import Problem
from lmmkd.model.hypotheses import find_factor
from lmmkd.model.specification import CodedCells
from lmmkd.model.uncertainty import Uncertainty


def fit_slices(
    coded: CodedCells, slice_of: Array, chosen: Array, reml: bool
) -> tuple[Array, Array, Uncertainty, Array] | None:
    """For a model with one fixed factor, where `slice_of` labels the cells: the slices that were
    fitted, their coefficients and uncertainty, and the projectors on what each cannot estimate.

    Slices on which the model is in any way degenerate are passed over: a fit of their own gives
    each the reason, or a simpler model.
    """
    problem = Problem(coded)
    design, (_, factor) = problem.design, find_factor(coded.specification, None)
    if not (len(chosen) and can_reweight(design)):
        return None
    reweighting = Reweighting(design, slice_of)
    n_slices, n_rows = len(reweighting.count), reweighting.count[chosen].sum(axis=1)
    regular = n_rows > problem.n_params
    levels = factor.codes(coded.cells.columns)
    for codes in (levels, *(columns.codes for columns in design.random)):
        width = int(codes.max()) + 1
        counts = np.bincount(slice_of * np.intp(width) + codes, minlength=n_slices * width)
        distinct = np.count_nonzero(counts.reshape(-1, width)[chosen], axis=1)
        regular &= (distinct > 1) & (distinct < n_rows)
    chosen = chosen[regular]
    if not len(chosen):
        return None

    with blas_threads(), np.errstate(all="ignore"):
        problems = reweighting.problems(sparse.eye_array(n_slices, format="csr")[chosen])
        surface = surface_of_rows(reweighting.layout, problems.corners, problems.n_rows)
        start = np.tile(surface.layout.plain_start(), (len(chosen), 1, 1))
        goal = Goal(reml, problems.restriction)
        point = newton.minimise(surface, start, goal, tolerance=TEST.search, scoring_steps=2)
        if design.random and (thin := scouting.has_few_rows(design, slice_of)[chosen]).any():
            own = surface_of_rows(surface.layout, problems.corners[thin], problems.n_rows[thin])
            point[thin] = scouting.best_optima(own, point[thin], goal[thin], TEST.search)
        typical = (design.weight @ design.response**2 + design.scatter.sum()) / problem.n_obs
        fitted = np.flatnonzero(point.converged & (point.variance > 1e-6 * typical))
        if not len(fitted):
            return None
        uncertainty = Uncertainty(*covariance_at(surface, point[fitted], fitted, goal[fitted]))
    coefficients = problem.values(point[fitted]).coefficients
    return chosen[fitted], coefficients, uncertainty, problems.unseen[fitted]
