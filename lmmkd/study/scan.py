"""The factor's test and contrast in every genre, movie or other slice, ranked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.data import Source, find_column
from lmmkd.data.cells import label
from lmmkd.data.names import usual_column
from lmmkd.data.selection import split_genres
from lmmkd.engine.linalg import Array
from lmmkd.engine.reweighting import can_reweight
from lmmkd.errors import DataError, LmmkdError, OptionError, check_share
from lmmkd.formula import Formula, parse
from lmmkd.inference.contrasts import Contrast, contrast_for
from lmmkd.inference.multiplicity import benjamini_hochberg
from lmmkd.inference.slices import SliceTests, batch_tests, solution_tests
from lmmkd.model.cells import Cells, left_out_note
from lmmkd.model.columns import Labels, as_labels
from lmmkd.model.fitting import solve_formula
from lmmkd.model.hypotheses import find_factor
from lmmkd.model.problem import state
from lmmkd.model.tails import t_quantile
from lmmkd.study.options import ModelOptions, ScanOptions
from lmmkd.study.recipe import Recipe
from lmmkd.study.study import Study, Workspace


@dataclass(frozen=True, eq=False)
class Scan:
    by: str
    factor: str
    contrast: str
    method: str
    alpha: float
    # name, n_obs, p_value, q_value, contrast, std_error, lower, upper, formula; best evidence first
    slices: pd.DataFrame
    means: pd.DataFrame  # a row for each of those, a column for each level
    skipped: pd.DataFrame  # name, n_obs, reason
    notes: tuple[str, ...]

    @property
    def discoveries(self) -> pd.DataFrame:
        return self.slices[self.slices["q_value"] < self.alpha]

    @property
    def headline(self) -> str:
        return (
            f"Ratings differ by {self.factor} in {len(self.discoveries):,} "
            f"of {len(self.slices):,} slices, "
            f"at a false discovery rate of {100 * self.alpha:g}%."
        )

    def as_dict(self) -> dict[str, Any]:
        about = {
            name: getattr(self, name) for name in ("by", "factor", "contrast", "method", "alpha")
        }
        slices = self.slices.assign(means=self.means.to_dict("records"))
        return about | {"slices": slices, "skipped": self.skipped, "notes": self.notes}

    def __repr__(self) -> str:
        return repr(self.slices.drop(columns="formula"))


@dataclass(frozen=True, eq=False)
class _Slicing:
    """Each slice is the cells that have certain levels of one column."""

    names: list[str]
    level_of: Array  # (cells,)
    levels: list[Array] | None  # None: slice i is level i

    def sizes(self, count: Array) -> Array:
        per_level = np.bincount(self.level_of, count).astype(int)
        return (
            per_level
            if self.levels is None
            else np.array([per_level[own].sum() for own in self.levels])
        )

    def cells(self, slices: Array) -> Iterator[Array]:
        if self.levels is not None:
            for index in slices:
                yield np.flatnonzero(
                    np.isin(np.arange(self.level_of.max() + 1), self.levels[index])[self.level_of]
                )
        elif len(slices):
            wanted = np.flatnonzero(np.isin(self.level_of, slices))
            wanted = wanted[np.argsort(self.level_of[wanted], kind="stable")]
            yield from np.split(wanted, np.searchsorted(self.level_of[wanted], slices[1:]))


def scan(workspace: Workspace, options: ScanOptions) -> Scan:
    check_share("alpha", options.alpha)
    source = workspace.select(options)
    study, column = study_to_scan(source, options)
    rows = replace(study.rows, labels=(*study.rows.labels, column))
    rows = rows.needing(keys=tuple(dict.fromkeys([*rows.needs.keys, column])))
    cells = rows.tally(workspace.mapper, workspace.progress)
    slicing = _slicing(source, column, as_labels(cells.columns[column]), options.by)
    sizes = slicing.sizes(cells.count)
    chosen = np.flatnonzero(sizes >= options.min_ratings)
    if not len(chosen):
        raise DataError(
            f"No {options.by} has {options.min_ratings:,} ratings; "
            f"the most is {sizes.max():,}. Lower --min-ratings."
        )

    recipe = study.asked and study.asked.suited_to(cells)[0]
    whole = state(_formula(recipe, options, cells), cells)
    name, factor = find_factor(whole, recipe.factor if recipe else options.factor)
    contrast = contrast_for(whole, name, options.contrast)
    results: list[SliceTests] = []
    if recipe and not recipe.crossed and slicing.levels is None and can_reweight(whole.design):
        tests, means = batch_tests(whole, slicing.level_of, chosen, contrast, options.reml)
        results.append((tests.assign(formula=whole.formula.text), means))
    reusable = (
        slicing.levels is not None and not source.selection_label
    )  # only genres have such labels
    known = workspace.fitted(options) if reusable else {}
    for index in np.setdiff1d(chosen, results[0][0].index if results else []):
        if model := known.get(slicing.names[index]):
            tests, means = solution_tests(model.solution, name, contrast)
            results.append(
                (tests.assign(formula=model.formula).set_axis([index]), means.set_axis([index]))
            )

    left = np.setdiff1d(chosen, [index for tests, _ in results for index in tests.index]).astype(
        int
    )
    fit = partial(_fit_slice, recipe, ModelOptions.out_of(options), name, contrast)
    skipped = []
    for done, outcome in enumerate(workspace.mapper(fit, map(cells.taking, slicing.cells(left)))):
        index = left[done]
        if isinstance(outcome, str):
            skipped.append((slicing.names[index], sizes[index], outcome))
        else:
            results.append((outcome[0].set_axis([index]), outcome[1].set_axis([index])))
        workspace.progress("Scanning", done + 1, len(left))
    if len(skipped) == len(chosen):
        raise DataError(f"No {options.by} could be fitted. For {skipped[0][0]}: {skipped[0][2]}")

    tests = (
        pd.concat([tests for tests, _ in results if len(tests)])
        .sort_index()
        .sort_values("p_value", kind="stable")
    )
    means = pd.concat([means for _, means in results if len(means)]).reindex(
        tests.index, columns=factor.suffixes
    )
    notes = [*source.notes, *([left_out_note(cells)] if cells.left_out else [])]
    if too_small := len(sizes) - len(chosen):
        notes.append(
            f"{too_small:,} with fewer than {options.min_ratings:,} ratings were passed over."
        )
    return Scan(
        options.by,
        name,
        str(contrast),
        "REML" if options.reml else "ML",
        options.alpha,
        _ranked(
            tests, np.array(slicing.names, object)[tests.index], sizes[tests.index], options.alpha
        ),
        means.reset_index(drop=True),
        pd.DataFrame(skipped, columns=["name", "n_obs", "reason"]),
        tuple(notes),
    )


def study_to_scan(source: Source, options: ScanOptions) -> tuple[Study, str]:
    """The model for one slice, and the column that slices. Nothing is read."""
    by = options.by.casefold()
    column = usual_column(source.columns, ["genres", "genre"]) if by == "genre" else None
    if by in ("movie", "item") and source.roles.item:
        column = source.roles.item
    column = column or find_column(source.columns, options.by)
    # A slice of one movie has the paper's model, so the users need not be told apart.
    paper = options.paper or (options.formula is None and column == source.roles.item)
    study = Study(source, replace(ModelOptions.out_of(options), paper=paper))
    if recipe := study.asked:
        if column == recipe.factor:
            raise OptionError(
                f"{column} is the factor, so a slice has one level of it. Scan by another column."
            )
        study.asked = replace(
            recipe, attributes=tuple(name for name in recipe.attributes if name != column)
        )
    return study, column


def _slicing(source: Source, column: str, labels: Labels, by: str) -> _Slicing:
    if by.casefold() == "genre":
        lists = [split_genres(level) for level in labels.levels]
        genres = sorted({genre for each in lists for genre in each})
        return _Slicing(
            genres, labels.codes, [np.flatnonzero([g in each for each in lists]) for g in genres]
        )
    items = source.items if column == source.roles.item else None
    if items is not None and "title" in items:
        return _Slicing(list(map(str, items["title"].loc[labels.levels])), labels.codes, None)
    return _Slicing(list(map(label, labels.levels)), labels.codes, None)


def _formula(recipe: Recipe | None, options: ModelOptions, cells: Cells) -> Formula:
    if recipe is None:
        return parse(str(options.formula))
    return recipe.formula(cells, (*recipe.attributes, *recipe.crossed))


def _fit_slice(
    recipe: Recipe | None, options: ModelOptions, factor: str, contrast: Contrast, cells: Cells
) -> SliceTests | str:
    """A slice's tests, or the reason why it has none. This may run on a worker."""
    try:
        formula = _formula(recipe and recipe.suited_to(cells)[0], options, cells)
        solution = solve_formula(formula, cells, reml=options.reml, solver=options.solver)
        if not solution.point.converged[0]:
            return "The optimizer did not converge."
        tests, means = solution_tests(solution, factor, contrast)
    except LmmkdError as error:
        return str(error)
    return tests.assign(formula=formula.text), means


def _ranked(tests: pd.DataFrame, names: Array, sizes: Array, alpha: float) -> pd.DataFrame:
    reach = t_quantile(1 - alpha, tests["df"]) * tests["std_error"]
    table = tests.assign(
        name=names,
        n_obs=sizes,
        q_value=benjamini_hochberg(tests["p_value"].to_numpy()),
        lower=tests["contrast"] - reach,
        upper=tests["contrast"] + reach,
    )
    columns = [
        "name",
        "n_obs",
        "p_value",
        "q_value",
        "contrast",
        "std_error",
        "lower",
        "upper",
        "formula",
    ]
    return table[columns].reset_index(drop=True)
