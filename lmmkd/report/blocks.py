"""What a result looks like, whatever shows it: paragraphs and tables of formatted text."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

type Format = Callable[[Any], str]
type Columns = dict[str, tuple[str, Format]]  # the ones to show: each one's heading and format
MISSING = "–"
MOST_SHOWN = 40  # rows of a scan or of predictions in a terminal


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: Literal["plain", "heading", "strong", "formula", "note"] = "plain"


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    frame: pd.DataFrame
    columns: Columns
    caption: str = ""

    @property
    def headings(self) -> list[str]:
        return [heading for heading, _ in self.columns.values()]

    @property
    def numeric(self) -> list[bool]:
        return [spell is not text for _, spell in self.columns.values()]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        spelt = [
            [MISSING if pd.isna(value) else spell(value) for value in self.frame[name]]
            for name, (_, spell) in self.columns.items()
        ]
        return list(zip(*spelt, strict=True))


type Block = Paragraph | Table


def notes(texts: Iterable[str]) -> list[Block]:
    return [Paragraph(note, "note") for note in dict.fromkeys(texts)]


def text(value: object) -> str:
    return str(value)


def count(value: float) -> str:
    return f"{value:,.0f}"


def percent(value: float) -> str:
    return f"{value:.1%}"


def p_value(value: float) -> str:
    if value < 1e-15:
        return "<1e-15"
    if value < 1e-4:
        return f"{value:.1e}"
    return f"{value:.5f}" if value < 1e-2 else f"{value:#.4g}"


def decimals(digits: int) -> Format:
    return lambda value: f"{value:z.{digits}f}"


def significant(digits: int) -> Format:
    return lambda value: "0" if value == 0 else f"{value:#.{digits}g}".rstrip(".")


def to_precision_of(errors: Any) -> Format:
    """For estimates, with the digits that their least standard error makes worth reading."""
    errors = np.abs(np.asarray(errors, float))
    errors = errors[np.isfinite(errors) & (errors > 0)]
    if not len(errors) or errors.min() < 1e-6 or errors.max() > 1e4 * errors.min():
        return significant(5)
    return decimals(max(0, 2 - math.floor(math.log10(errors.min()))))


DF = decimals(1)
