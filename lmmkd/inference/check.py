"""A second opinion from statsmodels' `MixedLM`, which shares no code with the engine."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.engine.linalg import Array
from lmmkd.errors import LimitError, ModelError
from lmmkd.formula import Name
from lmmkd.model.cells import complete_rows
from lmmkd.model.grouping import Grouping
from lmmkd.model.result import Model
from lmmkd.model.variables import Columns

MAX_SECONDS = 60


@dataclass(frozen=True, eq=False)
class Check:
    table: pd.DataFrame  # quantity, lmmkd, statsmodels, difference
    verdict: str

    def as_dict(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "quantities": self.table}


def check_with_statsmodels(model: Model) -> Check:
    """Refit with `MixedLM`. What it cannot state, or finish in about a minute, is refused."""
    problem = model.solution.problem
    outer = _outer_grouping(model)
    inner = [grouping for grouping in problem.groupings if grouping is not outer]
    _refuse_what_it_cannot_do(model, outer, inner)
    from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams, VCSpec

    cells, _ = complete_rows(model.rows.source.frame(model.rows.needs.columns), model.rows.needs)
    columns, n = cells.columns, len(cells)
    y = (
        cells.mean
        if isinstance(problem.formula.response, Name)
        else problem.response(problem.formula.response, columns)
    )
    x = problem.fixed.matrix(columns, n)[:, problem.basis.kept]
    groups = np.zeros(n, int) if outer is None else outer.codes(columns)
    components = {
        f"{grouping.name}, {effect}": _by_group(grouping.codes(columns), values, groups)
        for grouping in inner
        for effect, values in zip(grouping.effects, _effects(grouping, columns, n).T, strict=True)
    }
    matrices = list(components.values())
    names = [[list(map(str, range(matrix.shape[1]))) for matrix in each] for each in matrices]
    slopes = np.empty((n, 0)) if outer is None else _effects(outer, columns, n)
    free = None
    if outer is not None and len(outer.columns.shape.blocks) > 1:
        block = np.repeat(*np.array(list(enumerate(outer.columns.shape.blocks))).T)
        free = MixedLMParams.from_components(
            np.ones(x.shape[1]), (block[:, None] == block) * 1.0, vcomp=np.ones(len(components))
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns of every small variance; the table tells all
        peer = MixedLM(
            y,
            x,
            groups,
            slopes if outer else None,
            VCSpec(list(components), names, matrices) if inner else None,
        )
        # Its default optimizers stop short on small variances. Powell's ignores `free`.
        found = peer.fit(
            reml=model.solution.reml,
            method="powell" if free is None else "bfgs",
            free=free,
            ftol=1e-10,
        )

    theirs = dict(zip(components, found.vcomp, strict=True))
    if outer is not None:
        theirs |= {
            f"{outer.name}, {e}": v
            for e, v in zip(outer.effects, np.diag(found.cov_re), strict=True)
        }
    ours = model.random_effects
    spreads = [f"{group}, {term}" for group, term in zip(ours["group"], ours["term"], strict=True)]
    table = pd.DataFrame(
        {
            "quantity": [
                "deviance",
                *model.fixed_effects["term"],
                *(f"SD {s}" for s in spreads),
                "SD Residual",
            ],
            "lmmkd": [
                model.deviance,
                *model.fixed_effects["estimate"],
                *ours["std_dev"],
                model.residual_std_dev,
            ],
            "statsmodels": [
                -2 * found.llf,
                *found.fe_params,
                *np.sqrt([*(theirs[s] for s in spreads), found.scale]),
            ],
        }
    )
    table["difference"] = table["lmmkd"] - table["statsmodels"]
    return Check(table, _verdict(float(table["difference"].iloc[0])))


def _verdict(gap: float) -> str:
    if abs(gap) < 0.01:
        return f"statsmodels agrees: the deviances differ by {abs(gap):.1g}."
    if gap < 0:
        return f"statsmodels stopped {-gap:.3g} deviance units short of this optimum."
    return f"statsmodels found a deviance lower by {gap:.3g}. Do not rely on this fit."


def _outer_grouping(model: Model) -> Grouping | None:
    """The grouping that holds all others within its levels, if one does."""
    groupings = model.solution.problem.groupings
    outer = min(groupings, key=lambda grouping: grouping.columns.shape.levels)
    return outer if all(g.columns.lies_within(outer.columns.codes) for g in groupings) else None


def _refuse_what_it_cannot_do(model: Model, outer: Grouping | None, inner: list[Grouping]) -> None:
    if model.rows.needs.weights or any(max(g.columns.shape.blocks) > 1 for g in inner):
        raise ModelError(
            "statsmodels cannot check this model: it has no weights, and correlated effects only "
            "for an outermost grouping."
        )
    groups = 1 if outer is None else outer.columns.shape.levels
    width = (
        sum(grouping.columns.shape.size for grouping in model.solution.problem.groupings) / groups
    )
    evaluations = 40 * model.solution.system.layout.n_parameters**1.5
    seconds = evaluations * (
        1e-4 * groups + model.n_obs * width * (2e-8 + 2e-10 * width) + 1e-10 * groups * width**3
    )
    if seconds > MAX_SECONDS:
        raise LimitError(
            f"Too large to check: statsmodels would take about {seconds / 60:,.0f} minutes on "
            f"{model.n_obs:,} rows. Check a smaller selection, such as one movie."
        )


def _effects(grouping: Grouping, columns: Columns, rows: int) -> Array:
    return np.hstack([coding.matrix(columns, rows) for coding in grouping.codings])


def _by_group(codes: Array, values: Array, groups: Array) -> list[Array]:
    """One effect's columns of Z, for each outer group."""
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    return [(codes[rows, None] == np.unique(codes[rows])) * values[rows, None] for rows in members]
