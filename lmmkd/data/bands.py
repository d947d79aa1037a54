"""Levels that are ranges of a number, as surveys word them: "Under $25k", "25-34", "65+"."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"(\d+(?:,\d{3})*(?:\.\d+)?)([km]\b)?")
_DAYS = {"week": 7, "month": 30, "year": 365}
_LOWEST = re.compile(r"^\W*[<≤]|^(less|fewer|under|below|up to)\b|or (less|fewer|under|younger)$")
_HIGHEST = re.compile(r"^\W*[>≥]|^(more|over|above)\b|\+|(or|and) (more|over|above|older)$")


def in_rising_order(levels: Sequence[str]) -> list[str]:
    """The levels that hold a number, if most do; otherwise none. "Prefer not to say" has none."""
    ranks = {level: rank for level in levels if (rank := _rank(level.casefold()))}
    return sorted(ranks, key=ranks.__getitem__) if 2 * len(ranks) > len(levels) else []


def in_reading_order(levels: Sequence[str]) -> list[str]:
    """For a chart: bands rise, unless someone has put the levels in an order of their own."""
    if list(levels) != sorted(levels):
        return list(levels)
    return list(dict.fromkeys([*in_rising_order(levels), *levels]))


def _rank(level: str) -> tuple[int, float] | None:
    if not (number := _NUMBER.search(level)):
        return None
    size = float(number[1].replace(",", "")) * {"k": 1e3, "m": 1e6}.get(number[2], 1)
    size *= next((days for unit, days in _DAYS.items() if unit in level), 1)
    end = -1 if _LOWEST.search(level) else 1 if _HIGHEST.search(level) else 0
    return end, -size if level.startswith(f"-{number[1]}") else size
