"""How a table was read, and the model that it would get. Nothing is fitted."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from lmmkd.data import OTHER_BATTERY, SECOND_FACTOR, Source, find_column, label, ordered_levels
from lmmkd.decisions import Decision
from lmmkd.errors import DataError
from lmmkd.formula import Formula
from lmmkd.options import ModelOptions
from lmmkd.study.study import Study
from lmmkd.study.workspace import Workspace

_FACTS = ["column", "type", "role", "distinct", "missing", "examples"]
_TYPES = {"i": "whole numbers", "u": "whole numbers", "b": "true or false", "M": "dates"}


@dataclass(frozen=True, eq=False)
class Description:
    source: Source
    n_rows: int
    columns: pd.DataFrame  # column, type, role, distinct, missing, examples
    scale: pd.DataFrame  # value, word, count; empty for a measurement
    groups: pd.DataFrame  # role, column, levels, and the fewest, median and most ratings of one
    share_rated: float | None  # of all pairs of a user and an item
    repeated: int | None  # ratings beyond the first of such a pair
    formula: Formula | None
    decisions: tuple[Decision, ...]
    notes: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        found = {name: value for name, value in vars(self).items() if name != "source"}
        return found | {
            "formula": self.formula and self.formula.text,
            "spread": self.formula and self.formula.spread,
            "family": self.formula and self.formula.distribution.family,
            "decisions": list(map(asdict, self.decisions)),
        }


def describe(workspace: Workspace, options: ModelOptions) -> Description:
    source, study, notes = _studied(workspace, options)
    factor = study.factor if study and study.recipe else None
    sample, roles = source.sample(), source.roles
    if sample is not source:
        notes.append("This table is large, so the counts are of evenly spaced parts of it.")
    of_columns = _in_formula(study) if study and not study.recipe else source.decisions(factor)
    second = [d for d in (study.decisions if study else ()) if d.decision == SECOND_FACTOR]
    named = (("user", roles.user), ("item", roles.item))
    units = {role: name for role, name in named if name and all(d.column != name for d in second)}
    groups = [
        *units.items(),
        *(("cluster", d.column) for d in of_columns if d.decision == "cluster"),
    ]
    groups += [("factor", factor)] if factor and factor not in units.values() else []
    groups += [(SECOND_FACTOR, each.column) for each in second]
    labelled = sample.with_labels(name for _, name in groups)
    wanted = [*(name for _, name in groups), *filter(None, [roles.rating])]
    rows = labelled.frame(wanted or source.columns[:1])
    rated = rows.dropna(subset=roles.rating) if roles.rating else rows
    share, repeated, unrated = None, None, 0
    if len(units) == 2 and len(pairs := rated[list(units.values())].dropna()):
        repeated, possible = int(pairs.duplicated().sum()), int(pairs.nunique().prod())
        distinct = len(pairs) - repeated
        share, unrated = distinct / possible, possible - distinct
    role_of = {each.column: each.decision for each in reversed([*second, *of_columns])}
    columns = pd.DataFrame(
        [_column(labelled, n, role_of[n]) for n in source.columns], columns=_FACTS
    )
    if source.is_reshaped:  # Its blank answers have no rows.
        columns.loc[columns["column"] == roles.rating, "missing"] += unrated
    return Description(
        source,
        len(rows),
        columns,
        _scale(source, rated),
        pd.DataFrame(_group(role, rated[name]) for role, name in groups),
        share,
        repeated,
        study.formula if study else None,
        (study and study.decisions) or of_columns,
        (*(study.notes if study else source.notes), *notes),
    )


def _studied(workspace: Workspace, options: ModelOptions) -> tuple[Source, Study | None, list[str]]:
    """A table that gives no default model is still described, with the reason."""
    source = None
    try:
        source = workspace.select(options)
        study = workspace.study(options)
    except DataError as error:
        if options.factor or options.formula:
            raise
        source = source or workspace.source.selected(options)
        return source, None, [f"There is no default model yet. {error}"]
    return study.source, study, []


def _in_formula(study: Study) -> tuple[Decision, ...]:
    formula, columns = study.formula, study.source.columns
    roles = dict.fromkeys(columns, "left out")
    for role, names in (
        ("predictor", formula.predictor_names),
        ("grouping", [part for term in formula.random for part in term.group_columns]),
        ("response", formula.response_names),
    ):
        roles |= {find_column(columns, name.name): role for name in names}
    return tuple(
        Decision(name, role, f"{name} is not in the formula.")
        if role == "left out"
        else Decision(name, role, f"The formula makes {name} a {role}.")
        for name, role in roles.items()
    )


def _column(source: Source, name: str, role: str) -> dict[str, Any]:
    if role == OTHER_BATTERY:  # There may be hundreds, and no model reads them.
        return {"column": name, "role": role}
    values, kind = None, "numbers and words"
    with suppress(DataError):
        values = source.frame([name])[name]
        kind = _type_of(values)
    if values is None:
        values = source.with_labels([name]).frame([name])[name]
    is_id = role in ("user", "item", "cluster", "grouping")
    distinct = values.dropna().unique()
    examples = ", ".join(label(value)[:24] for value in distinct[:4])
    facts = (name, "ids" if is_id else kind, role, len(distinct), values.isna().sum(), examples)
    return dict(zip(_FACTS, facts, strict=True))


def _type_of(values: pd.Series) -> str:
    if values.dtype.kind == "f":
        return "numbers" if (values.dropna().round() != values.dropna()).any() else _TYPES["i"]
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return _TYPES.get(values.dtype.kind, "durations" if values.dtype.kind == "m" else "labels")
    levels = list(map(label, values.cat.categories[:100]))
    return "ordered labels" if ordered_levels(levels, values.cat.ordered) else "labels"


def _scale(source: Source, rated: pd.DataFrame) -> pd.DataFrame:
    if not (scale := source.scale):
        return pd.DataFrame(columns=["value", "word", "count"])
    counts = rated[source.roles.rating].value_counts().reindex(scale.values, fill_value=0)
    words = scale.words or None
    return pd.DataFrame({"value": scale.values, "word": words, "count": counts.to_numpy(int)})


def _group(role: str, values: pd.Series) -> dict[str, Any]:
    sizes = values.value_counts()
    sizes = sizes[sizes > 0]
    spread = {"fewest": sizes.min(), "median": sizes.median(), "most": sizes.max()}
    return {"role": role, "column": values.name, "levels": len(sizes), **spread}
