"""Delimited text, in chunks of whole records that a worker can find by their offsets."""

import codecs
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

import pyarrow as pa
import pyarrow.csv as arrow_csv

from lmmkd.data.readers.dialect import HEAD_BYTES, Dialect, Head, records
from lmmkd.data.readers.files import Utf8Ranges, decode, digest
from lmmkd.data.readers.frames import from_arrow
from lmmkd.data.readers.kinds import Kind, RawColumn
from lmmkd.data.readers.table import Table
from lmmkd.errors import DataError

# About 1.1 million MovieLens ratings. From 32 MiB up, glibc maps each block afresh, which is slow.
CHUNK_BYTES = 28 << 20
_BYTES_A_ROW = 28  # In MovieLens. A wider row costs as much to read as several of those.
_TEXT = pa.dictionary(pa.int32(), pa.string())


def text_table(head: Head, dialect: Dialect, declared: Mapping[str, Kind] | None = None) -> Table:
    file, chunks = head.ranges.file, partial(split, head.ranges, dialect)
    return Table(
        file.name,
        tuple(dialect.positions),
        chunks,
        partial(digest, [file]),
        declared or {},
        dialect.texts,
    )


def split(ranges: Utf8Ranges, dialect: Dialect) -> list[TextChunk]:
    """Cut the records below the header into chunks of about `CHUNK_BYTES`."""
    top = ranges.read(0, HEAD_BYTES).splitlines(keepends=True)
    start = sum(map(len, top[: dialect.skip_lines]))
    if start == 0 and top[0].startswith(codecs.BOM_UTF8):
        start = len(codecs.BOM_UTF8)
    size = ranges.file.path.stat().st_size if ranges.can_seek else None
    cuts = [start]
    if size is not None and (not dialect.quoted or size - start <= CHUNK_BYTES):
        for aim in range(start + CHUNK_BYTES, size, CHUNK_BYTES):
            if end := re.search(rb"\r\n?|\n", ranges.read(aim, HEAD_BYTES)):
                cuts.append(aim + end.end())
        cuts.append(size)
    else:
        rest = b""
        while block := ranges.read(cuts[-1] + len(rest), CHUNK_BYTES):
            is_last, block = len(block) < CHUNK_BYTES, rest + block
            whole = len(block) if is_last else _whole_records(block, dialect)
            cuts.append(cuts[-1] + whole)
            rest = block[whole:]
            if len(rest) > max(CHUNK_BYTES, HEAD_BYTES):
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

    def read(self, kinds: Mapping[str, Kind | None], start: bool = False) -> dict[str, RawColumn]:
        block = self._block(HEAD_BYTES if start else None)
        if start and len(block) == HEAD_BYTES:
            block = block[: _whole_records(block, self.dialect)] or self._block()
        wanted = {name: _arrow_type(kind) for name, kind in kinds.items()}
        try:
            table = self._parse(self._tidy(block) if self.dialect.quoted else block, wanted)
        except pa.ArrowInvalid:
            # Read as text, so that the cells' own rules can accept or locate the odd one.
            block = self._tidy(block)
            try:
                table = self._parse(block, dict.fromkeys(kinds, _TEXT))
            except pa.ArrowInvalid as error:
                raise self._bad_record(block, error) from error
        return {
            name: RawColumn(from_arrow(column, name), self.locate, True, self.dialect.decimal)
            for name, column in zip(kinds, table, strict=True)
        }

    def locate(self, row: int) -> str:
        block = self._tidy(self._block())
        return self._line(next(islice(self._records(block), row, None))[0])

    def last_line(self) -> str:
        return self._line(len(self._block().splitlines()))

    def open_quote(self, block: bytes) -> DataError:
        before = block[: _closed_quotes(block, len(block), self.dialect)]
        return DataError(
            f"A quote opens on {self._line(len((before + b'.').splitlines()))} and never closes. "
            "The file may be cut off; close or remove the quote."
        )

    def _block(self, most: int | None = None) -> bytes:
        size = min(self.stop - self.start, most or self.stop)
        if len(block := self.ranges.read(self.start, size)) < size:
            raise DataError(f"'{self.ranges.file.name}' changed while it was read. Try again.")
        return block

    def _tidy(self, block: bytes) -> bytes:
        """As UTF-8, with empty rows cleared and no space before a quote. Lines keep their place."""
        if not block.isascii():
            block = decode(block, self.ranges.file.name)[0].encode()
        if b"\n" not in block:
            block = block.replace(b"\r", b"\n")
        mark, block = re.escape(self.dialect.delimiter[0].encode()), b"\n" + block
        empty = rb'(?:[ \t%s\x1a]|"")++(?=[\r\n]|\Z)' % mark
        if re.search(rb"\n" + empty, block) or (b' "' in block and re.search(mark + b' +"', block)):
            # A quoted cell is matched whole and kept, so that nothing within it changes.
            cell = rb'([\n%s]) *("[^"]*+(?:""[^"]*+)*+")' % mark
            block = re.sub(rb"(\n)%s|%s" % (empty, cell), rb"\1\2\3", block)
        return block[1:]

    def _parse(self, block: bytes, wanted: Mapping[str, pa.DataType]) -> pa.Table:
        dialect = self.dialect
        # Arrow splits on one character, so "::" leaves an empty field between each two.
        step = len(dialect.delimiter)
        fields = {str(dialect.positions[name] * step): kind for name, kind in wanted.items()}
        has_quotes = b'"' in block
        is_odd = has_quotes and block.count(b'"') % 2
        if is_odd and _closed_quotes(block, len(block), dialect) < len(block):
            raise self.open_quote(block)
        return arrow_csv.read_csv(
            pa.BufferReader(block or b"\n"),
            arrow_csv.ReadOptions(
                column_names=[str(field) for field in range((dialect.width - 1) * step + 1)],
                block_size=max(1 << 20, dialect.width << 14),  # Each block has a cost per column.
            ),
            arrow_csv.ParseOptions(delimiter=dialect.delimiter[0], newlines_in_values=has_quotes),
            arrow_csv.ConvertOptions(
                column_types=fields, include_columns=list(fields), null_values=["", "NA"]
            ),
        )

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
