"""A formula's variables, learned from the training cells and applied to any rows alike."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.data import AGE_BANDS, band_codes, label, ordered_levels
from lmmkd.errors import DataError, ModelError, TooLittleDataError, listing
from lmmkd.formula import Call, Expression, Name, Number, Operation, names_in
from lmmkd.model.cells import numbers
from lmmkd.model.columns import Column, Labels, as_labels, holds_times

type Columns = Mapping[str, Column]
NO_ROWS: Columns = {}

_FACTORS = ("factor", "age_band")
_AMOUNT = re.compile(r"[-+−]?([$€£¥] ?-?[\d.,]+|[\d.,]+\s?[%$€£])")
_MOST_AMOUNTS = 10  # a few doses or prices may well be meant as levels
_MOST_ORDERED = 200
_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ROW_BY_ROW = {"log": np.log, "sqrt": np.sqrt, "-": np.negative, "I": np.positive, "(": np.positive}


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """Evaluates expressions. Given `count`, it also learns the constants of `scale` and its kin.

    As in R, those come from the rows that are `left_out` too, wherever these have a value. So a
    coefficient keeps its unit when another column has blanks.
    """

    constants: dict[Call, tuple[Array, Array]] = field(default_factory=dict)

    def __call__(
        self,
        expression: Expression,
        columns: Columns,
        count: Array | None = None,
        left_out: Columns = NO_ROWS,
    ) -> Array:
        """(rows,), or (rows, degree) for `poly`."""
        with np.errstate(all="ignore"):
            if count is not None:
                for call in standardizing_calls(expression):
                    self._learn(call, columns, count, left_out)
            values = self._value(expression, columns)
        if not np.isfinite(values).all():
            raise DataError(
                f"{expression} is infinite or undefined in some rows. "
                "Mend those rows or the formula."
            )
        return values

    def _value(self, expression: Expression, columns: Columns) -> Array:
        match expression:
            case Name(name):
                return numbers(columns[name], f"The formula takes '{name}' as a number, so it")
            case Number(value):
                return np.array(value)
            case Operation(operator, left, right):
                return _OPERATORS[operator](*(self._value(side, columns) for side in (left, right)))
            case Call(function, argument) if function in _ROW_BY_ROW:
                return _ROW_BY_ROW[function](self._value(argument, columns))
        return self._standardized(expression, self._value(expression.argument, columns))

    def _learn(self, call: Call, columns: Columns, count: Array, left_out: Columns) -> None:
        degree, x = call.degree or 1, np.broadcast_to(self(call.argument, columns), count.shape)
        if call.function != "center" and len(pd.unique(x)) <= degree:
            raise ModelError(f"{call} needs more than {degree} distinct values of {call.argument}.")
        if left_out and all(name.name in left_out for name in names_in(call)):
            others = self._value(call.argument, left_out)
            others = others[np.isfinite(others)]
            x, count = np.append(x, others), np.append(count, np.ones(len(others)))
        self.constants[call] = np.zeros(degree), np.append(count.sum(), np.zeros(degree))
        self._standardized(call, x, count)

    def _standardized(self, call: Call, x: Array, count: Array | None = None) -> Array:
        """`center`, `scale` and `poly` are all steps of R's orthogonal polynomial recurrence."""
        centres, squares = self.constants[call]
        powers = [np.zeros_like(x), np.ones_like(x)]
        for k in range(call.degree or 1):
            if count is not None:
                centres[k] = count @ (x * powers[-1] ** 2) / squares[k]
            drift = squares[k] / squares[k - 1] * powers[-2] if k else 0
            powers.append((x - centres[k]) * powers[-1] - drift)
            if count is not None:
                squares[k + 1] = count @ powers[-1] ** 2
        if call.function == "poly":
            return np.column_stack(powers[2:]) / np.sqrt(squares[1:])
        if call.function == "scale":
            return powers[2] / np.sqrt(squares[1] / (squares[0] - 1))
        return powers[2]


def standardizing_calls(expression: Expression) -> Iterator[Call]:
    """Each `center`, `scale` and `poly` within the expression, the inner ones first."""
    match expression:
        case Operation(_, left, right):
            yield from (*standardizing_calls(left), *standardizing_calls(right))
        case Call(function, argument):
            yield from standardizing_calls(argument)
            if function in ("center", "scale", "poly"):
                yield expression


@dataclass(frozen=True, eq=False)
class Factor:
    expression: Expression
    levels: Array  # those that the fitted rows have
    declared: Array  # with any that the column has elsewhere
    arithmetic: Arithmetic
    rising: tuple[str, ...]  # the levels that have a real order, in that order

    @property
    def name(self) -> str:
        """Its column's or, where it is computed, its spelling."""
        inner = self.expression.argument if isinstance(self.expression, Call) else self.expression
        return inner.name if isinstance(inner, Name) else str(self.expression)

    @property
    def suffixes(self) -> list[str]:
        return [label(level) for level in self.levels]

    @property
    def width(self) -> int:
        return len(self.levels)

    def answers_to(self, name: str) -> bool:
        return name.casefold() in (self.name.casefold(), str(self.expression).casefold())

    def place_of(self, level: str) -> int:
        """Of a level as someone typed it; -1 if there is none."""
        return int(positions_among(np.array([level], object), self.levels)[0])

    def values(self, columns: Columns) -> Array:
        """Indicators (rows, levels)."""
        return (self.codes(columns)[:, None] == np.arange(self.width)).astype(float)

    def labels(self, columns: Columns) -> Labels:
        return as_labels(_factor_source(self.expression, columns, self.arithmetic, None))

    def codes(self, columns: Columns) -> Array:
        given = self.labels(columns)
        positions = positions_among(given.levels, self.levels)
        if (positions < 0).any():
            raise DataError(
                f"{self.expression} has no level '{label(given.levels[positions.argmin()])}' in "
                f"the fitted data. Its levels are {listing(self.suffixes, most=30)}."
            )
        return positions[given.codes]


