"""One table from its parts, whose headers may be spelt differently."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import unquote

import pandas as pd

from lmmkd.data.cells import Cells, Kind
from lmmkd.data.files import File, digest
from lmmkd.data.names import fold
from lmmkd.data.table import Chunk, Table
from lmmkd.errors import DataError, listing


def stack(
    name: str, tables: list[Table], files: list[File], keys: list[dict[str, str]] | None = None
) -> Table:
    """`keys` holds, for each part, the columns that its folders name, as in year=2020/."""
    keys = keys or [{} for _ in tables]
    if len(tables) == 1 and not keys[0]:
        return tables[0]
    columns = tuple(dict.fromkeys([*tables[0].columns, *keys[0]]))
    spellings = []
    for table, constants in zip(tables, keys, strict=True):
        own = {fold(column): column for column in [*table.columns, *constants]}
        if own.keys() != {fold(column) for column in columns}:
            raise DataError(
                f"The tables in '{name}' are not parts of one table: '{tables[0].name}' has "
                f"{listing(columns)}, but '{table.name}' has {listing(own.values())}. "
                "Name the one file to read."
            )
        spellings.append(
            {column: column if column in table.columns else own[fold(column)] for column in columns}
        )
    split = partial(_split_parts, tables, spellings, keys)
    return Table(name, columns, split, partial(digest, files), tables[0].declared)


@dataclass(frozen=True)
class _PartChunk:
    """A chunk of one part, under the whole table's column names."""

    chunk: Chunk
    spellings: Mapping[str, str]
    constants: Mapping[str, str]
    any_column: str

    @property
    def size(self) -> int:
        return self.chunk.size

    def start_alone(self) -> "_PartChunk":
        return replace(self, chunk=self.chunk.start_alone())

    def read(self, kinds: Mapping[str, Kind | None]) -> dict[str, Cells]:
        own = {self.spellings[name]: kind for name, kind in kinds.items()}
        stored = {name: kind for name, kind in own.items() if name not in self.constants}
        found = self.chunk.read(stored or {self.any_column: None})
        like = next(iter(found.values()))
        for name in own.keys() - stored.keys():
            text = unquote(self.constants[name]).replace("__HIVE_DEFAULT_PARTITION__", "")
            values = pd.Series(text, like.values.index, dtype="category", name=name)
            found[name] = Cells(values, like.locate, untyped=True)
        return {name: found[self.spellings[name]] for name in kinds}


def _split_parts(
    tables: list[Table], spellings: list[dict[str, str]], keys: list[dict[str, str]]
) -> list[Chunk]:
    return [
        _PartChunk(chunk, spelling, constants, table.columns[0])
        for table, spelling, constants in zip(tables, spellings, keys, strict=True)
        for chunk in table.chunks
    ]
