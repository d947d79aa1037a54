"""From a row for each person to a row for each rating."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from lmmkd.data.dataset import Dataset
from lmmkd.data.names import fold, usual_column
from lmmkd.data.readers.copies import may_hold_copies, refuse_copies
from lmmkd.data.readers.kinds import RawColumn
from lmmkd.data.readers.table import Table
from lmmkd.data.roles.hints import Roles
from lmmkd.data.surveys.batteries import as_option, chosen_columns, find_batteries, item_names
from lmmkd.data.surveys.facts import decide
from lmmkd.data.surveys.spreading import filled_cells, held_table, long_table
from lmmkd.decisions import Decision
from lmmkd.errors import DataError, listing

OTHER_BATTERY = "another battery"


def only_battery(data: Dataset) -> Dataset:
    """A table with no rating column, reshaped if it has one battery of like columns."""
    batteries = find_batteries(data.ratings)
    if len(batteries) > 1:
        texts = data.ratings.texts
        lines = (
            f"\n  {as_option(each, data.columns)}  ({len(each)} columns, such as "
            f"{texts.get(each[0], each[0])[:70]})"
            for each in batteries
        )
        raise DataError(
            f"'{data.ratings.name}' has no rating column, but {len(batteries)} batteries of like "
            f"columns. Choose one, or name a column with --rating-column:{''.join(lines)}"
        )
    return _reshaped(data, batteries[0], batteries) if batteries else data


def reshaped(data: Dataset, asked: Sequence[str]) -> Dataset:
    battery = chosen_columns(data.columns, asked)
    if outside := [n for n in battery if n not in data.ratings.columns or n == data.named.user]:
        raise DataError(f"--wide takes in {listing(outside)}, which holds no ratings. Narrow it.")
    return _reshaped(data, battery, find_batteries(data.ratings))


def _reshaped(data: Dataset, battery: list[str], batteries: list[list[str]]) -> Dataset:
    wide = data.ratings
    parts = [chunk.read(dict.fromkeys(wide.columns)) for chunk in wide.chunks]
    like = parts[0][battery[0]]
    sizes = [len(part[battery[0]].values) for part in parts]
    rows, columns, values = filled_cells([[part.pop(n).values for n in battery] for part in parts])
    if may_hold_copies([values]):
        refuse_copies(wide)
    taken = {fold(name) for name in data.columns if name not in battery}
    people = held_table(wide, parts, sizes)
    user = data.named.user or usual_column(people.columns, ["response", ""])
    if user not in people.columns or user is None or _ids(people, user).hasnans:
        user = _free_name(["user", "person"], taken)  # A row is a person even if it has no id.
        people = held_table(wide, parts, sizes, numbered=user)
    item, rating = _free_name(["item", "question"], taken), _free_name(["rating", "answer"], taken)
    items = pd.Categorical.from_codes(columns, item_names(battery, data.columns), validate=False)
    place = partial(_locate, wide, battery, rows, columns)
    own = {
        item: RawColumn(pd.Series(items, name=item, copy=False), place),
        rating: replace(like, values=values.rename(rating), locate=place),
    }
    codes = {word: code for name in battery for word, code in wide.codes.get(name, {}).items()}
    long = long_table(people, rows, own, {rating: codes} if codes else {})

    others = {name for each in batteries for name in each if name in people.columns}
    known = [Decision(n, OTHER_BATTERY, f"{n} is part of another battery.") for n in others]
    if _ids(people, user).is_unique:  # Otherwise, the table's structure will tell.
        facts = Dataset(people)
        known += [decide(facts, name) for name in people.columns if name not in (user, *others)]
    option = as_option(battery, data.columns)
    note = (
        f"Each row is a person, and the ratings are the {len(battery)} columns that {option} names."
    )
    return replace(
        data,
        ratings=long,
        given=Roles(user, item, rating),
        known=tuple(known),
        notes=(*data.notes, note),
        battery=option.removeprefix("--wide "),
    )


def _ids(people: Table, name: str) -> pd.Series:
    return people.load([name], [name])[name]


def _locate(wide: Table, battery: list[str], rows: np.ndarray, columns: np.ndarray, at: int) -> str:
    return f"{wide.locate(int(rows[at]))}, under '{battery[columns[at]]}'"


def _free_name(names: list[str], taken: set[str]) -> str:
    return next(name for name in (*names, f"wide_{names[0]}") if name not in taken)
