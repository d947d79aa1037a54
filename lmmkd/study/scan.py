"""The factor's test and contrast in every genre, movie or other slice, ranked."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.data import Source, repeats
from lmmkd.decisions import Decision
from lmmkd.errors import DataError, LmmkdError, OptionError, check_share
from lmmkd.families.fitting import fit_cells
from lmmkd.families.gaussian.slices import fit_slices
from lmmkd.formula import Distribution, Formula
from lmmkd.inference.contrasts import Contrast, contrast_for
from lmmkd.inference.multiplicity import benjamini_hochberg
from lmmkd.inference.slices import batch_tests, fit_tests
from lmmkd.model.cells import Cells, left_out_note
from lmmkd.model.grouping import MAX_EFFECTS
from lmmkd.model.hypotheses import find_factor
from lmmkd.model.likelihood import Likelihood
from lmmkd.model.rows import Rows
from lmmkd.model.specification import CodedCells, code
from lmmkd.model.tails import t_quantile
from lmmkd.options import ModelOptions, ScanOptions
from lmmkd.study.default.pooling import is_tolerated, rates_of_rows
from lmmkd.study.default.recipe import Recipe
from lmmkd.study.default.terms import default_model
from lmmkd.study.scan_gaps import gap_sentences, overall_gap, with_gap_tests
from lmmkd.study.slicing import Slicing, slicing_column, slicing_of
from lmmkd.study.study import Study
from lmmkd.study.wording import describes_people, group_name, selected_ratings, simple_model_name
from lmmkd.study.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Scan:
    by: str
    factor: str
    contrast: str | None  # None for three levels or more with no order
    method: str
    alpha: float
    # name, n_obs, p_value, q_value, contrast, std_error, lower, upper, formula, df, spread,
    # contrast_q_value, relative, relative_q_value; the best evidence first
    slices: pd.DataFrame
    means: pd.DataFrame  # a row for each of those, a column for each level
    skipped: pd.DataFrame  # name, n_obs, reason
    decisions: tuple[Decision, ...]  # for all the rows; a slice's own are in its formula
    notes: tuple[str, ...]
    question: str
    sentences: tuple[str, ...]  # where the contrast is clear, and which way; none with no contrast
    distribution: Distribution = field(default_factory=Distribution)

    @property
    def overall(self) -> float:
        """The contrast over all the slices, which `relative` is measured from."""
        return overall_gap(self.slices)

    @property
    def discoveries(self) -> pd.DataFrame:
        return self.slices[self.slices["q_value"] < self.alpha]

    @property
    def headline(self) -> str:
        return (
            f"Ratings differ by {self.factor} in {len(self.discoveries):,} of {len(self.slices):,} "
            f"slices, at a false discovery rate of {100 * self.alpha:g}%."
        )

    def as_dict(self) -> dict[str, Any]:
        names = ("by", "factor", "contrast", "method", "alpha", "overall", "sentences")
        about = {name: getattr(self, name) for name in names} | asdict(self.distribution)
        slices = self.slices.assign(means=self.means.to_dict("records"))
        return about | {
            "slices": slices,
            "skipped": self.skipped,
            "decisions": list(map(asdict, self.decisions)),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return repr(self.slices.drop(columns=["formula", "spread"]))


@dataclass(frozen=True, eq=False)
class _Test:
    """What to fit and test in every slice. It travels to workers, so it holds no data."""

    model: Recipe | Formula
    options: ModelOptions
    factor: str
    contrast: Contrast | None

    def of_cells(self, cells: Cells) -> pd.DataFrame | str:
        """One slice's row of results, or the reason why it has none."""
        try:
            formula = self.model
            if isinstance(formula, Recipe):
                formula = default_model(formula, cells).formula
            else:  # among many slices, some variance is bound to be estimated at zero
                formula = replace(formula, cautious=True)
            return self.of_fit(fit_cells(formula, cells, self.options))
        except LmmkdError as error:
            return str(error)

    def of_fit(self, fit: Likelihood) -> pd.DataFrame | str:
        if not fit.estimates.converged:
            return "The optimizer did not converge."
        return fit_tests(fit, self.factor, self.contrast)


