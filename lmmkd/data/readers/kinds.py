"""What a column's cells mean: numbers, labels or nothing.

Text is judged by its distinct values, so the cost in Python does not grow with the rows.
"""

import re
import shlex
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from lmmkd.data.levels.bands import is_no_answer
from lmmkd.data.levels.wordings import number_in
from lmmkd.data.names import is_number
from lmmkd.errors import DataError

type Locate = Callable[[int], str]  # From a row's position to words such as "line 7 of 'a.csv'".

FEW_LEVELS = 30  # Up to here, labels name groups of people rather than people or things.

_NO_TEXT = ["", "NULL", "null", "NaN", "nan", "NAN", "\\N", "?"]
_NO_LABEL = [*_NO_TEXT, "NA", "N/A", "n/a", "#N/A", "<NA>"]
_NO_NUMBER = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "?"]
_NEIGHBOURS_OF_NA = ["EU", "EMEA", "APAC", "LATAM", "ZA"]  # North America, or Namibia.
_TOTALS = ("total", "totals", "grand total")
_GAPS = " \u00a0\u202f'’"  # Some of the ways to set thousands apart.
_WHOLE = r"^-?\d+(\.0*)?$"
_CODE = r"^\s*-?\d+([.,]0*)?\s*$"
_BLOCK = 1 << 20
_SAME_LOOK = str.maketrans("\u00a0０１２３４５６７８９", " 0123456789")
_SHEET_ERRORS = ["#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"]
_LARGE = 10**9  # Whole numbers from here up are likely to be ids, whose every digit counts.


class StrayWordError(DataError):
    """One column cannot be read as numbers. The table's other columns are unharmed."""


class TwoSpellingsError(DataError):
    """One of a few labels is spelt in two ways."""


@dataclass(frozen=True)
class Kind:
    """How to read a column. Every chunk of it is read the same way."""

    dtype: Literal["category", "float64", "int32", "int64", "Int64", "as is"]
    decimal: str = "."
    is_id: bool = False
    required: bool = False  # Whether a blank is a mistake.
    na_is_a_level: bool = False


@dataclass(frozen=True)
class RawColumn:
    """One column of one chunk, as its reader found it."""

    values: pd.Series
    locate: Locate
    # Text files and sheets have no types of their own. There "7" is a number and "NA" a blank.
    untyped: bool = False
    decimal: str | None = "."  # What the rest of the file suggests, if anything.


def label(value: object) -> str:
    """One spelling for a value: 7, 7.0, "7" and " 7.0" all give "7". Midnight is its date."""
    text = _compose(str(value)).strip()
    return text.partition(".")[0] if re.match(_WHOLE, text) else text.removesuffix(" 00:00:00")


def number_pattern(decimal: str) -> str:
    gap = f"[{_GAPS}{',' if decimal == '.' else '.'}]"
    digits = rf"(\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+)"
    return rf"^[-+−]?({digits}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


