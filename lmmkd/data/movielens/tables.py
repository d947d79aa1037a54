"""MovieLens' ratings, users and movies, as released or as people have saved them again."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.data.dataset import Dataset
from lmmkd.data.join import Lookup
from lmmkd.data.levels.ages import AGE_BANDS, AGE_CODES, OLDEST, age_band
from lmmkd.data.movielens.folders import RatingsFolder
from lmmkd.data.movielens.vocabulary import GENRES, OCCUPATIONS
from lmmkd.data.names import is_number, usual_column
from lmmkd.data.readers.delimited import TextChunk, split, text_table
from lmmkd.data.readers.dialect import Dialect, Head, records
from lmmkd.data.readers.files import File, decode, digest
from lmmkd.data.readers.frames import FrameChunk
from lmmkd.data.readers.kinds import Kind, categorical, label
from lmmkd.data.readers.parts import stack
from lmmkd.data.readers.table import Chunk, Table
from lmmkd.data.roles.hints import Roles
from lmmkd.data.selection.titles import split_genres
from lmmkd.data.source import Source
from lmmkd.decisions import Decision
from lmmkd.errors import DataError, listing

ATTRIBUTES = ("age", "gender", "occupation")
CREDIT = (
    "MovieLens data from GroupLens Research, University of Minnesota. F. M. Harper and "
    "J. A. Konstan (2015), The MovieLens Datasets: History and Context, ACM TiiS 5(4)."
)
SIMULATED_CREDIT = "Simulated by lmmkd. No real people or films."

_ID = Kind("int32", is_id=True, required=True)
_RATING_KINDS = {
    "user": _ID,
    "movie": _ID,
    "rating": Kind("float64", required=True),
    "timestamp": Kind("int64", required=True),
}
_MOVIE_FIELDS = ("movie", "title", "genres")
# By the numbers of users and movies listed.
_RELEASES: dict[tuple[int, ...], str] = {
    (943, 1682): "MovieLens 100K",
    (6040, 3883): "MovieLens 1M",
    (0, 10681): "MovieLens 10M",
    (0, 27278): "MovieLens 20M",
    (0, 62423): "MovieLens 25M",
    (0, 87585): "MovieLens 32M",
}


def is_movielens(folder: RatingsFolder) -> bool:
    """Files called ratings.csv, users.csv and movies.csv may be anyone's own tables."""
    if folder.ratings[0].suffix in (".dat", ".data"):
        return True
    files = (folder.ratings[0], folder.movies, folder.users)
    headers = zip(
        files, (list(_RATING_KINDS), _MOVIE_FIELDS, ("user", *ATTRIBUTES, "zip")), strict=True
    )
    return bool(folder.movies) and all(
        _fits(Head.of(file), names) for file, names in headers if file
    )


def open_movielens(folder: RatingsFolder, *, is_whole: bool) -> Source:
    """`is_whole` says that the folder was named, and not only its ratings file."""
    first = folder.ratings[0]
    if folder.movies is None and (folder.users or is_whole):
        lacking = "u.item" if first.suffix == ".data" else "movies.dat"
        raise DataError(
            f"'{first.location.parent}' has {first.name} but no {lacking}. "
            "Copy or unzip the whole MovieLens folder."
        )
    name = first.location.parent.name
    data = joined(
        stack(name, {file: _ratings_table(file) for file in folder.ratings}),
        _lazy(folder.users, ("user", *ATTRIBUTES), _users),
        _lazy(folder.movies, _MOVIE_FIELDS, _movies),
    )
    sizes = tuple(
        len(data.lookups[role].ids) if role in data.lookups else 0 for role in ("user", "item")
    )
    if not sizes[0]:
        data.notes = ("These data list no users, so have no age, gender or occupation.",)
    if is_truth(folder.truth):
        return Source(f"{name} (simulated)", data, SIMULATED_CREDIT, simulated=True)
    is_known = sizes in _RELEASES or name.lower().startswith("ml-")
    return Source(_RELEASES.get(sizes, name), data, CREDIT if is_known else "")