def scan(workspace: Workspace, options: ScanOptions) -> Scan:
    source = workspace.select(options)
    rows, model = plan_scan(source, options)
    cells = rows.tally(workspace.mapper, workspace.progress)
    if (
        isinstance(model, Recipe)
        and (column := slicing_column(source, options.by)) == source.roles.item
    ):
        model, cells = _within_slices(model, cells, column)
    slicing = slicing_of(source, cells, options.by)
    sizes = slicing.sizes(cells)
    chosen = np.flatnonzero(sizes >= options.min_ratings)
    if not len(chosen):
        raise DataError(
            f"No {options.by} has {options.min_ratings:,} ratings; "
            f"the most is {sizes.max():,}. Lower --min-ratings."
        )

    asked: str | None
    if isinstance(model, Recipe):
        default = default_model(replace(model, spread=model.spread or "none"), cells)
        formula, decisions, asked = default.formula, default.decisions, model.factor
        # Slices are set side by side, so all must have one family.
        model = replace(model, distribution=formula.distribution, is_family_guessed=False)
    else:
        formula, decisions, asked = model, (), options.factor
    # Only a batch needs the groupings of all the rows at once.
    has_units = isinstance(model, Formula) or bool(model.units)
    whole = code(formula.with_random(()) if has_units else formula, cells)
    name, factor = find_factor(whole.specification, asked)
    of_people = describes_people(source, cells, name)
    test = _Test(
        model,
        ModelOptions.out_of(options),
        name,
        contrast_for(whole.specification, name, options.contrast),
    )
    results, reasons = _test_slices(workspace, test, whole, slicing, chosen)
    failed = sorted(reasons)
    skipped = pd.DataFrame({"name": slicing.names[failed], "n_obs": sizes[failed]})
    skipped["reason"] = [reasons[index] for index in failed]
    if not results:
        raise DataError(
            f"No {options.by} could be fitted. For {skipped['name'][0]}: {skipped['reason'][0]}"
        )

    tests = pd.concat(results).sort_index().sort_values("p_value", kind="stable")
    tests = tests.assign(name=slicing.names[tests.index], n_obs=sizes[tests.index])
    tests = tests.reset_index(drop=True)
    notes = [*rows.notes, *([left_out_note(cells)] if cells.left_out else [])]
    if too_small := len(sizes) - len(chosen):
        notes.append(
            f"{too_small:,} with fewer than {options.min_ratings:,} ratings were passed over."
        )
    slices = with_gap_tests(_with_rates_and_intervals(tests, options.alpha))
    sentences: tuple[str, ...] = ()
    if test.contrast:
        first, second = (group_name(side, name, of_people) for side in test.contrast.sides)
        subject, unit = (
            f"{first} {'rate' if of_people else 'are'}",
            formula.distribution.unit(source.nouns.unit),
        )
        sentences = gap_sentences(slices, options.alpha, options.by, subject, second, unit)
    under = f", under {simple_model_name(source)}" * bool(options.paper)
    ratings = selected_ratings(source, options)
    return Scan(
        by=options.by,
        factor=name,
        contrast=str(test.contrast) if test.contrast else None,
        method="REML" if options.reml and not formula.distribution.has_categories else "ML",
        alpha=options.alpha,
        slices=slices,
        means=pd.DataFrame(list(tests["means"]), columns=factor.suffixes),
        skipped=skipped,
        decisions=decisions,
        notes=tuple(notes),
        question=f"Do {ratings} differ by {name}, {options.by} by {options.by}{under}?",
        sentences=sentences,
        distribution=formula.distribution,
    )


