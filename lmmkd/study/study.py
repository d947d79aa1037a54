"""One selection of the data and the family of models on it, each fitted at most once."""

from dataclasses import replace
from functools import cached_property

import pandas as pd

from lmmkd.cluster import Mapper
from lmmkd.data import Source, label
from lmmkd.decisions import Decision
from lmmkd.errors import OptionError
from lmmkd.families.fitting import fit_cells
from lmmkd.formula import Formula, Name, parse
from lmmkd.inference.contrasts import parse_contrast
from lmmkd.model.cells import Cells
from lmmkd.model.hypotheses import find_factor
from lmmkd.model.result import Model
from lmmkd.model.rows import Rows, rows_for
from lmmkd.model.variables import learn_factor
from lmmkd.options import ModelOptions
from lmmkd.progress import Progress, silent
from lmmkd.study.default.distribution import distribution_for
from lmmkd.study.default.model import DefaultModel
from lmmkd.study.default.recipe import Recipe, recipe_for, spread_column
from lmmkd.study.default.terms import default_model


class Study:
    """With a formula of the user's, `recipe` and `default` are None, and it is the only model."""

    def __init__(
        self,
        source: Source,
        options: ModelOptions,
        mapper: Mapper = map,
        progress: Progress = silent,
        index: pd.Index | None = None,
    ) -> None:
        """`source` is already narrowed to the selection. Nothing is read until it is needed."""
        self.source, self.options, self.mapper, self.progress = source, options, mapper, progress
        self._fits: dict[Formula, Model] = {}
        if options.df == "kenward-roger" and not options.reml:
            raise OptionError("Kenward and Roger's method needs REML. Leave out --ml.")
        self.recipe: Recipe | None = None
        if options.formula is None:
            self.recipe = recipe = recipe_for(source, options)
            self.source = source if recipe.is_paper else source.for_factor(recipe.factor)
            self.rows = Rows(
                self.source, recipe.needs(options.weights), recipe.labels, recipe.rating, index
            )
        elif options.paper or options.random is not None:
            raise OptionError(
                "A formula says everything about the model. Leave out --paper and --random."
            )
        else:
            self.rows = rows_for(self.formula, source, options.weights, index)

    @cached_property
    def cells(self) -> Cells:
        return self.rows.tally(self.mapper, self.progress)

    @cached_property
    def default(self) -> DefaultModel | None:
        return default_model(self.recipe, self.cells) if self.recipe else None

    @cached_property
    def formula(self) -> Formula:
        if self.default:
            return self.default.formula
        spread = spread_column(self.source, self.options.spread)
        distribution = distribution_for(self.options)
        return replace(parse(str(self.options.formula)), spread=spread, distribution=distribution)

    @property
    def decisions(self) -> tuple[Decision, ...]:
        return self.default.decisions if self.default else ()

    @property
    def notes(self) -> list[str]:
        return list(self.rows.notes)

    @property
    def factor(self) -> str:
        if self.recipe:
            return self.recipe.factor
        return find_factor(self.model().specification, self.options.factor)[0]

    @property
    def is_paper(self) -> bool:
        return self.options.paper is True

    @property
    def is_fitted(self) -> bool:
        return bool(self._fits) and self.formula in self._fits

    def model(self, formula: Formula | None = None, *, reml: bool | None = None) -> Model:
        """The study's own model, or one with some of its terms, on the same rows."""
        formula, reml = formula or self.formula, self.options.reml if reml is None else reml
        if formula not in self._fits:
            self._fits[formula] = self._fit(formula, reml)
        return self._fits[formula].refit(reml=reml)

    def candidates(self) -> list[Model]:
        """The paper's candidates by ML: each attribute alone, and all together."""
        fullest = self.model(reml=False)
        names = [term.group_name for term in self.default.attributes] if self.default else []
        choices = [{name} for name in names] if len(names) > 1 else []
        if len(names) == 1 and len(self.formula.random) > 1:
            choices = [set()]
        return [*(fullest.without(*set(names) - kept) for kept in choices), fullest]

    def check_contrast(self, text: str | None) -> None:
        """Find a misspelt level now, before any fit."""
        if text and self.recipe:
            expression = self.formula.fixed.variables[0]
            factor = learn_factor(expression, self.cells.columns, self.cells.count)
            parse_contrast(text, list(map(label, factor.declared)))

    def _fit(self, formula: Formula, reml: bool) -> Model:
        rows, cells = self.rows, self.cells
        has_categories = formula.distribution.has_categories
        names = [*formula.predictor_names, *formula.response_names * has_categories]
        keys = tuple(dict.fromkeys(name.name for name in names))
        if self.recipe and set(keys) != set(cells.columns):
            rows = rows.needing(keys=keys, also_present=rows.needs.keys)
            is_finer = not cells.columns.keys() >= set(keys)
            cells = rows.tally(self.mapper, self.progress) if is_finer else cells.pooled(keys)
        scale = rows.source.scale if has_categories and isinstance(formula.response, Name) else None
        options = replace(self.options, reml=reml)
        likelihood = fit_cells(formula, cells, options, self.progress, scale)
        return Model(likelihood, rows, self.decisions, self.is_paper)