def joined(ratings: Table, users: Table | None, movies: Table | None) -> Dataset:
    lookups = {
        role: Lookup(side, side.columns[0], side.columns[0], {n: n for n in side.columns[1:]})
        for role, side in (("user", users), ("item", movies))
        if side
    }
    texts = {"user": "UserID", "movie": "MovieID", **ratings.texts}
    ratings = replace(ratings, declared={**_RATING_KINDS, **ratings.declared}, texts=texts)
    facts = [
        Decision(name, "attribute", f"{name} is a fact about each user.") for name in ATTRIBUTES
    ]
    facts += [
        Decision(name, "left out", f"{name} groups no rows beyond user and movie.")
        for name in ("timestamp", "title", "genres")
    ]
    return Dataset(ratings, Roles("user", "movie", "rating"), lookups, tuple(facts))


def _lazy(file: File | None, columns: tuple[str, ...], parse: Callable[..., Any]) -> Table | None:
    return (
        Table(file.name, columns, partial(parse, file), partial(digest, [file])) if file else None
    )


def is_truth(file: File | None) -> bool:
    """Whether `file` is the record that `simulate` leaves."""
    try:
        return file is not None and json.loads(file.read())["generator"] == "lmmkd"
    except ValueError, KeyError, TypeError:
        return False


def _first_record(head: Head) -> tuple[str, int, list[str]]:
    """The delimiter, and the first record's line and fields. An id or its name comes first."""
    line = next(line for line in head.lines if line.strip())
    found = re.search(r"::|[\t|;,]", line)
    delimiter = found[0] if found else "::"
    _, number, fields = next(
        row for row in records(head.lines, delimiter) if "".join(row[2]).strip()
    )
    return delimiter, number, [field.strip() for field in fields]


def _header_positions(fields: list[str], names: Sequence[str]) -> dict[str, int]:
    also = {"movie": ["item"], "gender": ["sex"], "genres": ["genre"], "zip": ["zipcode"]}
    found = {name: usual_column(fields, [name, *also.get(name, [])]) for name in names}
    return {name: fields.index(column) for name, column in found.items() if column}


def _fits(head: Head, names: Sequence[str]) -> bool:
    fields = _first_record(head)[2]
    if is_number(fields[0]):
        return True
    named = [field for field in fields if field]
    return len(_header_positions(fields, names)) == len(named) == len(names)


def _dialect(head: Head, names: Sequence[str], needed: int) -> Dialect:
    """Fields come in the order of `names`, unless a header says otherwise."""
    delimiter, line, fields = _first_record(head)
    file = head.ranges.file.name
    if any(map(is_number, fields)):
        widths = Counter(len(row) for _, _, row in records(head.lines, delimiter) if row)
        width = max(widths.most_common(1)[0][0], needed)
        positions = {name: at for at, name in enumerate(names[:width])}
        return Dialect(delimiter, width, positions, 0, quoted=False)
    positions = _header_positions(fields, names)
    if absent := [name for name in names[:needed] if name not in positions]:
        raise DataError(
            f"'{file}' is not laid out as in MovieLens: its first line names no {absent[0]}. "
            f"Expected the fields {listing(names)}."
        )
    texts = {name: fields[at] for name, at in positions.items()}
    return Dialect(delimiter, len(fields), positions, line, quoted=False, texts=texts)


def _ratings_table(file: File) -> Table:
    head = Head.of(file)
    dialect = _dialect(head, list(_RATING_KINDS), needed=3)
    kinds = dict(_RATING_KINDS)
    if dialect.delimiter != "," and any(re.search(r"\d,\d", line) for line in head.lines):
        kinds["rating"] = replace(kinds["rating"], decimal=",")
    table = text_table(head, dialect, kinds)
    return replace(table, split=partial(_split_ratings, head, dialect))


def _split_ratings(head: Head, dialect: Dialect) -> list[TextChunk]:
    """A file cut within its last timestamp still has every field, so look for that here."""
    chunks = split(head.ranges, dialect)
    last = chunks[-1]
    start = max(last.start, last.stop - 256)
    mark = re.escape(dialect.delimiter.encode())
    ends = re.search(rb"%s(\d+)\s+.*%s(\d*)\Z" % (mark, mark), head.ranges.read(start, 256))
    if ends and "timestamp" in dialect.positions and len(ends[2]) < min(9, len(ends[1])):
        raise DataError(
            f"The file is cut off: it stops within {last.last_line()}. "
            "Copy it again, or remove that line."
        )
    return chunks