def plan_scan(source: Source, options: ScanOptions) -> tuple[Rows, Recipe | Formula]:
    """The rows to read, and the model of one slice. Nothing is read yet."""
    check_share("alpha", options.alpha)
    column, study = slicing_column(source, options.by), Study(source, ModelOptions.out_of(options))
    if study.recipe and column == study.recipe.factor:
        raise OptionError(
            f"{column} is the factor, so a slice has one level of it. Scan by another column."
        )
    return study.rows.also_by(column), study.recipe.without(
        [column]
    ) if study.recipe else study.formula


def _within_slices(recipe: Recipe, cells: Cells, column: str) -> tuple[Recipe, Cells]:
    """Without the units that have one row in each slice. With none left, slices make a batch."""
    single = [u.name for u in recipe.units if not repeats(cells.pooled((*u.columns, column)).count)]
    recipe = recipe.without(single)
    return recipe, cells.pooled((*recipe.needs(None).keys, column)) if single else cells


def _test_slices(
    workspace: Workspace, test: _Test, whole: CodedCells, slicing: Slicing, chosen: Array
) -> tuple[list[pd.DataFrame], dict[int, str]]:
    """Results indexed by slice, and reasons for the rest. Each slice takes the cheapest way open:
    one batch for all, a fit that the run already has, or a fit of its own."""
    outcomes: dict[int, pd.DataFrame | str] = {}
    results = []
    has_categories = whole.specification.formula.distribution.has_categories
    if slicing.holds is not None:
        fitted = workspace.fitted_genres(test.options)
        for index in chosen:
            if model := fitted.get(slicing.names[index]):
                outcomes[index] = test.of_fit(model.likelihood)
    elif (
        isinstance(test.model, Recipe)
        and not (test.model.units or has_categories)
        and test.options.df == "satterthwaite"
    ):
        for coded, own in _batches(test.model, whole, slicing.level_of, chosen):
            if found := fit_slices(coded, slicing.level_of, own, test.options.reml):
                tests = batch_tests(coded.specification, test.contrast, *found[1:])
                results.append(tests.set_axis(found[0]))

    batched = [index for batch in results for index in batch.index]
    left = chosen[~np.isin(chosen, [*outcomes, *batched])]
    each_cells = map(whole.cells.taking, slicing.members(left))
    for done, outcome in enumerate(workspace.mapper(test.of_cells, each_cells)):
        outcomes[left[done]] = outcome
        workspace.progress("Scanning", done + 1, len(left))
    reasons = {}
    for index, outcome in outcomes.items():
        if isinstance(outcome, str):
            reasons[index] = outcome
        else:
            results.append(outcome.set_axis([index]))
    return results, reasons


def _batches(
    recipe: Recipe, whole: CodedCells, slice_of: Array, chosen: Array
) -> list[tuple[CodedCells, Array]]:
    """The slices that have one spread, and those in which each level has its own."""
    cells, (_, factor) = whole.cells, find_factor(whole.specification, None)
    if recipe.spread or factor.width > MAX_EFFECTS:
        return [] if whole.specification.spreads else [(whole, chosen)]
    rates = rates_of_rows(cells, cells.mean, slice_of, factor.codes(cells.columns), factor)
    pooled = is_tolerated(rates[chosen])
    apart = code(replace(whole.specification.formula, spread=recipe.factor), cells)
    return [(whole, chosen[pooled]), (apart, chosen[~pooled])]


def _with_rates_and_intervals(tests: pd.DataFrame, alpha: float) -> pd.DataFrame:
    reach = t_quantile(1 - alpha, tests["df"]) * tests["std_error"]
    return tests[["name", "n_obs", "p_value"]].assign(
        q_value=benjamini_hochberg(tests["p_value"].to_numpy()),
        contrast=tests["contrast"],
        std_error=tests["std_error"],
        df=tests["df"],
        lower=tests["contrast"] - reach,
        upper=tests["contrast"] + reach,
        formula=tests["formula"],
        spread=tests["spread"],
    )
