"""The difference between two sets of levels, such as 45+ against under-35."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from lmmkd.arrays import Array
from lmmkd.data import AGE_BANDS, label
from lmmkd.errors import OptionError, did_you_mean, listing
from lmmkd.model.hypotheses import find_factor, level_rows
from lmmkd.model.result import Model
from lmmkd.model.specification import Specification
from lmmkd.model.tables import f_test
from lmmkd.model.tails import t_quantile
from lmmkd.model.variables import Factor

_OLDER, _YOUNGER = tuple(AGE_BANDS[4:]), tuple(AGE_BANDS[:3])


@dataclass(frozen=True)
class Contrast:
    """The mean of the `first` levels' means, less that of the `second`."""

    first: tuple[str, ...]
    second: tuple[str, ...]

    @property
    def sides(self) -> tuple[str, str]:
        if (self.first, self.second) == (_OLDER, _YOUNGER):
            return "45+", "under 35"
        return ", ".join(self.first), ", ".join(self.second)

    def __str__(self) -> str:
        return " vs ".join(self.sides)

    def weights(self, levels: Sequence[str], present: Array) -> Array:
        """Over the levels that are `present` (..., levels); NaN if a side has none."""
        first, second = (np.isin(levels, side) & present for side in (self.first, self.second))
        with np.errstate(invalid="ignore"):
            return first / first.sum(-1, keepdims=True) - second / second.sum(-1, keepdims=True)


@dataclass(frozen=True)
class ContrastTest:
    """NaN throughout where a side has no rows."""

    label: str
    estimate: float
    std_error: float
    df: float
    p_value: float
    lower: float
    upper: float

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class OverallTest:
    """The F test that all of a factor's levels have one mean."""

    f_value: float
    num_df: int
    den_df: float
    p_value: float


def overall_test(model: Model, rows: Array) -> OverallTest:
    """`rows` (levels, columns) are the levels' means."""
    return OverallTest(*f_test(model, rows[1:] - rows[0]))


def parse_contrast(text: str, levels: Sequence[str]) -> Contrast:
    """From "a,b vs c,d". Levels match in any letter case, and may themselves hold commas."""
    sides = re.split(r"\s+vs\.?\s+", text.strip(), flags=re.IGNORECASE)
    if len(sides) != 2:
        raise OptionError(f'Write a contrast as "a,b vs c,d", not "{text}".')
    first, second = (_levels_in(side, levels) for side in sides)
    if shared := set(first) & set(second):
        raise OptionError(f"'{shared.pop()}' is on both sides of the contrast.")
    return Contrast(first, second)


def cell_weights(text: str, cells: Sequence[str]) -> Callable[[Array], Array]:
    """From "a,b vs c,d", or from a number for each cell, such as "1,-2,1" or "1/2,1/2,-1".

    The function takes which cells exist (cells,), and gives NaN if the contrast needs another.
    """
    try:
        weights = np.array([_number(piece) for piece in re.split(r"[,\s]+", text.strip())])
    except ValueError, ArithmeticError:
        return partial(parse_contrast(text, cells).weights, cells)
    if len(weights) != len(cells) or not weights.any():
        raise OptionError(
            f'The contrast "{text}" needs {len(cells)} weights, not all zero, for '
            f"{listing(cells, most=30)} in that order."
        )
    return lambda present: np.where(present | (weights == 0), weights, np.nan)


def default_contrast(factor: Factor) -> Contrast | None:
    """A contrast chosen without a look at the ratings, so that its test is a fair one.

    For age bands it is the paper's, and for other ordered levels the highest against the lowest.
    Among three or more with no order, any pair would be arbitrary.
    """
    levels = set(factor.suffixes)
    if levels <= set(AGE_BANDS) and levels & set(_OLDER) and levels & set(_YOUNGER):
        return Contrast(_OLDER, _YOUNGER)
    rising = factor.rising if len(factor.rising) > 1 else factor.suffixes * (factor.width == 2)
    return Contrast((rising[-1],), (rising[0],)) if rising else None


def contrast_for(
    specification: Specification, factor: str | None, given: str | Contrast | None
) -> Contrast | None:
    _, found = find_factor(specification, factor)
    if isinstance(given, str):
        return parse_contrast(given, list(map(label, found.declared)))
    return given or default_contrast(found)


def contrast_row(model: Model, factor: str | None, contrast: Contrast) -> Array:
    """The contrast as a combination of the model's fixed effects."""
    _, found = find_factor(model.specification, factor)
    weights = contrast.weights(found.suffixes, np.ones(found.width, bool))
    return weights @ level_rows(model.specification, found)


def contrast_test(model: Model, factor: str | None, chosen: Contrast, level: float) -> ContrastTest:
    """A t test and interval."""
    test = model.estimates(contrast_row(model, factor, chosen)[None]).iloc[0]
    estimate, error, df, p_value = map(float, test[["estimate", "std_error", "df", "p_value"]])
    reach = float(t_quantile(level, df)) * error
    lower, upper = estimate - reach, estimate + reach
    return ContrastTest(str(chosen), estimate, error, df, p_value, lower, upper)


def _number(text: str) -> float:
    above, _, below = text.partition("/")
    if not np.isfinite(value := float(above) / float(below or 1)):
        raise ValueError(text)
    return value


def _levels_in(side: str, levels: Sequence[str]) -> tuple[str, ...]:
    def folded(text: str) -> str:
        return "".join(text.split()).casefold()

    known = {folded(level): level for level in levels}
    found, pieces = [], side.split(",")
    while pieces:
        for end in range(len(pieces), 0, -1):
            text = ",".join(pieces[:end]).strip()
            if level := (text if text in levels else known.get(folded(text))):
                found.append(level)
                pieces = pieces[end:]
                break
        else:
            name = pieces[0].strip()
            raise OptionError(
                f"There is no level '{name}' to contrast. {did_you_mean(name, levels, most=30)}"
            )
    return tuple(dict.fromkeys(found))