def _users(file: File) -> list[Chunk]:
    head = Head.of(file)
    is_100k = file.bare_name == "u.user"
    order = ("age", "gender") if is_100k else ("gender", "age")
    dialect = _dialect(head, ["user", *order, "occupation"], needed=4)
    table = text_table(head, dialect, {"user": _ID, **dict.fromkeys(ATTRIBUTES, Kind("category"))})
    found = table.load(table.columns)
    ages = {str(years): age_band(years) for years in (range(OLDEST + 1) if is_100k else AGE_CODES)}
    meanings = {
        "age": ages | {band: band for band in AGE_BANDS},
        "gender": {"f": "F", "m": "M"},
        "occupation": {str(code): name for code, name in enumerate(OCCUPATIONS)},
    }
    for name, meaning in meanings.items():
        codes, levels = found[name].array.codes, list(map(label, found[name].cat.categories))
        for at, level in enumerate(levels):
            is_code = name == "age" or (name == "occupation" and is_number(level))
            if is_code and level not in meaning:
                raise DataError(
                    f"User {found['user'][codes == at].iloc[0]} in '{file.name}' has the unknown "
                    f"{name} code '{level}'. Use one of {listing(meaning, most=7)}."
                )
        found[name] = categorical(codes, [meaning.get(level, level) for level in levels])
    found["age"] = found["age"].set_categories(AGE_BANDS, ordered=True)
    return [FrameChunk(pd.DataFrame(found), file.name)]


def _movies(file: File) -> list[Chunk]:
    """Parsed line by line: titles hold delimiters, and most copies do not quote them."""
    head = Head.of(file)
    text = decode(file.read(), file.name)[0]
    dialect = _dialect(head, _MOVIE_FIELDS, needed=3)
    at, delimiter, flagged = dialect.positions, dialect.delimiter, file.bare_name == "u.item"
    width = dialect.width if dialect.skip_lines else 24 if flagged else 3
    ids, titles, genres = [], [], []
    for line, row in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line <= dialect.skip_lines or not row.strip(delimiter + ' \t"'):
            continue
        is_quoted = delimiter != "::" and (delimiter + '"' in row or row.startswith('"'))
        fields = next(records([row], delimiter))[2] if is_quoted else row.split(delimiter)
        if (extra := len(fields) - width) > 0:
            title = slice(at["title"], at["title"] + extra + 1)
            fields[title] = [delimiter.join(fields[title])]
        if extra < 0 or not re.fullmatch(r"\s*[0-9]{1,9}\s*", fields[at["movie"]]):
            raise DataError(
                f"Expected a movie's id, title and genres on line {line:,} of '{file.name}', but "
                f"found {row[:80]!r}. The file may be cut off; copy it again, or mend the line."
            )
        ids.append(int(fields[at["movie"]]))
        titles.append(fields[at["title"]].strip())
        genres.append(_flagged_genres(fields[5:]) if flagged else fields[at["genres"]].strip())
    if ids and not text.endswith(("\n", "\r")) and _ends_within_a_genre(genres):
        raise DataError(
            f"'{file.name}' is cut off: its last line ends in '{genres[-1]}'. Copy it again."
        )
    texts = (categorical(np.arange(len(ids)), each) for each in (titles, genres))
    movies = zip(_MOVIE_FIELDS, (np.array(ids, np.int32), *texts), strict=True)
    return [FrameChunk(pd.DataFrame(dict(movies)), file.name)]


def _flagged_genres(flags: list[str]) -> str:
    named = zip(("unknown", *GENRES), flags, strict=True)
    return "|".join(genre for genre, flag in named if flag.strip() == "1")


def _ends_within_a_genre(genres: list[str]) -> bool:
    known = {*GENRES, *(genre for listed in set(genres[:-1]) for genre in split_genres(listed))}
    last = genres[-1].rpartition("|")[2]
    return last not in known and any(genre.startswith(last) for genre in known)
