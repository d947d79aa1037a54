"""The options that say which data to read, and which of their rows."""

from typing import Annotated

from typer import Argument, Option

from lmmkd.cli.groups.spreading import Group, text_option
from lmmkd.options import DataOptions, SelectionOptions


def _data(
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A MovieLens folder or zip, a table (CSV, TSV, Parquet, xlsx, SPSS, Stata), "
            "or demo, ml-1m or ml-100k.",
        ),
    ],
    users: Annotated[
        str | None, text_option("Facts about the users, joined on their ids.", "TABLE")
    ] = None,
    items: Annotated[
        str | None, text_option("Facts about the items, joined on their ids.", "TABLE")
    ] = None,
    user_column: Annotated[
        str | None, text_option("Who rated, if the name is not a usual one.", "COLUMN")
    ] = None,
    item_column: Annotated[str | None, text_option("What was rated.", "COLUMN")] = None,
    rating_column: Annotated[str | None, text_option("The rating.", "COLUMN")] = None,
    wide: Annotated[
        list[str] | None,
        text_option(
            "Columns of one item's ratings each: Q5_* or FIRST..LAST. Repeatable.", "COLUMNS"
        ),
    ] = None,
    scale: Annotated[
        str | None,
        text_option("The ratings' range, as 1..5, or their words, rising.", "SCALE", "--scale"),
    ] = None,
    missing: Annotated[
        list[str] | None, text_option("This means no answer, as 99 may. Repeatable.", "VALUE")
    ] = None,
    keep_previews: Annotated[
        bool, Option("--keep-previews", help="Keep Qualtrics' previews, tests and spam.")
    ] = False,
) -> DataOptions:
    return DataOptions.typed(**locals())


def _selection(
    movie: Annotated[
        list[str] | None, text_option("Only this movie. Repeatable.", "ID_OR_TITLE")
    ] = None,
    genre: Annotated[
        list[str] | None,
        text_option("Only movies that list this genre; A+B is both. Repeatable.", "NAME"),
    ] = None,
    where: Annotated[
        list[str] | None,
        text_option("Only these rows; also !=, <, <=, > and >=. Repeatable.", "COLUMN=VALUE"),
    ] = None,
) -> SelectionOptions:
    return SelectionOptions(movie=movie, genre=genre, where=tuple(where or ()))


Data = Annotated[DataOptions, Group(_data)]
Selection = Annotated[SelectionOptions, Group(_selection)]
