"""From whatever a user names as data to a Source."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.data.dataset import Dataset
from lmmkd.data.join import lookup_for
from lmmkd.data.movielens import download
from lmmkd.data.movielens import tables as movielens
from lmmkd.data.movielens.folders import find_folder
from lmmkd.data.readers.files import File, files_within
from lmmkd.data.readers.formats import existing_path, file_table, is_container, open_table
from lmmkd.data.readers.frames import frame_table
from lmmkd.data.readers.missing import with_missing
from lmmkd.data.readers.parts import stack
from lmmkd.data.readers.table import Table
from lmmkd.data.roles.hints import Roles, by_name, names_an_id
from lmmkd.data.scales.scoring import UnknownOrderError, parse_scale
from lmmkd.data.source import Source
from lmmkd.data.surveys.previews import STATUS
from lmmkd.data.surveys.reshaping import OTHER_BATTERY, reshaped
from lmmkd.errors import DataError, OptionError, did_you_mean, listing
from lmmkd.options import DataOptions, SelectionOptions

NAMES = ("demo", *download.CHECKSUMS)
_NO_ROLES = Roles()
_ORIGIN = "lmmkd"  # The key in a frame's `attrs` that says where `read` got it.
_ORIGIN_FIELDS = ("name", "credit", "simulated")


def open_source(
    data: Any,
    *,
    roles: Roles = _NO_ROLES,
    users: Any = None,
    items: Any = None,
    wide: Sequence[str] = (),
    scale: Sequence[str] | None = None,
    missing: Sequence[str] = (),
) -> Source:
    """Open a path, one of `NAMES`, or a pandas, Polars or Dask frame. A Source is returned as is.

    `users` and `items` are paths or frames, joined to the ratings on their ids.
    """
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        source = _open_path(os.fspath(data), joins=users is not None or items is not None)
    else:
        source = _plain(open_table(data))
        if isinstance(data, pd.DataFrame) and (origin := data.attrs.get(_ORIGIN)):
            source = replace(source, **{key: origin[key] for key in _ORIGIN_FIELDS})
    if wide and (roles.item or roles.rating):
        raise OptionError("--wide says what the items and ratings are. Name no column for them.")
    parse_scale(scale)

    found = source._data
    if missing or scale:
        found = replace(
            found, ratings=_blanked(found.ratings, missing, roles), scale=tuple(scale or ())
        )
    if wide:
        found = reshaped(_joined(found, roles, None, None), wide)
        roles = found.given
    if roles != _NO_ROLES or users is not None or items is not None:
        sides = (
            None if side is None else _blanked(open_table(side), missing, roles)
            for side in (users, items)
        )
        found = _joined(found, roles, *sides)
    return replace(source, _data=found)


def open_data(options: DataOptions) -> Source:
    source = open_source(
        options.data,
        roles=Roles(options.user_column, options.item_column, options.rating_column),
        users=options.users,
        items=options.items,
        wide=options.wide,
        scale=options.scale,
        missing=options.missing,
    )
    return source if options.keep_previews else source.without_previews()


def read(
    data: Any,
    *,
    movie: str | int | Iterable[str | int] | None = None,
    genre: str | Iterable[str] | None = None,
    where: str | Iterable[str] = (),
    labels: Iterable[str] = (),
    **options: Any,
) -> pd.DataFrame:
    """Ratings joined to their users and items, as one DataFrame.

    `data` is a MovieLens folder or zip, a table, a frame, or "demo", "ml-1m" or "ml-100k".
    `movie` is an id or a title, and `where` holds conditions such as "gender=F" or "age>=35-44".
    Columns named in `labels` may mix numbers and words, as zip codes do. The other options are
    `users`, `items`, `wide`, `scale`, `missing`, `keep_previews`, `user_column`, `item_column` and
    `rating_column`. If a survey's previews are left out, `attrs["notes"]` says so.
    """
    source = open_data(DataOptions.typed(data=data, **options))
    found = source._data
    source = source.with_labels([*labels, *found.ids(found.named)])
    source = source.selected(SelectionOptions.typed(movie=movie, genre=genre, where=where))
    others = [name for name, own in found.settled.items() if own.decision == OTHER_BATTERY]
    columns = [name for name in source.columns if name not in others]
    try:
        frame = source.frame(columns)
    except UnknownOrderError:  # Only a model needs the order.
        frame = source.for_response(None).frame(columns)
    for name in found.query().numbered:  # Programs do arithmetic on these ids.
        frame[name] = np.asarray(frame[name])
    if not isinstance(data, str | os.PathLike):
        frame = frame.copy()  # Editing the result must not reach the caller's own data.
    if source._previews:
        frame.attrs["notes"] = [source._previews.note]
    if source.credit:
        frame.attrs[_ORIGIN] = {key: getattr(source, key) for key in _ORIGIN_FIELDS}
    return frame


def is_built_in(name: object, folder: Path = Path()) -> bool:
    """A file or folder of that name wins, unless it is a folder that holds only a report."""
    if name not in NAMES:
        return False
    if (path := folder / str(name)).is_dir():
        return all(file.suffix in (".html", ".json", ".png") for file in files_within(path))
    return not os.path.lexists(path)


def _open_path(text: str, *, joins: bool) -> Source:
    if is_built_in(text):
        if text == "demo":
            return _demo()
        text = str(download.fetch(text))
    elif not os.path.lexists(text) and (text.isidentifier() or text.lower().startswith("ml-")):
        raise DataError(
            f"There is no file, folder or built-in data set '{text}'. {did_you_mean(text, NAMES)}"
        )
    path, folder = existing_path(text), None
    file, is_whole = File(path), is_container(path)
    if is_whole:
        files = files_within(path)
        if not (folder := find_folder(files)) and (source := _recbole(path.name, files)):
            return source
    elif (file.suffix in (".dat", ".data") or not joins) and find_folder([file], file):
        folder = find_folder(files_within(path.parent, depth=1), file)
    if folder and movielens.is_movielens(folder):
        return movielens.open_movielens(folder, is_whole=is_whole)
    if folder and is_whole and (folder.users or folder.movies):
        ratings = stack(path.name, {file: file_table(file) for file in folder.ratings})
        sides = (file_table(file) if file else None for file in (folder.users, folder.movies))
        return Source(path.name, _joined(Dataset(ratings), _NO_ROLES, *sides))
    return _plain(open_table(path))


def _blanked(table: Table, missing: Sequence[str], roles: Roles) -> Table:
    if not missing:
        return table
    given = f"{roles.user}:{roles.item}".casefold().split(":")
    ids = [name for name in table.columns if name.casefold() in given or names_an_id(name)]
    statuses = [STATUS] if STATUS in table.texts else []  # Qualtrics codes spam as 8.
    return with_missing(table, missing, [*ids, *statuses])


def _recbole(name: str, files: Sequence[File]) -> Source | None:
    """A folder of atomic files: NAME.inter, with any NAME.user and NAME.item beside it."""
    ratings = [file for file in files if file.suffix == ".inter"]
    if len(ratings) > 1:
        names = listing(file.name for file in ratings)
        raise DataError(f"There are several sets of ratings here: {names}. Name one of them.")
    if not ratings:
        return None
    by_place = {file.location: file for file in files}
    sides = (by_place.get(ratings[0].location.with_suffix(end)) for end in (".user", ".item"))
    tables = (file_table(file) if file else None for file in sides)
    return Source(name, _joined(Dataset(file_table(ratings[0])), _NO_ROLES, *tables))


def _plain(table: Table) -> Source:
    return Source(table.name, Dataset(table))


def _demo() -> Source:
    from lmmkd.data.simulation.world import demo_frames

    data = movielens.joined(*(frame_table(frame, "demo") for frame in demo_frames()))
    return Source("demo (simulated)", data, movielens.SIMULATED_CREDIT, simulated=True)


def _joined(data: Dataset, given: Roles, users: Table | None, items: Table | None) -> Dataset:
    """`data` with the user's own choice of roles and side tables."""
    named, sides = vars(by_name(given, data.columns)), {"user": users, "item": items}
    lookups = {role: lookup for role, lookup in data.lookups.items() if not sides[role]}
    for role, side in sides.items():
        if side:
            taken = replace(data, lookups=lookups).columns
            lookups[role] = lookup_for(side, role, named[role], data.ratings, taken)
        elif role in lookups and (key := lookups[role].key) != named[role]:
            raise DataError(
                f"In these data '{key}' is the id, so '{named[role]}' cannot take its role."
            )
    settled = {role: named[role] for role in named if vars(given)[role] or vars(data.given)[role]}
    roles = Roles(**settled | {role: lookup.key for role, lookup in lookups.items()})
    replaced = {name for role in data.lookups if sides[role] for name in data.lookups[role].columns}
    known = tuple(each for each in data.known if each.column not in replaced)
    return replace(data, given=roles, lookups=lookups, known=known)
