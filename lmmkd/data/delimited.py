"""Delimited text: its dialect, its chunks of whole records, and their parsing."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from lmmkd.data.cells import Cells, Kind, number_pattern
from lmmkd.data.files import File, Utf8Ranges, decode
from lmmkd.data.names import header_row, named_positions
from lmmkd.errors import DataError

# About 1.1 million MovieLens ratings. From 32 MiB up, glibc maps each block afresh, which is slow.
CHUNK_BYTES = 28 << 20
_HEAD_BYTES = 1 << 18
_HEAD_ROWS = 100
_BYTES_A_ROW = 28  # In MovieLens. A wider row costs as much to read as several of those.
_TEXT = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    width: int  # Fields in a record.
    positions: Mapping[str, int]
    skip_lines: int  # Titles and the header.
    quoted: bool = True  # Whether a field may be in quotes, and so hold line ends.
    decimal: str | None = "."


@dataclass(frozen=True)
class Head:
    """The first lines of a file, and the means to read the rest."""

    lines: list[str]
    ranges: Utf8Ranges

    @classmethod
    def of(cls, file: File) -> "Head":
        data = file.read(_HEAD_BYTES)
        wide = None
        if b"\0" in data[:64]:
            wide = decode(data[:1024], file.name)[1]
            if not wide.startswith("utf_16"):
                raise DataError(
                    f"'{file.name}' is not a text table. Save it as CSV (UTF-8), Parquet or xlsx."
                )
        ranges = Utf8Ranges(file, wide)
        data = ranges.read(0, _HEAD_BYTES) if wide else data
        lines = data.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
        if len(data) == _HEAD_BYTES and len(lines) > 1:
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
    top = header_row(rows, name)
    header, body = rows[top], [row for row in rows[top + 1 :] if "".join(row).strip()]
    widths = {len(row) for row in body[:-1] or body}
    if widths == {len(header) + 1}:  # Row names as R writes them, or a delimiter ends each row.
        header = ["", *header] if any(row[-1].strip() for row in body) else [*header, ""]
    elif widths == {len(header) - 1} and not header[-1].strip():
        header = header[:-1]
    positions = named_positions(header, name)
    return Dialect(
        delimiter, len(header), positions, found[top][1], decimal=_decimal(body, delimiter)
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


def split(ranges: Utf8Ranges, dialect: Dialect) -> list["TextChunk"]:
    """Cut the records below the header into chunks of about `CHUNK_BYTES`."""
    top = ranges.read(0, _HEAD_BYTES).splitlines(keepends=True)
    start = sum(map(len, top[: dialect.skip_lines]))
    if start == 0 and top[0].startswith(codecs.BOM_UTF8):
        start = len(codecs.BOM_UTF8)
    size = ranges.file.path.stat().st_size if ranges.can_seek else None
    cuts = [start]
    if size is not None and (not dialect.quoted or size - start <= CHUNK_BYTES):
        for aim in range(start + CHUNK_BYTES, size, CHUNK_BYTES):
            if end := re.search(rb"\r\n?|\n", ranges.read(aim, _HEAD_BYTES)):
                cuts.append(aim + end.end())
        cuts.append(size)
    else:
        rest = b""
        while block := ranges.read(cuts[-1] + len(rest), CHUNK_BYTES):
            is_last, block = len(block) < CHUNK_BYTES, rest + block
            whole = len(block) if is_last else _whole_records(block, dialect)
            cuts.append(cuts[-1] + whole)
            rest = block[whole:]
            if len(rest) > max(CHUNK_BYTES, _HEAD_BYTES):
                raise TextChunk(ranges, dialect, cuts[-1], cuts[-1]).open_quote(rest)
        cuts.append(cuts[-1] + len(rest))
    spans = [(first, last) for first, last in pairwise(cuts) if first < last]
    return [TextChunk(ranges, dialect, *span) for span in spans or [(start, start)]]


def _whole_records(block: bytes, dialect: Dialect) -> int:
    """The length of the longest start of `block` that ends between two records."""
    end = len(block)
    while True:
        end = (block.rfind(b"\n", 0, end) + 1) or (block.rfind(b"\r", 0, end) + 1)
        closed = _closed_quotes(block, end, dialect)
        if closed == end:
            return end
        end = closed


def _closed_quotes(block: bytes, end: int, dialect: Dialect) -> int:
    """Where a quote opens that `block[:end]` does not close, or else `end`."""
    if not dialect.quoted or block.find(b'"', 0, end) < 0:
        return end
    # A quote is special only at the start of a field: 5" is plain text.
    inner = rb"[^\r\n%s]" % re.escape(dialect.delimiter[0].encode())
    pattern = rb'(?:[^"]*+(?:(?<!%s)"[^"]*+(?:""[^"]*+)*+"|(?<=%s)"))*+[^"]*+' % (inner, inner)
    match = re.compile(pattern).match(block, 0, end)
    return match.end() if match else end


@dataclass(frozen=True)
class TextChunk:
    ranges: Utf8Ranges
    dialect: Dialect
    start: int
    stop: int

    @property
    def size(self) -> int:
        return (self.stop - self.start) // _BYTES_A_ROW

    def start_alone(self) -> "TextChunk":
        if self.stop - self.start <= _HEAD_BYTES:
            return self
        length = _whole_records(self.ranges.read(self.start, _HEAD_BYTES), self.dialect)
        return replace(self, stop=self.start + length) if length else self

    def read(self, kinds: Mapping[str, Kind | None]) -> dict[str, Cells]:
        block = self.ranges.read(self.start, self.stop - self.start)
        if len(block) < self.stop - self.start:
            raise DataError(f"'{self.ranges.file.name}' changed while it was read. Try again.")
        wanted = {name: _arrow_type(kind) for name, kind in kinds.items()}
        try:
            frame = self._parse(self._tidy(block) if self.dialect.quoted else block, wanted)
        except pa.ArrowInvalid:
            # Read as text, so that the cells' own rules can accept or locate the odd one.
            block = self._tidy(block)
            try:
                frame = self._parse(block, dict.fromkeys(kinds, _TEXT))
            except pa.ArrowInvalid as error:
                raise self._bad_record(block, error) from error
        return {name: Cells(frame[name], self.locate, True, self.dialect.decimal) for name in kinds}

    def locate(self, row: int) -> str:
        block = self._tidy(self.ranges.read(self.start, self.stop - self.start))
        return self._line(next(islice(self._records(block), row, None))[0])

    def last_line(self) -> str:
        return self._line(len(self.ranges.read(self.start, self.stop - self.start).splitlines()))

    def open_quote(self, block: bytes) -> DataError:
        before = block[: _closed_quotes(block, len(block), self.dialect)]
        return DataError(
            f"A quote opens on {self._line(len((before + b'.').splitlines()))} and never closes. "
            "The file may be cut off; close or remove the quote."
        )

    def _tidy(self, block: bytes) -> bytes:
        """As UTF-8, with rows of empty fields made empty lines. Line numbers do not change."""
        if not block.isascii():
            block = decode(block, self.ranges.file.name)[0].encode()
        if b"\n" not in block:
            block = block.replace(b"\r", b"\n")
        mark = re.escape(self.dialect.delimiter[0].encode())
        if b' "' in block:
            block = re.sub(rb'%s +"(?=[^\r\n%s"])' % (mark, mark), mark[-1:] + b'"', block)
        empty = rb'\n(?:[ \t%s\x1a]|"")++(?=[\r\n]|\Z)' % mark
        return re.sub(empty, b"\n", b"\n" + block)[1:]

    def _parse(self, block: bytes, wanted: Mapping[str, pa.DataType]) -> pd.DataFrame:
        dialect = self.dialect
        # Arrow splits on one character, so "::" leaves an empty field between each two.
        step = len(dialect.delimiter)
        fields = {str(dialect.positions[name] * step): kind for name, kind in wanted.items()}
        has_quotes = b'"' in block
        is_odd = has_quotes and block.count(b'"') % 2
        if is_odd and _closed_quotes(block, len(block), dialect) < len(block):
            raise self.open_quote(block)
        table = arrow_csv.read_csv(
            pa.BufferReader(block or b"\n"),
            arrow_csv.ReadOptions(
                column_names=[str(field) for field in range((dialect.width - 1) * step + 1)]
            ),
            arrow_csv.ParseOptions(delimiter=dialect.delimiter[0], newlines_in_values=has_quotes),
            arrow_csv.ConvertOptions(
                column_types=fields, include_columns=list(fields), null_values=["", "NA"]
            ),
        )
        has_blanks = any(
            column.null_count for column in table.columns if pa.types.is_integer(column.type)
        )
        exact = {pa.int64(): pd.Int64Dtype()}.get if has_blanks else None
        return table.rename_columns(list(wanted)).to_pandas(split_blocks=True, types_mapper=exact)

    def _records(self, block: bytes) -> Iterator[tuple[int, int, list[str]]]:
        lines = list(io.StringIO(block.decode(errors="replace"), newline=""))
        return (record for record in records(lines, self.dialect.delimiter) if record[2])

    def _bad_record(self, block: bytes, error: Exception) -> DataError:
        width = self.dialect.width
        for line, _, fields in self._records(block):
            if len(fields) != width:
                cause = (
                    "The file may be cut off there; copy it again, or mend or remove the line."
                    if len(fields) < width
                    else f"Put quotes around any field that holds {self.dialect.delimiter!r}."
                )
                shown = self.dialect.delimiter.join(fields)[:80]
                return DataError(
                    f"Expected {width} fields on {self._line(line)}, "
                    f"but found {len(fields)}: {shown!r}. {cause}"
                )
        return DataError(f"Cannot read '{self.ranges.file.name}' as a table: {error}")

    def _line(self, within: int) -> str:
        """Lines before this chunk are counted only when a message needs them."""
        feeds = returns = 0
        for offset in range(0, self.start, CHUNK_BYTES):
            block = self.ranges.read(offset, min(CHUNK_BYTES, self.start - offset))
            feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
        return f"line {(feeds or returns) + within:,} of '{self.ranges.file.name}'"


def _arrow_type(kind: Kind | None) -> pa.DataType:
    if kind is None or kind.dtype == "category" or kind.decimal != ".":
        return _TEXT
    return pa.type_for_alias(kind.dtype.lower())
