"""lme4's names for parameters, in words for a page."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

from lmmkd.data import label
from lmmkd.formula import Expression, Formula, Term
from lmmkd.model.coding import Coding
from lmmkd.model.result import Model
from lmmkd.model.variables import Factor
from lmmkd.report.blocks import Block, Table

FIRST_LESS_SECOND = "A difference is the first mean less the second."
DF_METHODS = {"satterthwaite": "Satterthwaite", "kenward-roger": "Kenward and Roger"}
_INTERCEPT = "(Intercept)"


def parameter_names(model: Model) -> Callable[[str], str]:
    """As `readable`, except that a fixed effect also says what it is measured from."""
    coding = model.specification.fixed
    own = {
        name: " × ".join(_column(coding, term, *each) for each in zip(term, places, strict=True))
        for name, (term, places) in zip(coding.names, coding.parts, strict=True)
    }
    own[_INTERCEPT] = "Intercept"
    return cache(lambda name: own.get(name) or readable(name, model.terms))


def with_readable_names(blocks: Iterable[Block], model: Model) -> list[Block]:
    named, found = parameter_names(model), []
    for block in blocks:
        if isinstance(block, Table):
            frame = block.frame.copy()
            for column in frame.columns.intersection(["term", "a", "b", "parameter"]):
                frame[column] = frame[column].map(named)
            for column in frame.columns.intersection(["group"]):
                frame[column] = frame[column].map(grouping_label)
            block = replace(block, frame=frame)
        found.append(block)
    return found


def readable(name: str, formula: Formula) -> str:
    """`age> 60` becomes "age: > 60", and `sd_(Intercept)|user` "Spread between user groups"."""
    if found := re.fullmatch(r"(sd|cor)_(.+)\|([^|]+)", name, re.DOTALL):
        kind, effects, group = found[1], found[2], grouping_label(found[3])
        if effects == _INTERCEPT:
            return f"Spread from one {group} to the next"
        if kind == "sd":
            return f"Spread of {_effect(effects, formula)} by {group}"
        pair = re.split(r"\.(?=[^\d\s])", effects, maxsplit=1)
        return f"Correlation of {' and '.join(_effect(e, formula) for e in pair)} by {group}"
    if found := re.fullmatch(r"sigma(?:\|(.+))?", name, re.DOTALL):
        return "Unexplained spread" + (f" in {found[1]}" if found[1] else "")
    if formula.distribution.family == "ordinal" and (found := re.fullmatch(r"(.+?)\|(.+)", name)):
        return f"Scale of {found[2]}" if found[1] == "scale" else f"Threshold {name}"
    return _effect(name, formula)


def grouping_label(name: str) -> str:
    return re.sub(r"\b(?:addNA|age_band|factor)\((.*?)\)", r"\1", name).replace(":", " × ")


def _column(coding: Coding, term: Term, part: Expression, at: int) -> str:
    variable = coding.variables[part]
    if not isinstance(variable, Factor):
        name = re.sub(r"^trend\((.*)\)$", r"the trend in \1", str(part)).replace("`", "")
        return name + f", degree {at + 1}" * (variable.width > 1)
    name = f"{variable.name}: {label(variable.levels[at])}"
    if part not in coding.referenced[term]:
        return name
    reference = label(variable.levels[coding.references[part]])
    return f"{name} (vs {'the mean' if coding.scheme == 'sum' else reference})"


def _effect(name: str, formula: Formula) -> str:
    """A column of a model matrix is named by its variables, each followed at once by its level."""
    if name == _INTERCEPT:
        return "baseline"
    terms = (formula.fixed, *(term.effects for term in formula.random))
    variables = sorted({str(v) for each in terms for v in each.variables}, key=len, reverse=True)
    if not variables:
        return name
    start = "|".join(map(re.escape, variables))
    pieces = []
    for piece in re.split(f":(?={start})", name):
        variable = next((each for each in variables if piece.startswith(each)), piece)
        level = piece.removeprefix(variable)
        variable = re.sub(r"^trend\((.*)\)$", r"the trend in \1", grouping_label(variable))
        pieces.append(variable.replace("`", "") + f": {level}" * bool(level))
    return " × ".join(pieces)
