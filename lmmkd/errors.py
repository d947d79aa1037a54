"""Mistakes that a user can mend. Every message names the cause and, where it can, the fix."""

import difflib
from collections.abc import Iterable, Sequence


class LmmkdError(Exception):
    """Base of every error that lmmkd raises on purpose."""


class DataError(LmmkdError):
    """A file, table or selection cannot be used."""


class FormulaError(LmmkdError):
    """A formula is outside the grammar. `position` counts characters from 0."""

    def __init__(self, reason: str, text: str, position: int) -> None:
        super().__init__(reason, text, position)
        self.reason, self.text, self.position = reason, text, position

    def __str__(self) -> str:
        line = "".join(char if char.isprintable() else " " for char in self.text)
        pointer = " " * self.position + "^"
        return f"{self.reason} (at character {self.position + 1})\n  {line}\n  {pointer}"


class ModelError(LmmkdError):
    """A model cannot be fitted to these data, or cannot answer this question."""


class TooLittleDataError(ModelError):
    """The rows are too few, or too much alike, for the model."""


class LimitError(ModelError):
    """A job is past a stated limit of memory or time."""


class OptionError(LmmkdError):
    """An option, argument or config entry has a value that makes no sense."""


class ClusterError(LmmkdError):
    """A Dask scheduler or its workers cannot be used."""


class OutputError(LmmkdError):
    """A result cannot be written where it was asked for."""


def did_you_mean(name: str, known: Iterable[object], *, most: int = 12) -> str:
    """A sentence that offers the nearest known name, or else lists the known ones."""
    by_folded = {str(item).casefold(): str(item) for item in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {listing(by_folded.values(), most=most)}."


def listing(items: Iterable[object], *, most: int = 12) -> str:
    """`a, b, c`, cut short with a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise OptionError(f"{option} cannot be '{value}'. Choose from: {listing(choices)}.")


def check_share(option: str, value: float) -> None:
    if not 0 < value < 1:
        raise OptionError(f"{option} must be between 0 and 1, as in 0.95 or 0.05, not {value:g}.")
