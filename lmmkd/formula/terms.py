"""What a formula means once it is parsed. `str` of any part spells it as R does."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from lmmkd.choices import DegreesOfFreedom, FactorCoding

PLAIN_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"


def quoted(name: str) -> str:
    """A column's name as a formula must spell it."""
    if re.fullmatch(PLAIN_NAME, name):
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


@dataclass(frozen=True)
class Name:
    name: str
    position: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return quoted(self.name)


@dataclass(frozen=True)
class Number:
    value: float

    def __str__(self) -> str:
        return f"{self.value:.15g}"


@dataclass(frozen=True)
class Call:
    """One of the fixed set of functions. `(` stands for brackets, and `-` for negation."""

    function: str
    argument: Expression
    degree: int | None = None  # of `poly`

    def __str__(self) -> str:
        if self.function == "-":
            return f"-{self.argument}"
        degree = "" if self.degree is None else f", {self.degree}"
        return f"{self.function.rstrip('(')}({self.argument}{degree})"


@dataclass(frozen=True)
class Operation:
    operator: str
    left: Expression
    right: Expression

    def __str__(self) -> str:
        space = "" if self.operator in "/^" else " "
        return f"{self.left}{space}{self.operator}{space}{self.right}"


type Expression = Name | Number | Call | Operation
type Term = tuple[Expression, ...]  # the variables of an interaction; one for a main effect


def names_in(expression: Expression) -> Iterator[Name]:
    match expression:
        case Name():
            yield expression
        case Call():
            yield from names_in(expression.argument)
        case Operation():
            yield from names_in(expression.left)
            yield from names_in(expression.right)


@dataclass(frozen=True)
class Terms:
    """A linear predictor: main effects first, then interactions by their order."""

    intercept: bool
    terms: tuple[Term, ...]

    @property
    def variables(self) -> list[Expression]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def names(self) -> list[Name]:
        return [name for variable in self.variables for name in names_in(variable)]

    def __str__(self) -> str:
        spelt = [":".join(map(str, term)) for term in self.terms]
        return " + ".join(spelt if self.intercept else ["0", *spelt]) or "1"


@dataclass(frozen=True)
class RandomTerm:
    effects: Terms
    # The levels are the combinations of these: columns, perhaps within `addNA` or `age_band`.
    group: tuple[Name | Call, ...]
    correlated: bool = True

    @property
    def group_name(self) -> str:
        return ":".join(map(name_of_group, self.group))

    @property
    def group_columns(self) -> list[Name]:
        return [name for part in self.group for name in names_in(part)]

    def __str__(self) -> str:
        bar = "|" if self.correlated else "||"
        # The default model's formula is read by people who may not know that the 1 is implied.
        one = "1 + " if str(self.effects).startswith("trend(") else ""
        return f"({one}{self.effects} {bar} {':'.join(map(str, self.group))})"


def name_of_group(part: Name | Call) -> str:
    return str(part) if is_call(part, "age_band") else next(names_in(part)).name


def is_call(expression: Expression, *functions: str) -> bool:
    return isinstance(expression, Call) and expression.function in functions


@dataclass(frozen=True)
class Distribution:
    """How the response scatters about the linear predictor."""

    family: str = "gaussian"
    link: str = "identity"
    like: float | None = None  # a binomial response of this or more is a success

    @property
    def has_categories(self) -> bool:
        return self.family != "gaussian"

    def unit(self, of_ratings: str = "") -> str:
        """Of the linear predictor, given that of the ratings."""
        return {"logit": "log odds", "probit": "probits"}.get(self.link, of_ratings)

    @property
    def options(self) -> str:
        """As they are typed after a formula."""
        family = f" --family {self.family}" * self.has_categories
        like = "" if self.like is None else f" --like {self.like:g}"
        return family + " --link probit" * (self.link == "probit") + like


@dataclass(frozen=True)
class Formula:
    response: Expression
    fixed: Terms
    random: tuple[RandomTerm, ...]
    spread: str | None = None  # the column whose levels each have a residual variance
    # Whether inference allows for few replicates beyond what lme4 and lmerTest do: t in place of z
    # and chi-square, and no more degrees of freedom than there are groups.
    cautious: bool = field(default=False, compare=False)
    typed: str = field(default="", compare=False)  # empty for one that was made of terms
    distribution: Distribution = Distribution()
    coding: FactorCoding = "treatment"
    references: tuple[tuple[str, str], ...] = ()  # a factor, and the level that has no column
    df: DegreesOfFreedom = field(default="satterthwaite", compare=False)

    @property
    def text(self) -> str:
        terms = [str(self.fixed), *map(str, self.random)]
        return self.typed or f"{self.response} ~ {' + '.join(terms)}"

    @property
    def response_names(self) -> list[Name]:
        return list(names_in(self.response))

    @property
    def predictor_names(self) -> list[Name]:
        random = [n for term in self.random for n in (*term.effects.names, *term.group_columns)]
        spread = [Name(self.spread)] if self.spread else []
        return list(dict.fromkeys([*self.fixed.names, *random, *spread]))

    def with_random(self, random: tuple[RandomTerm, ...]) -> Formula:
        return replace(self, random=random, typed="")

    def __str__(self) -> str:
        """With the options that a formula's own grammar cannot hold."""
        coding = " --coding sum" if self.coding == "sum" else ""
        references = [f" --reference {shlex.quote('='.join(each))}" for each in self.references]
        options = [self.distribution.options, spread_option(self.spread), coding, *references]
        return self.text + "".join(options)


def spread_option(column: str | None) -> str:
    return f" --spread {shlex.quote(column)}" if column else ""
