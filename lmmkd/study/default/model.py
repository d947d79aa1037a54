"""A default model: its formula, and what each of its terms is for."""

from dataclasses import dataclass

from lmmkd.decisions import Decision
from lmmkd.formula import Formula, RandomTerm, Terms
from lmmkd.study.default.recipe import Unit

FEWEST_REPLICATES = 3  # units in which the factor varies
INTERCEPT = Terms(True, ())


@dataclass(frozen=True)
class DefaultModel:
    formula: Formula
    attributes: tuple[RandomTerm, ...]  # the paper's model has only these
    units: dict[Unit, tuple[RandomTerm, ...]]
    decisions: tuple[Decision, ...]
    # Where it crosses several factors, each one's own model, with the studied factor's first.
    crosses: tuple[DefaultModel, ...] = ()

    @property
    def of_one_factor(self) -> DefaultModel:
        return self.crosses[0] if self.crosses else self

    @property
    def factor(self) -> str:
        return self.formula.fixed.names[0].name
