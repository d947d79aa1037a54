"""Which models a study reports, and the way from the paper's to the default one."""

from dataclasses import dataclass, replace

from lmmkd.formula import Terms
from lmmkd.inference.compare import Comparison, compare
from lmmkd.model.result import Model
from lmmkd.options import StudyOptions
from lmmkd.study.study import Study
from lmmkd.study.workspace import Workspace

PAPERS = "Paper's model"


@dataclass(frozen=True, eq=False)
class Choice:
    name: str
    model: Model
    comparison: Comparison | None
    fullest: Model  # of its family: the one that has every attribute


def studies_for(workspace: Workspace, options: StudyOptions) -> list[Study]:
    """The study, or one for each formula to compare.

    A report always holds the default model, so that the paper's can be set beside it.
    """
    if options.compare:
        return [workspace.study(replace(options, formula=formula)) for formula in options.compare]
    return [workspace.study(options if options.formula else replace(options, paper=False))]


def choose(workspace: Workspace, options: StudyOptions) -> list[Choice]:
    """The model to believe first, then the paper's if it was asked for."""
    study, *others = studies_for(workspace, options)
    if others:
        comparison = compare(*(each.model(reml=False) for each in (study, *others)))
        best = comparison.best_model.refit(reml=options.reml)
        return [Choice("Chosen model", best, comparison, best)]
    own = Choice("Default model" if study.recipe else "Model", study.model(), None, study.model())
    if not options.paper:
        return [own]
    return [own, _best_candidate(workspace.study(replace(options, paper=True)))]


def ladder(workspace: Workspace, options: StudyOptions, model: Model) -> dict[str, Model]:
    """The paper's model on the same rows, then with the first unit's intercept, and last
    the one to believe."""
    study = studies_for(workspace, options)[0]
    if not (study.default and study.default.units):
        return {"Model": model}
    attributes, units, rungs = study.default.attributes, list(study.default.units), {}
    plain = replace(study.default.of_one_factor.formula, spread=None, cautious=False)
    if attributes:
        papers = workspace.study(replace(options, paper=True, spread=None))
        same_rows = papers.cells.count.sum() == model.n_obs and papers.formula.random == attributes
        papers = papers if same_rows else study
        rungs[PAPERS] = papers.model(plain.with_random(attributes))
    if attributes and len(units) > 1:
        first = replace(study.default.units[units[0]][0], effects=Terms(True, ()), correlated=True)
        rungs[f"With the {units[0].name} term"] = study.model(
            plain.with_random((*attributes, first))
        )
    terms = "terms" if len(study.formula.random) > len(attributes) + 1 else "term"
    return rungs | {f"With the {' and '.join(unit.name for unit in units)} {terms}": model}


def _best_candidate(study: Study) -> Choice:
    """The paper's way is to choose the attributes first, and then to test as if it had not."""
    candidates, fullest = study.candidates(), study.model()
    comparison = compare(*candidates) if len(candidates) > 1 else None
    if comparison is None or study.options.random is not None:  # the user has chosen
        return Choice(PAPERS, fullest, comparison, fullest)
    return Choice(PAPERS, comparison.best_model.refit(reml=study.options.reml), comparison, fullest)
