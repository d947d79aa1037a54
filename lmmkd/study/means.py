"""Marginal means from data or from a saved fit, and those that a report should show."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from lmmkd.data import SECOND_FACTOR, find_column
from lmmkd.errors import DataError, LimitError, ModelError
from lmmkd.families.fitting import fit_cells
from lmmkd.formula import names_in
from lmmkd.inference.means import Means, marginal_means
from lmmkd.model.result import Model
from lmmkd.model.rows import rows_for
from lmmkd.model.variables import Factor
from lmmkd.options import MeansOptions, ModelOptions
from lmmkd.study.default import factorial
from lmmkd.study.default.factorial import MOST_FACTORS
from lmmkd.study.verdict import Test
from lmmkd.study.workspace import Workspace

MOST_SHOWN_CELLS = 60


def means_of_data(
    workspace: Workspace, options: ModelOptions, asked: MeansOptions
) -> tuple[Model, Means]:
    """With no formula, the model has every factor that is named, and all their interactions."""
    if options.formula:
        model = workspace.study(options).model()
        return model, means_of(model, asked)
    columns = workspace.select(options).columns
    factors, by = (
        [find_column(columns, name) for name in _split(names, columns)]
        for names in (asked.factor, asked.by)
    )
    factors = factors or [workspace.study(options).factor]
    model = _default_model(workspace, options, list(dict.fromkeys([*factors, *by])))
    return model, marginal_means(model, replace(asked, factor=tuple(factors), by=tuple(by)))


def means_of(model: Model, asked: MeansOptions) -> Means:
    grid = model.specification.grid
    factor, by = (
        _split(names, [*grid.factors, *grid.covariates]) for names in (asked.factor, asked.by)
    )
    return marginal_means(model, replace(asked, factor=factor, by=by))


def means_of_interactions(
    model: Model, tests: Iterable[Test], factor: str | None, level: float
) -> Iterator[Means]:
    """For each clear interaction: one of its factors, within the others. It is the study's own
    factor where that takes part."""
    clear, coding = {test.name for test in tests if test.is_clear}, model.specification.fixed
    for term in coding.terms:
        if len(term) < 2 or ":".join(map(str, term)) not in clear:
            continue
        variables = [coding.variables[part] for part in term]
        names = [each.name for each in variables if isinstance(each, Factor)]
        names += [
            n.name for v in variables if not isinstance(v, Factor) for n in names_in(v.expression)
        ]
        first, *others = sorted(dict.fromkeys(names), key=lambda name: name != factor)
        try:
            found = marginal_means(
                model, MeansOptions(factor=(first,), by=tuple(others), level=level)
            )
        except ModelError:  # too many cells, or none that can be estimated; its F test still shows
            continue
        if others and len(found.means) <= MOST_SHOWN_CELLS:
            yield found


def _default_model(workspace: Workspace, options: ModelOptions, factors: list[str]) -> Model:
    if len(factors) > MOST_FACTORS:
        raise LimitError(
            f"A default model crosses up to {MOST_FACTORS} factors. For more, give a --formula."
        )
    studies = [workspace.study(replace(options, factor=factor)) for factor in factors]
    if len(studies) == 1:
        return studies[0].model()
    first, defaults = studies[0], [study.default for study in studies if study.default]
    each = [own.of_one_factor for own in defaults]
    unasked = {o.factor: o for own in defaults for o in own.crosses if o.factor not in factors}
    added = list(unasked)[: MOST_FACTORS - len(factors)]
    each += [unasked[name] for name in added]
    formula = factorial.crossed(each)
    rows = rows_for(formula, first.source, options.weights, first.rows.index)
    cells = rows.tally(workspace.mapper, workspace.progress)
    formula, own = factorial.with_cells(formula, each, cells)
    kept = [
        decision
        for decision in factorial.lasting_decisions(each)
        if decision.decision != SECOND_FACTOR or decision.column in added
    ]
    scale = rows.source.scale if formula.distribution.has_categories else None
    likelihood = fit_cells(formula, cells, options, workspace.progress, scale)
    return Model(likelihood, rows, (*kept, *own), first.is_paper)


def _split(names: Sequence[str], known: Collection[str]) -> tuple[str, ...]:
    """A name with commas is a list, unless it is a column's own."""

    def pieces(name: str) -> list[str]:
        try:
            return [find_column(known, name)]
        except DataError:
            return [piece.strip() for piece in name.split(",") if piece.strip()]

    return tuple(piece for name in names for piece in pieces(name))
