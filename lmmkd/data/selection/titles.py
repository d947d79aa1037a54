"""Finding a genre or an item as people type it."""

import difflib
import re
import unicodedata
from collections.abc import Hashable, Iterable
from contextlib import suppress

import pandas as pd

from lmmkd.data.names import fold, usual_column
from lmmkd.data.readers.kinds import label
from lmmkd.errors import DataError, did_you_mean, listing

_ARTICLES = "the|an?|l[aeo]s?|l'|il|el|der|die|das|une?"
_SHOWN = 12


def split_genres(genres: object) -> list[str]:
    """At bars or, in a list that has none, at commas and semicolons."""
    parts = re.split(r"\|" if "|" in str(genres) else "[,;]", str(genres))
    return [genre.strip() for genre in parts if genre.strip()]


def find_genre(known: Iterable[str], query: str) -> str:
    """The known genre that `query` names. `Children` and `children's` are one."""
    genres = list(known)
    if query in genres:
        return query
    for genre in genres:
        if _genre_key(genre) == _genre_key(query):
            return genre
    raise DataError(f"There is no genre '{query}'. {did_you_mean(query, genres, most=25)}")


def genres_named(known: list[str], query: str) -> tuple[str, ...]:
    """One genre, or several joined by +. A genre's own name may hold that sign too."""
    if query in known:
        return (query,)
    for at in (sign.start() for sign in re.finditer(r"\+", query)):
        with suppress(DataError):
            return (*genres_named(known, query[:at]), find_genre(known, query[at + 1 :]))
    return (find_genre(known, query),)


def find_item(items: pd.DataFrame, query: str) -> Hashable:
    """The id of the one item that `query` names, by id or by title.

    An id beats a title, a whole title beats a part of one, and a main title an alternative one.
    """
    ids = items.index.tolist()
    wanted = label(query)
    if items.index.dtype.kind in "iu":
        if re.fullmatch(r"-?[0-9]+", wanted) and int(wanted) in items.index:
            return int(wanted)
    elif same := [item for item in ids if label(item) == wanted]:
        return same[0]

    column = usual_column(items.columns, ["title"])
    titles = [str(title) for title in (items[column].tolist() if column else ids)]
    words = _words(str(query))
    forms = {row: _title_forms(titles[row]) for row in _candidates(titles, words)}
    asked = {words, _title_forms(str(query))[0]}
    for matches in (
        lambda row: fold(titles[row]) == fold(str(query)),
        lambda row: not asked.isdisjoint(forms[row][:3]),
        lambda row: not asked.isdisjoint(forms[row]),
        lambda row: any(f" {words} " in f" {form} " for form in forms[row]),
        lambda row: any(words in form for form in forms[row]),
    ):
        rows = list(filter(matches, forms))
        if len(rows) == 1:
            return ids[rows[0]]
        if rows:
            lines = [f"\n  {ids[row]}  {titles[row] if column else ''}".rstrip() for row in rows]
            more = f"\n  and {len(rows) - _SHOWN:,} more" if len(rows) > _SHOWN else ""
            raise DataError(
                f"'{query}' matches {len(rows):,} titles. Give an id, or more of the title:"
                + "".join(lines[:_SHOWN])
                + more
            )
    by_name = {_title_forms(title)[1]: title for title in titles}
    nearest = [f"'{by_name[name]}'" for name in difflib.get_close_matches(words, by_name, n=3)]
    hint = f"Nearest: {listing(nearest)}." if nearest else "Try a word of the title, or the id."
    raise DataError(f"Nothing has the id or title '{query}'. {hint}")


def _candidates(titles: list[str], words: str) -> list[int]:
    """Titles that hold the query's longest word, which any match must."""
    if not words:
        return []
    longest = max(words.split(), key=len)
    return [row for row, title in enumerate(titles) if longest in _words(title)]


def _title_forms(title: str) -> list[str]:
    """Ways to write "Postman, The (Postino, Il) (1994)": the main title's three come first."""
    dated = re.fullmatch(r"(.*?)\s*(\(\d{4}\))?\s*", title, re.DOTALL)
    name, year = (dated[1], dated[2] or "") if dated else (title, "")
    main, *others = (part.strip(" )") for part in re.split(r"\s\((?:a\.k\.a\.)?", name))
    fronted = [re.sub(rf"(?i)^(.*), ({_ARTICLES})$", r"\2 \1", part) for part in (main, *others)]
    bare = re.sub(r"(?i)^(the|an?) ", "", fronted[0])
    forms = [f"{fronted[0]} {year}", fronted[0], main, bare, f"{bare} {year}", *fronted[1:], title]
    return [_words(form) for form in (*forms, f"{' '.join(fronted)} {year}")]


def _words(text: str) -> str:
    """Lower case, without accents or punctuation."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(char for char in letters if not unicodedata.combining(char))
    return " ".join(re.findall(r"\w+", re.sub("['’]", "", text.casefold().replace("&", " and "))))


def _genre_key(genre: str) -> str:
    return _words(genre).replace(" ", "").removesuffix("s")
