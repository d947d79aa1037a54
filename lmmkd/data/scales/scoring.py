"""From a rating as it was saved, in numbers or in words, to its score."""

import csv
import io
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lmmkd.data.levels.bands import is_no_answer, ordered_levels
from lmmkd.data.levels.wordings import number_in, scored
from lmmkd.data.names import fold, is_number
from lmmkd.data.readers.kinds import FEW_LEVELS, Locate, label
from lmmkd.data.scales.strays import off_the_scale
from lmmkd.errors import DataError, OptionError, listing

_RANGE = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*(?:\.\.|-|–|to)\s*(-?\d+(?:\.\d+)?)\s*")


class UnknownOrderError(DataError):
    """The ratings are words, and nothing says how they rise."""


@dataclass(frozen=True)
class Scale:
    """The rating's categories, rising, and their words if they have any."""

    values: tuple[float, ...]
    words: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.words:
            return f"{self.values[0]:g} to {self.values[-1]:g}"
        pairs = zip(self.values, self.words, strict=True)
        return ", ".join(w if is_number(w) else f"{value:g} = {w}" for value, w in pairs)


@dataclass(frozen=True)
class Scoring:
    """How one column is scored. It travels with each chunk, so that all are scored alike."""

    column: str
    title: str  # What a message calls it.
    words: Mapping[str, float] | None = None  # Rising.
    bounds: tuple[float, float] | None = None  # As the user declared them.
    as_labels: bool = False  # Whether the words must be read as ids are, with no rule of their own.

    @property
    def scale(self) -> Scale | None:
        if self.words:
            first = {score: word for word, score in reversed(list(self.words.items()))}
            return Scale(tuple(sorted(first)), tuple(first[score] for score in sorted(first)))
        return None

    def scores(self, values: pd.Series) -> pd.Series:
        if self.words is None:
            return values
        labels = pd.Categorical(values)
        codes, found = labels.codes, labels.categories
        scores = np.array([*(self.words.get(label(word), np.nan) for word in found), np.nan])
        return pd.Series(scores[codes], name=values.name, copy=False)

    def check(self, values: pd.Series, locate: Locate, *, is_enough: bool = True) -> None:
        """Refuse scores that are off the scale. Too small a part of a table shows no scale."""
        if values.dtype.kind not in "iuf" or not (is_enough or self.bounds):
            return
        is_plain = isinstance(values.dtype, np.dtype)
        numbers = values.to_numpy() if is_plain else values.to_numpy(float, na_value=np.nan)
        if self.bounds:
            low, high = self.bounds
            strays, fix = np.unique(numbers[(numbers < low) | (numbers > high)]), "widen --scale"
        elif found := off_the_scale(numbers):
            strays, low, high = found
            whole = f"{min(low, strays[0]):g}..{max(high, strays[-1]):g}"
            fix = f"declare so wide a scale with {_option('scale', whole)}"
        else:
            return
        if (rows := np.flatnonzero(np.isin(numbers, strays))).size:
            texts = [f"{value:g}" for value in strays]
            raise DataError(
                f"{self.title} runs from {low:g} to {high:g}, but has "
                f"{listing(texts, most=5)} in {len(rows):,} of its rows, first on "
                f"{locate(int(rows[0]))}. If that means no answer, give {_as_missing(texts[:5])}. "
                f"Otherwise mend the file or {fix}."
            )


def parse_scale(given: Sequence[str] | None) -> tuple[list[str], tuple[float, float] | None]:
    """The words or the range that --scale gives."""
    if not given:
        return [], None
    parts = list(given)
    if len(parts) == 1:
        ends = _RANGE.fullmatch(parts[0])
        parts = list(ends.groups()) if ends else next(csv.reader(parts, skipinitialspace=True), [])
    parts = [label(part) for part in parts]
    if len(parts) > 1 and all(map(is_number, parts)):
        numbers = [float(part.replace(",", ".")) for part in parts]
        if numbers == sorted(set(numbers)):
            return [], (numbers[0], numbers[-1])
    elif len(set(map(fold, parts))) == len(parts) > 1 and all(parts):
        return parts, None
    raise OptionError(
        f"--scale cannot be '{','.join(given)}'. Give a rising range such as 1..5, or different "
        'words from the lowest to the highest, such as "Poor,Fair,Good".'
    )


def score_words(
    title: str, found: Sequence[str], asked: Sequence[str], declared: Mapping[str, float]
) -> dict[str, float]:
    """Each word's score. `asked` is the user's order, and `declared` the data's own, if any."""
    if asked:
        places = {fold(word): float(at) for at, word in enumerate(asked, 1)}
        _refuse_words(title, [word for word in found if fold(word) not in places], "--scale")
        return {word: places[fold(word)] for word in (*asked, *found)}
    _refuse_words(
        title,
        [word for word in found if is_no_answer(word.lstrip("0123456789-=:.) "))],
        "its scale",
    )
    numbers = {word: number for word in found if (number := number_in(word)) is not None}
    if len(numbers) == len(found):
        return numbers
    known = scored(found) or {}
    # A file's own codes win, unless they run against the words, as in 1 = Excellent.
    if declared.keys() >= set(found) and not (
        known and sorted(found, key=declared.__getitem__) == list(known)[::-1]
    ):
        return {
            word: declared[word] for word in declared if word in found or not is_no_answer(word)
        }
    if not known and len(bands := ordered_levels(found)) == len(found):
        known = {word: at for at, word in enumerate(bands, 1)}
    if len(found) == 2 and (not known or max(known.values()) == 2):
        return {word: float(at) for at, word in enumerate(known or sorted(found))}
    if known:
        return {word: float(place) for word, place in known.items()}
    if 2 < len(found) <= FEW_LEVELS:
        for odd in found:
            rest = [word for word in found if word != odd]
            if len(rest) > 3 and (scored(rest) or numbers.keys() == set(rest)):
                _refuse_words(title, [odd], "its scale")
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(found)
        raise UnknownOrderError(
            f"{title} holds words whose order is not known. Put them from the lowest to "
            f"the highest in --scale {shlex.quote(line.getvalue())}, and name any that means no "
            "answer with --missing."
        )
    raise UnknownOrderError(
        f"{title} must hold numbers or the words of a scale, but has "
        f"{listing(found, most=5)}. Give another with --rating-column, or its words with --scale."
    )


def _refuse_words(title: str, words: Sequence[str], scale: str) -> None:
    if words:
        raise DataError(
            f"{title} has {listing(map(repr, words), most=5)}, which {scale} lacks. If "
            f"that means no answer, give {_as_missing(words[:5])}. Otherwise mend the file, or "
            "list every word in --scale."
        )


def _as_missing(texts: Sequence[str]) -> str:
    return " ".join(_option("missing", text) for text in texts)


def _option(name: str, value: str) -> str:
    return f"--{name} {shlex.quote(value)}"
