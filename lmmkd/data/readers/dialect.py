"""How a text table is written: its encoding, separator, header and decimal mark."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from lmmkd.data.readers.files import File, Utf8Ranges, decode
from lmmkd.data.readers.header import find_header, named_positions
from lmmkd.data.readers.kinds import number_pattern
from lmmkd.errors import DataError

HEAD_BYTES = 1 << 18
_HEAD_ROWS = 100


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    width: int  # Fields in a record.
    positions: Mapping[str, int]
    skip_lines: int  # Titles and the header.
    quoted: bool = True  # Whether a field may be in quotes, and so hold line ends.
    decimal: str | None = "."
    texts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Head:
    """The first lines of a file, and the means to read the rest."""

    lines: list[str]
    ranges: Utf8Ranges

    @classmethod
    def of(cls, file: File) -> Head:
        data = file.read(HEAD_BYTES)
        wide = None
        if b"\0" in data[:64]:
            wide = decode(data[:1024], file.name)[1]
            if not wide.startswith("utf_16"):
                raise DataError(
                    f"'{file.name}' is not a text table. Save it as CSV (UTF-8), Parquet or xlsx."
                )
        ranges = Utf8Ranges(file, wide)
        data = ranges.read(0, HEAD_BYTES) if wide else data
        lines = data.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
        if len(data) == HEAD_BYTES and len(lines) > 1:
            lines.pop()
        text = decode(b"".join(lines[: 3 * _HEAD_ROWS]), file.name)[0]
        if not text.strip():
            raise DataError(f"'{file.name}' is empty.")
        return cls(list(io.StringIO(text, newline="")), ranges)


def records(lines: Sequence[str], delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each record's first line, last line and fields. Lines count from 1."""
    if delimiter == "::":
        for number, line in enumerate(lines, 1):
            line = line.rstrip("\r\n")
            yield number, number, line.split("::") if line else []
        return
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    done = 0
    try:
        for fields in reader:
            yield done + 1, reader.line_num, fields
            done = reader.line_num
    except csv.Error:  # A quote left open has swallowed more text than a field may hold.
        yield done + 1, len(lines), [lines[done]]


def sniff(head: Head) -> Dialect:
    """The dialect of a table that has a header, perhaps below titles."""
    name = head.ranges.file.name
    delimiter = _delimiter(head.lines)
    found = list(islice(records(head.lines, delimiter), _HEAD_ROWS))
    rows = [fields for _, _, fields in found]
    header, top, texts = find_header(rows, name)
    body = [row for row in rows[top + 1 :] if "".join(row).strip()]
    widths = {len(row) for row in body[:-1] or body}
    if widths == {len(header) + 1}:  # Row names as R writes them, or a delimiter ends each row.
        header = ["", *header] if any(row[-1].strip() for row in body) else [*header, ""]
    elif widths == {len(header) - 1} and not header[-1].strip():
        header = header[:-1]
    positions = named_positions(header, name)
    return Dialect(
        delimiter,
        len(header),
        positions,
        found[top][1],
        decimal=_decimal(body, delimiter),
        texts=texts,
    )


def _delimiter(lines: list[str]) -> str:
    if declared := re.match(r'"?sep=(.)"?\s*$', lines[0]):  # Excel's own hint.
        return declared[1]
    filled = [line for line in lines[:_HEAD_ROWS] if line.strip()]
    if 2 * sum("::" in line for line in filled) > len(filled) and "::" in filled[0]:
        return "::"
    sample = "".join(filled)
    present = [mark for mark in ",;\t|" if mark in sample]
    usual = [mark for mark in " ,;\t|" if 2 * sum(mark in line for line in filled) > len(filled)]
    if usual == [" "]:  # As R's write.table saves a table.
        return " "
    if len(present) < 2:
        return (present or [","])[0]
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=present, method="consistency")
    return dialect.delimiter if dialect and dialect.delimiter else present[0]


def _decimal(rows: list[list[str]], delimiter: str) -> str | None:
    """The mark that settles a column whose every value, like 1,234, could be read either way."""
    cells = {cell.strip() for row in rows for cell in row}
    point, comma = ({*filter(re.compile(number_pattern(mark)).match, cells)} for mark in ".,")
    if bool(point - comma) != bool(comma - point):
        return "." if point - comma else ","
    if delimiter == ";" and any("," in cell for cell in comma):
        return ","
    return "." if delimiter == "," else None
