"""lme4-style formulas, from text to terms, by a closed grammar. No text is ever evaluated."""

from lmmkd.formula.parser import parse
from lmmkd.formula.terms import (
    Call,
    Expression,
    Formula,
    Name,
    Number,
    Operation,
    RandomTerm,
    Term,
    Terms,
    quoted,
)

__all__ = [
    "Call",
    "Expression",
    "Formula",
    "Name",
    "Number",
    "Operation",
    "RandomTerm",
    "Term",
    "Terms",
    "parse",
    "quoted",
]
