"""What a formula means once it is parsed. `str` of any part spells it as R does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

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
    argument: "Expression"
    degree: int | None = None  # of `poly`

    def __str__(self) -> str:
        if self.function == "-":
            return f"-{self.argument}"
        degree = "" if self.degree is None else f", {self.degree}"
        return f"{self.function.rstrip('(')}({self.argument}{degree})"


@dataclass(frozen=True)
class Operation:
    operator: str
    left: "Expression"
    right: "Expression"

    def __str__(self) -> str:
        space = "" if self.operator in "/^" else " "
        return f"{self.left}{space}{self.operator}{space}{self.right}"


Expression = Name | Number | Call | Operation
Term = tuple[Expression, ...]  # the variables of an interaction; one for a main effect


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
    group: tuple[Name, ...]  # the levels are the combinations of these columns
    correlated: bool

    @property
    def group_name(self) -> str:
        return ":".join(part.name for part in self.group)

    def __str__(self) -> str:
        bar = "|" if self.correlated else "||"
        return f"({self.effects} {bar} {':'.join(map(str, self.group))})"


@dataclass(frozen=True)
class Formula:
    response: Expression
    fixed: Terms
    random: tuple[RandomTerm, ...]
    text: str = field(compare=False)

    @property
    def response_names(self) -> list[Name]:
        return list(names_in(self.response))

    @property
    def predictor_names(self) -> list[Name]:
        random = [name for term in self.random for name in (*term.effects.names, *term.group)]
        return list(dict.fromkeys([*self.fixed.names, *random]))

    def with_random(self, random: tuple[RandomTerm, ...]) -> "Formula":
        text = " + ".join([f"{self.response} ~ {self.fixed}", *map(str, random)])
        return Formula(self.response, self.fixed, random, text)

    def __str__(self) -> str:
        return self.text