@dataclass(frozen=True, eq=False)
class Numeric:
    expression: Expression
    arithmetic: Arithmetic

    @property
    def suffixes(self) -> list[str]:
        degree = self.expression.degree if isinstance(self.expression, Call) else None
        return [""] if degree in (None, 1) else [str(k + 1) for k in range(degree or 0)]

    @property
    def width(self) -> int:
        return len(self.suffixes)

    def values(self, columns: Columns) -> Array:
        """(rows, width)."""
        return self.arithmetic(self.expression, columns).reshape(-1, self.width)


@dataclass(frozen=True, eq=False)
class Trend(Numeric):
    """An ordered factor as a number: each level's steps from the middle one. A level outside the
    order, such as "Prefer not to say", stands in the middle."""

    factor: Factor

    @property
    def steps(self) -> Array:
        """(levels,)."""
        rising = self.factor.rising or self.factor.suffixes
        steps = dict(zip(rising, np.arange(len(rising)) - (len(rising) - 1) / 2, strict=True))
        return np.array([steps.get(level, 0.0) for level in self.factor.suffixes])

    def values(self, columns: Columns) -> Array:
        return self.steps[self.factor.codes(columns), None]


type Variable = Factor | Numeric


def learn_variable(
    expression: Expression, columns: Columns, count: Array, left_out: Columns
) -> Variable:
    arithmetic = Arithmetic()
    if isinstance(expression, Call) and expression.function == "trend":
        factor = learn_factor(expression.argument, columns, count)
        if not factor.rising and not all(isinstance(level, Real) for level in factor.levels):
            raise ModelError(
                f"{expression} needs levels with an order, and {listing(factor.suffixes)} have "
                "none. Give them as numbers, or as an ordered Categorical."
            )
        return Trend(expression, arithmetic, factor)
    bare = columns[expression.name] if isinstance(expression, Name) else None
    is_text = isinstance(bare, Labels) and not holds_times(bare)
    if not (is_text or (isinstance(expression, Call) and expression.function in _FACTORS)):
        arithmetic(expression, columns, count, left_out)
        return Numeric(expression, arithmetic)
    factor = learn_factor(expression, columns, count)
    if is_text and factor.width > _MOST_AMOUNTS and all(map(_AMOUNT.fullmatch, factor.suffixes)):
        raise DataError(
            f"{expression} holds text such as '{factor.levels[0]}', which would make "
            f"{factor.width:,} levels. Save it as plain numbers or, if they are labels, write "
            f"factor({expression})."
        )
    return factor


def learn_factor(expression: Expression, columns: Columns, count: Array) -> Factor:
    arithmetic = Arithmetic()
    column = _factor_source(expression, columns, arithmetic, count)
    present = as_labels(column)
    if len(present.levels) < 2:
        raise TooLittleDataError(
            f"{expression} has only one level in these rows ('{label(present.levels[0])}'), "
            "so there is nothing to compare. Widen the selection, or leave it out."
        )
    declared = column.levels if isinstance(column, Labels) else present.levels
    few = len(present.levels) <= _MOST_ORDERED
    rising = ordered_levels(list(map(label, present.levels)), present.ordered) if few else []
    return Factor(expression, present.levels, declared, arithmetic, tuple(rising))


def group_labels(part: Expression, columns: Columns) -> Labels:
    """What stands after a random term's bar, as labels."""
    return as_labels(_factor_source(part, columns, Arithmetic(), None))


def positions_among(given: Array, known: Array) -> Array:
    """Where each given level is among the known, or -1. 7 may come as "7.0", True as "TRUE"."""
    if np.array_equal(given, known):
        return np.arange(len(given))
    positions = pd.Index(known).get_indexer(pd.Index(given))
    if len(strangers := np.flatnonzero(positions < 0)):
        spelt = {_spelling(level): position for position, level in enumerate(known)}
        positions[strangers] = [spelt.get(_spelling(level), -1) for level in given[strangers]]
    return positions


def _spelling(level: object) -> str:
    text = label(level)
    return text.lower() if text.lower() in ("true", "false") else text


def _factor_source(
    expression: Expression, columns: Columns, arithmetic: Arithmetic, count: Array | None
) -> Column:
    inner = expression.argument if isinstance(expression, Call) else expression
    if isinstance(expression, Call) and expression.function == "age_band":
        return Labels(
            band_codes(arithmetic(inner, columns, count)), np.array(AGE_BANDS, object), True
        )
    return columns[inner.name] if isinstance(inner, Name) else arithmetic(inner, columns, count)