def judge(raw: RawColumn, *, is_id: bool = False) -> Kind | None:
    """The kind that these cells are of, or None if all are blank."""
    values = raw.values
    if not values.notna().any():
        return None
    if types.is_integer_dtype(values.dtype):
        return _whole_kind(values.min(), values.max(), values.hasnans, is_id)
    if types.is_float_dtype(values.dtype):
        if is_id and (values.dropna() % 1 == 0).all() and values.abs().max() < 2**63:
            return _whole_kind(0, 0, values.hasnans, is_id)
        return Kind("float64")
    if not _holds_text(raw):
        return Kind("as is")

    codes, texts = _distinct(values)
    blocks = np.array_split(codes, len(codes) // _BLOCK + 1)  # Each is copied as 64-bit integers.
    counts = np.sum([np.bincount(b + 1, minlength=len(texts) + 1)[1:] for b in blocks], axis=0)
    filled = ~_among(pc.utf8_lower(texts), _NO_NUMBER)
    has_regions = bool(_among(texts, _NEIGHBOURS_OF_NA).any())
    labels = Kind("category", is_id=is_id, na_is_a_level=has_regions)
    no_label = _no_label(texts, raw.untyped, labels)
    if not filled.any():
        return None if no_label.all() else labels
    whole = _matches(texts, _WHOLE)
    if (whole == filled).all() and (is_id or raw.untyped or _mixes_types(values)):
        if is_id and (_matches(texts, r"^-?0\d").any() or (~filled & ~no_label).any()):
            return labels  # "007" is not 7, and a user may be called "None".
        if is_id or not _matches(texts, r"\.").any():
            try:
                bounds = pc.min_max(_integers(texts.filter(filled))).as_py()
            except pa.ArrowInvalid:
                return labels  # Too long for 64 bits.
            blanks = counts[filled].sum() < len(values)
            return _whole_kind(bounds["min"], bounds["max"], blanks, is_id)
    if is_id:
        return labels

    fits = {mark: _matches(texts, number_pattern(mark)) for mark in ".,"}
    point, comma = (counts[fits[mark]].sum() for mark in ".,")
    if 2 * max(point, comma) <= counts[filled].sum():
        if raw.untyped and len(texts) <= FEW_LEVELS:
            _refuse_two_spellings(raw, codes, texts.to_pylist(), counts)
        return labels
    if _are_grades(texts, counts, filled & ~fits["."] & ~fits[","]):
        return labels
    if not raw.untyped and fits["."].all() and not _mixes_types(values):
        return labels  # Numbers that someone turned into text on purpose.
    if point != comma:
        return Kind("float64", "." if point > comma else ",")
    doubtful = fits["."] & _matches(texts, ",")
    if raw.decimal is None and doubtful.any():
        row = _first_row(doubtful, codes)
        raise StrayWordError(
            f"Column '{values.name}' has '{texts[codes[row]]}' on {raw.locate(row)}: the comma "
            "could mark decimals or thousands. Save the numbers with a point and no commas."
        )
    return Kind("float64", raw.decimal or ".")


def looks_measured(raw: RawColumn) -> bool:
    """Whether a spread of the cells shows numbers, and not only whole ones, as ids are."""
    values = raw.values
    if not raw.untyped and values.dtype.kind != "f":
        return False
    spread = [str(value) for value in values.array[:: len(values) // 50 + 1].dropna().tolist()]
    return all(map(is_number, spread)) and not all(re.match(_CODE, text) for text in spread)


def may_be_regions(raw: RawColumn) -> bool:
    """Whether the labels are a few codes in capitals, beside which NA may be one more."""
    if not raw.untyped:
        return False
    texts = _distinct(raw.values)[1]
    return len(texts) <= FEW_LEVELS and any(_matches(texts, "^[A-Z]{2,5}$"))


def convert(raw: RawColumn, kind: Kind) -> pd.Series:
    """The cells as `kind`. A cell that is not of that kind raises a DataError that locates it."""
    values = raw.values
    is_typed_number = not raw.untyped and values.dtype.kind in "iuf"
    wants_labels = kind.dtype in ("as is", "category") and not kind.is_id
    if is_typed_number and wants_labels and values.notna().any():
        raise DataError(
            f"Column '{values.name}' holds numbers from {raw.locate(0)}, but something else "
            "before that. Save every part with the same type."
        )
    if kind.dtype == "as is":
        return values
    if kind.dtype == "category":
        return _as_labels(raw, kind)
    # Arrow reads "inf" as a number, which in a file of ratings it is not.
    has_inf = raw.untyped and values.dtype == np.float64 and np.isinf(values).any()
    if has_inf or not types.is_numeric_dtype(values.dtype):
        values = _as_numbers(raw, kind)
    if kind.required:
        absent = ~np.isfinite(values) if values.dtype.kind == "f" else values.isna()
        if absent.any():
            raise DataError(
                f"There is no {values.name} on {raw.locate(int(absent.argmax()))}. "
                "The line may be cut off; mend or remove it."
            )
    return values if values.dtype == kind.dtype else values.astype(kind.dtype)


def answers_of(raw: RawColumn) -> tuple[np.ndarray, pa.Array]:
    """Codes (rows,) into the distinct cells that are not blank, as text, with -1 for the rest."""
    codes, texts = _distinct(raw.values)
    is_kept = ~_among(texts, _NO_LABEL)
    recode = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1)
    return recode.astype(np.min_scalar_type(-len(texts) - 1))[codes], texts.filter(is_kept)


def categorical(codes: np.ndarray, texts: Any, blank: np.ndarray | None = None) -> pd.Categorical:
    """`texts[codes]` with levels in code point order. Code -1 and `blank` texts are missing."""
    texts = pc.cast(pa.array(texts, pa.string()) if isinstance(texts, list) else texts, pa.string())
    levels = pc.unique(texts if blank is None else texts.filter(~blank)).sort()
    recode = np.append(pc.index_in(texts, levels).fill_null(-1).to_numpy(), np.int32(-1))
    recode = recode.astype(np.min_scalar_type(-len(levels) - 1))
    return pd.Categorical.from_codes(recode[codes], pd.Index(levels.to_pandas()), validate=False)


def _as_labels(raw: RawColumn, kind: Kind) -> pd.Series:
    codes, texts = _distinct(raw.values)
    if kind.is_id or types.is_float_dtype(raw.values.dtype):
        texts = pc.replace_substring_regex(texts, r"^(-?\d+)\.0*$", r"\1")
    if raw.untyped and _ends_in_a_total(codes, texts):
        raise DataError(
            f"Column '{raw.values.name}' ends with '{texts[codes[-1]]}' on "
            f"{raw.locate(len(codes) - 1)}. A row of totals is not data; remove it."
        )
    levels = categorical(codes, texts, _no_label(texts, raw.untyped, kind))
    return pd.Series(levels, name=raw.values.name)


def _refuse_two_spellings(
    raw: RawColumn, codes: np.ndarray, texts: list[str], counts: np.ndarray
) -> None:
    """Female and female would split one group in two. Short codes such as Aa and aa may differ."""
    usual: dict[str, str] = {}
    for code in np.argsort(-counts, kind="stable"):
        text = texts[code]
        word = unicodedata.normalize("NFKC", text).casefold().removesuffix(".")
        if len(word) > 2 and word not in _NO_NUMBER and usual.setdefault(word, text) != text:
            raise TwoSpellingsError(
                f"Column '{raw.values.name}' has '{usual[word]}', but '{text}' on "
                f"{raw.locate(int((codes == code).argmax()))}. Spell them alike or, if they "
                f"differ, write {_as_factor(raw)} in the formula."
            )


def _are_grades(texts: pa.Array, counts: np.ndarray, is_word: np.ndarray) -> bool:
    """Whether words among a few numbers are levels, as in K, 1, 2, 3 or 1 - Poor, 2, 3.

    A slip is rare, and a word for no answer is no level.
    """
    if not is_word.any() or len(texts) > FEW_LEVELS // 2:
        return False
    least = max(2, counts.mean() / 4)
    return all(
        not is_no_answer(word)
        and any(map(str.isalnum, word))
        and (count >= least or number_in(word) is not None)
        for word, count in zip(texts.filter(is_word).to_pylist(), counts[is_word], strict=True)
    )


def _ends_in_a_total(codes: np.ndarray, texts: pa.Array) -> bool:
    if len(codes) < 2 or codes[-1] < 0 or texts[codes[-1]].as_py().lower() not in _TOTALS:
        return False
    return codes[-1] not in codes[:-1]


def _as_numbers(raw: RawColumn, kind: Kind) -> pd.Series:
    codes, found = _distinct(raw.values)
    blank = _among(pc.utf8_lower(found), _NO_NUMBER)
    whole = kind.dtype != "float64"
    pattern = r"^\d{1,9}(\.0*)?$" if kind.dtype == "int32" else _WHOLE
    stray = ~blank & ~_matches(found, pattern if whole else number_pattern(kind.decimal))
    if stray.any():
        raise _stray_word(raw, kind, codes, found, stray)
    texts = pc.if_else(blank, None, found)
    if whole:
        numbers = _integers(texts).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    else:
        gaps = f"[+{_GAPS}{',' if kind.decimal == '.' else '.'}]"
        texts = pc.replace_substring_regex(texts, gaps, "")
        texts = pc.replace_substring(pc.replace_substring(texts, ",", "."), "−", "-")
        numbers = texts.cast(pa.float64()).to_pandas()
    if whole and not numbers.hasnans and codes.min(initial=0) >= 0:
        return pd.Series(numbers.to_numpy(np.int64)[codes], name=raw.values.name, copy=False)
    return pd.Series(numbers.array.take(codes, allow_fill=True), name=raw.values.name, copy=False)


def _stray_word(
    raw: RawColumn, kind: Kind, codes: np.ndarray, texts: pa.Array, stray: np.ndarray
) -> DataError:
    row = _first_row(stray, codes)
    others = int(np.append(stray, False)[codes].sum()) - 1
    more = f", and {others:,} more such" if others else ""
    word = texts[codes[row]].as_py()[:60]
    fix = (
        "Mend or remove the line."
        if kind.required
        else f"Put a number there or, if it means no answer, give --missing {shlex.quote(word)}. "
        f"If the column holds labels, write {_as_factor(raw)} in the formula."
    )
    return StrayWordError(
        f"Column '{raw.values.name}' holds numbers, but has {word!r} "
        f"on {raw.locate(row)}{more}. {fix}"
    )


def _as_factor(raw: RawColumn) -> str:
    name = str(raw.values.name)
    return f"factor({name})" if name.isidentifier() else f"factor(`{name}`)"


def _whole_kind(least: int, most: int, blanks: bool, is_id: bool) -> Kind:
    if most >= 2**63:
        return Kind("category", is_id=True)
    is_id = is_id or most >= _LARGE or least <= -_LARGE
    if blanks and not is_id:
        return Kind("float64")
    return Kind("Int64" if blanks else "int64", is_id=is_id)


def _holds_text(raw: RawColumn) -> bool:
    dtype = raw.values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return raw.untyped  # Otherwise its owner has chosen the levels and their order.
    return types.is_string_dtype(dtype) or (types.is_bool_dtype(dtype) and raw.values.hasnans)


def _mixes_types(values: pd.Series) -> bool:
    return values.dtype == object and types.infer_dtype(values) != "string"


def _distinct(values: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """Codes (rows,), with -1 for missing, into the distinct cells as trimmed text."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes, found = values.array.codes, values.array.categories
    else:
        try:
            codes, found = pd.factorize(values)
        except TypeError as error:
            raise StrayWordError(
                f"Column '{values.name}' holds lists or other nested values. "
                "Give each cell one number or label."
            ) from error
    if types.infer_dtype(found) != "string":
        found = [str(value) for value in found]
    texts = pa.array(found, pa.string())
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pa.array(map(_compose, texts.to_pylist()), pa.string())
    return codes, pc.utf8_trim_whitespace(texts)


def _compose(text: str) -> str:
    """Labels that look the same are the same, however their accents and digits are stored."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_SAME_LOOK)


def _no_label(texts: pa.Array, untyped: bool, kind: Kind) -> np.ndarray:
    markers = [*_NO_LABEL, *_SHEET_ERRORS] if untyped else _NO_TEXT
    if kind.na_is_a_level:
        markers = [marker for marker in markers if marker != "NA"]
    return _among(texts, markers)


def _integers(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, r"\.0*$", "").cast(pa.int64())


def _first_row(chosen: np.ndarray, codes: np.ndarray) -> int:
    return int(np.append(chosen, False)[codes].argmax())


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _among(texts: pa.Array, choices: list[str]) -> np.ndarray:
    return pc.is_in(texts, pa.array(choices)).to_numpy(zero_copy_only=False)
