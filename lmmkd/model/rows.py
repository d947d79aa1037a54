"""The rows that a model stands on, and how to read them again."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from lmmkd.cluster import Mapper
from lmmkd.data import Source
from lmmkd.formula import Call, Formula, Name, is_call, names_in
from lmmkd.model import checks
from lmmkd.model.cells import Cells, Needs, tally
from lmmkd.model.variables import standardizing_calls
from lmmkd.progress import Progress, silent


@dataclass(frozen=True)
class Origin:
    """What a model says about its rows, and still can once it is saved without them."""

    name: str
    selection_label: str
    simulated: bool
    weights: str | None
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Rows:
    opened: Source
    needs: Needs
    labels: tuple[str, ...] = ()  # columns in which a word among numbers is one more label
    response: str | None = None  # the one column behind it, which is scored and checked
    index: pd.Index | None = None  # the caller's own, if the data came as a DataFrame

    @cached_property
    def source(self) -> Source:
        return self.opened.with_labels(self.labels).for_response(self.response)

    @property
    def notes(self) -> tuple[str, ...]:
        """How the rows were read."""
        return (*self.source.notes, *filter(None, [self.source.weights_note(self.needs.weights)]))

    @property
    def origin(self) -> Origin:
        source = self.source
        return Origin(
            source.name, source.selection_label, source.simulated, self.needs.weights, self.notes
        )

    def tally(self, mapper: Mapper = map, progress: Progress = silent) -> Cells:
        return tally(self.source, self.needs, mapper, progress)

    def also_by(self, *columns: str) -> Rows:
        """With cells that tell these columns' labels apart too."""
        keys = tuple(dict.fromkeys([*self.needs.keys, *columns]))
        return replace(self, labels=(*self.labels, *columns)).needing(keys=keys)

    def needing(self, **changes: Any) -> Rows:
        return replace(self, needs=replace(self.needs, **changes))


def rows_for(formula: Formula, source: Source, weights: str | None, index: pd.Index | None) -> Rows:
    checks.formula_suits(formula, source.columns)
    groups = [part for term in formula.random for part in term.group]
    labels = [name for part in groups if not is_call(part, "age_band") for name in names_in(part)]
    for terms in (formula.fixed, *(term.effects for term in formula.random)):
        calls = [v for v in terms.variables if isinstance(v, Call) and v.function == "factor"]
        labels += [call.argument for call in calls if isinstance(call.argument, Name)]
    responses = [name.name for name in dict.fromkeys(formula.response_names)]
    return Rows(
        source,
        _needs_of(formula, weights),
        tuple(name.name for name in labels),
        responses[0] if len(responses) == 1 else None,
        index,
    )


def _needs_of(formula: Formula, weights: str | None) -> Needs:
    """A plain response is summed. One that is transformed, or in categories, keeps its values."""
    keys = [name.name for name in formula.predictor_names]
    lenient = {part for term in formula.random for part in term.group if is_call(part, "addNA")}
    others = tuple(replace(term, group=tuple(set(term.group) - lenient)) for term in formula.random)
    strict = formula.with_random(others).predictor_names
    blank = tuple(name.name for part in lenient for name in names_in(part) if name not in strict)
    plain = formula.response.name if isinstance(formula.response, Name) else None
    if plain is None or formula.distribution.has_categories:
        keys += [name.name for name in formula.response_names]
    slopes = [variable for term in formula.random for variable in term.effects.variables]
    variables = (formula.response, *formula.fixed.variables, *slopes)
    scaled = {n.name for v in variables for call in standardizing_calls(v) for n in names_in(call)}
    return Needs(
        tuple(dict.fromkeys(keys)),
        plain,
        weights,
        may_be_blank=blank,
        standardized=tuple(sorted(scaled)),
    )
