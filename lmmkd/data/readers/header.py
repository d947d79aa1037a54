"""Finding a table's header among its first rows. Survey tools write it over several."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from lmmkd.data.names import is_number, usual_column
from lmmkd.errors import DataError

type Rows = Sequence[Sequence[str]]

_SINGLE_ANSWER = ("Response", "Open-Ended Response")  # SurveyMonkey's second row.
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")


class Header(NamedTuple):
    names: list[str]
    last_row: int
    texts: dict[str, str]  # The question behind a column's code, where the file gives both.


def find_header(rows: Rows, name: str) -> Header:
    top = _first_full_row(rows, name)
    for upper in (top, top - 1):
        if 0 <= upper < len(rows) - 1 and _has_items_below(rows[upper], rows[upper + 1]):
            return Header(_question_and_item(rows[upper], rows[upper + 1]), upper + 1, {})
    names = [" ".join(cell.split()) for cell in rows[top]]
    if extra := _qualtrics_rows(rows[top + 1 : top + 3]):
        texts = (" ".join(cell.split()) for cell in rows[top + 1])
        return Header(names, top + extra, dict(zip(names, texts, strict=False)))
    if all(_RECBOLE_TYPE.search(cell) for cell in names):
        names = [_RECBOLE_TYPE.sub("", cell) for cell in names]
    _refuse_data(rows, top, name)
    return Header(names, top, {})


def named_positions(header: Sequence[object], name: str) -> dict[str, int]:
    """Each column's position by its name. A column with no name, such as an index, is left out."""
    names = [" ".join(str(cell).split()) for cell in header]
    if repeated := [column for column, count in Counter(names).items() if column and count > 1]:
        raise DataError(f"'{name}' has more than one column '{repeated[0]}'. Rename one of them.")
    return {column: position for position, column in enumerate(names) if column}


def _first_full_row(rows: Rows, name: str) -> int:
    """Below any titles and empty rows."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise DataError(f"'{name}' is empty.")
    # A header is as full as a usual row, except for the unnamed column of a saved index.
    usual = sorted(count for count in filled if count)[sum(map(bool, filled)) // 2]
    width = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count)
    usual_width = width.most_common(1)[0][0]
    for number, (row, count) in enumerate(zip(rows, filled, strict=True)):
        unnamed_index = count > 1 and (not row[0].strip() or len(row) == usual_width - 1)
        if count + unnamed_index >= usual or count > max(2, usual / 2):
            return number
    raise AssertionError("Half of the rows are at least as full as the median.")


def _has_items_below(upper: Sequence[str], lower: Sequence[str]) -> bool:
    """Whether questions span their items, as SurveyMonkey and merged cells have them.

    The first column is then an id, and the row of items has none.
    """
    pairs = [
        (above.strip(), below.strip()) for above, below in zip_longest(upper, lower, fillvalue="")
    ]
    if len(pairs) < 2 or not pairs[0][0] or pairs[0][1] or sum(bool(a) for a, _ in pairs) < 2:
        return False
    is_id = usual_column([pairs[0][0]], ["respondent", "response", "participant", "user", ""])
    spans = any(below and not above and not is_number(below) for above, below in pairs)
    return any(below in _SINGLE_ANSWER for _, below in pairs) or bool(is_id and spans)


def _question_and_item(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    names, question = [], ""
    for above, below in zip_longest(map(str.strip, upper), map(str.strip, lower), fillvalue=""):
        question = above or question
        is_item = below and below not in _SINGLE_ANSWER
        names.append(f"{question.rstrip(':')}: {below}" if is_item else above)
    return names


def _qualtrics_rows(rows: Rows) -> int:
    """Below its codes Qualtrics writes the questions and, except in sheets, its import ids."""
    if len(rows) == 2 and any(re.match(r"""\{["']ImportId["']""", cell) for cell in rows[1]):
        return 2
    return int(bool(rows) and not {"Response ID", "ResponseID", "Start Date"}.isdisjoint(rows[0]))


def _refuse_data(rows: Rows, top: int, name: str) -> None:
    """A row is data if each of its cells looks like those below it."""
    below = [row for row in rows[top + 1 :] if row != rows[top]]
    for at, cell in enumerate(rows[top]):
        others = {_shape(row[at]) for row in below if at < len(row)}
        if cell.strip() and not is_number(cell) and _shape(cell) not in others:
            return
    title = next((" ".join(row) for row in reversed(rows[:top]) if "".join(row).strip()), "")
    if len(_pieces(title)) == len(_pieces(" ".join(rows[top]))) > 1 and title[0] != "#":
        raise DataError(
            f"'{name}' has mixed separators: '{title[:80]}' is not divided as the rows below it "
            "are. Save it with one separator throughout."
        )
    raise DataError(
        f"'{name}' has no header: its first row holds data ({', '.join(rows[top])[:80]}). "
        "Add a row that names the columns."
    )


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip())


def _pieces(line: str) -> list[str]:
    return re.findall(r"[^\s,;|]+", line)
