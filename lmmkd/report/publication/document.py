"""What a document says, whatever its format: blocks, restyled as the APA's manual asks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf

from lmmkd.report import blocks
from lmmkd.report.sentences import apa_p

MARK = "Written by lmmkd, which may replace this file."
PORTRAIT, LANDSCAPE = 92, 126  # letters across a page
LONGEST, PADDING = 50, 2  # letters in a cell's line, and between cells
_HEADINGS = {"Std. error": "SE", "Std. dev.": "SD", "Lower": "LL", "Upper": "UL"}
_IN_HEADING = re.compile(r"\b(SE|SD|LL|UL|df|[tFpqdz])\b")
_IN_TEXT = re.compile(
    r"(?<![^\s(])(SE|LL|UL|df|[tFpqbdz])(?=\(\d| [=<>] | is |(?<=[A-Z]{2})\b|(?<=df)\b)"
)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")

type Text = list[tuple[str, bool]]  # runs of letters, and whether each is in italics


@dataclass(frozen=True)
class Sheet:
    """One table."""

    number: int
    title: str
    headings: list[Text]
    numeric: list[bool]
    rows: list[list[str]]
    note: Text

    def widths(self, room: float = inf) -> list[float]:
        """Each column's, in letters. To keep within `room`, long labels wrap, and numbers never."""
        headings = ["".join(run for run, _ in heading) for heading in self.headings]
        columns = zip(headings, *self.rows, strict=True)
        wanted = [min(max(map(len, column)), LONGEST) + PADDING for column in columns]
        for most in range(LONGEST + PADDING, 10, -1):
            widths = [w if n else min(w, most) for w, n in zip(wanted, self.numeric, strict=True)]
            if sum(widths) <= room:
                break
        return list(widths)


@dataclass(frozen=True)
class Line:
    text: Text
    is_heading: bool = False


type Document = list[Sheet | Line]


def document(parts: Iterable[blocks.Block], sentences: Sequence[str] = ()) -> Document:
    found: Document = []
    for part in parts:
        if isinstance(part, blocks.Table):
            if len(part.frame):
                found.append(_sheet(part, 1 + sum(isinstance(each, Sheet) for each in found)))
        elif part.style == "formula":
            found.append(Line([(_printable(part.text), False)]))
        elif part.text:
            found.append(Line(_runs(part.text, _IN_TEXT), part.style == "heading"))
    if sentences:
        found.append(Line([("The results in words", False)], is_heading=True))
    return found + [Line(_runs(sentence, _IN_TEXT)) for sentence in sentences]


def page_width(found: Document) -> int:
    """A table that is too wide for an upright page turns them all."""
    widths = [sum(part.widths()) for part in found if isinstance(part, Sheet)]
    return LANDSCAPE if max(widths, default=0) > PORTRAIT else PORTRAIT


def _sheet(table: blocks.Table, number: int) -> Sheet:
    columns = {
        name: (heading, apa_p if spell is blocks.p_value else spell)
        for name, (heading, spell) in table.columns.items()
    }
    numeric = table.numeric
    headings = [
        _runs(_HEADINGS.get(heading, heading), _IN_HEADING)
        if is_number
        else [(_printable(heading), False)]
        for heading, is_number in zip(table.headings, numeric, strict=True)
    ]
    rows = [
        [
            re.sub(r"-(?=\d)", "−", cell).replace("inf", "∞") if is_number else _printable(cell)
            for cell, is_number in zip(row, numeric, strict=True)
        ]
        for row in blocks.Table("", table.frame, columns).rows
    ]
    caption = table.caption.replace("Lower and Upper", "LL and UL")
    note = [("Note.", True), (" ", False), *_runs(caption, _IN_TEXT)] if caption else []
    return Sheet(number, _printable(table.title), headings, numeric, rows, note)


def _runs(text: str, symbols: re.Pattern[str]) -> Text:
    pieces = symbols.split(_printable(text))
    return [(piece, bool(at % 2)) for at, piece in enumerate(pieces) if piece]


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)
