"""Options that many commands share, each group declared once.

A command takes a group by naming it in a parameter's annotation, and gets what the group returns.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Annotated, Any, Literal, get_args

from typer import Argument, Option

from lmmkd.choices import BootstrapInterval, HierarchicalFit, IntervalMethod, Resample, Solver
from lmmkd.errors import OptionError
from lmmkd.study.options import DataOptions, IntervalOptions, ModelOptions

Format = Literal["table", "json", "csv"]


@dataclass(frozen=True)
class Group:
    build: Callable[..., Any]
    without: tuple[str, ...] = ()  # options that the command declares in its own way

    @property
    def parameters(self) -> list[inspect.Parameter]:
        declared = inspect.signature(self.build).parameters.values()
        return [parameter for parameter in declared if parameter.name not in self.without]

    def take_from(self, given: dict[str, Any]) -> Any:
        return self.build(**{each.name: given.pop(each.name) for each in self.parameters})


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each group's options spread into the signature that Typer reads."""
    parameters, groups = [], {}
    for name, parameter in inspect.signature(command).parameters.items():
        match get_args(parameter.annotation):
            case (_, Group() as group):
                parameters += group.parameters
                groups[name] = group
            case _:
                parameters.append(parameter)

    @wraps(command)
    def spread(**given: Any) -> None:
        built = {name: group.take_from(given) for name, group in groups.items()}
        command(**built, **given)

    keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    spread.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return spread


def _text(help_text: str, metavar: str, *names: str) -> Any:
    return Option(*names, help=help_text, metavar=metavar, show_default=False)


def _data(
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A MovieLens folder or zip, a table (CSV, TSV, Parquet, xlsx), or demo, "
            "ml-1m or ml-100k.",
        ),
    ],
    users: Annotated[
        str | None, _text("Facts about the users, joined on their ids.", "TABLE")
    ] = None,
    items: Annotated[
        str | None, _text("Facts about the items, joined on their ids.", "TABLE")
    ] = None,
    user_column: Annotated[
        str | None, _text("Who rated, if the name is not a usual one.", "COLUMN")
    ] = None,
    item_column: Annotated[str | None, _text("What was rated.", "COLUMN")] = None,
    rating_column: Annotated[str | None, _text("The rating.", "COLUMN")] = None,
) -> DataOptions:
    return DataOptions(**locals())


def _model(
    movie: Annotated[str | None, _text("Only this movie.", "ID_OR_TITLE")] = None,
    genre: Annotated[str | None, _text("Only movies that list this genre.", "NAME")] = None,
    where: Annotated[
        list[str] | None, _text("Only these rows. Repeatable.", "COLUMN=VALUE")
    ] = None,
    factor: Annotated[
        str | None,
        _text("The attribute to study; the others become random. [default: age]", "COLUMN"),
    ] = None,
    paper: Annotated[
        bool, Option("--paper", help="The paper's model as printed, with no user or movie term.")
    ] = False,
    random: Annotated[
        str | None, _text("Which attributes are random, such as gender,occupation.", "COLUMNS")
    ] = None,
    formula: Annotated[
        str | None, _text("Any lme4-style formula, in place of the default model.", "TEXT")
    ] = None,
    reml: Annotated[bool, Option("--reml/--ml", help="REML or maximum likelihood.")] = True,
    weights: Annotated[
        str | None, _text("Precision weights. A zero drops its row.", "COLUMN")
    ] = None,
    solver: Annotated[Solver, Option(help="How to solve for large groupings.")] = "auto",
) -> ModelOptions:
    return replace(ModelOptions(**locals()), where=tuple(where or ()), random=split_list(random))


def _intervals(
    method: Annotated[IntervalMethod, Option(help="Which kinds of interval.")] = "all",
    level: Annotated[float, Option(help="The confidence level.")] = 0.95,
    draws: Annotated[int, Option(help="Bootstrap draws.")] = 1000,
    resample: Annotated[
        Resample, Option(help="Draw from the fitted model, or resample the users.")
    ] = "parametric",
    interval: Annotated[
        BootstrapInterval, Option(help="How the draws become an interval.")
    ] = "percentile",
    contrast: Annotated[str | None, _text("Two sets of levels to compare.", '"a,b vs c,d"')] = None,
) -> IntervalOptions:
    return IntervalOptions(**locals())


def _format(
    as_json: Annotated[bool, Option("--json", help="Print JSON, and nothing else.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print the main table as CSV.")] = False,
) -> Format:
    if as_json and as_csv:
        raise OptionError("Choose --json or --csv, not both.")
    return "json" if as_json else "csv" if as_csv else "table"


def split_list(text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(part.strip() for part in text.split(",") if part.strip())


_NOT_SELECTION = ("factor", "paper", "random", "formula", "reml", "weights", "solver")

Data = Annotated[DataOptions, Group(_data)]
ModelChoice = Annotated[ModelOptions, Group(_model)]
ModelsToCompare = Annotated[ModelOptions, Group(_model, without=("formula",))]
ModelsToOverlay = Annotated[ModelOptions, Group(_model, without=("genre",))]
Selection = Annotated[ModelOptions, Group(_model, without=_NOT_SELECTION)]
IntervalChoice = Annotated[IntervalOptions, Group(_intervals)]
Output = Annotated[Format, Group(_format)]
JsonOutput = Annotated[Format, Group(_format, without=("as_csv",))]

Scheduler = Annotated[
    str | None, _text("Work on a Dask cluster: its scheduler's address, or local.", "ADDRESS")
]
Seed = Annotated[int, Option(help="Seeds every random draw.", min=0)]
Level = Annotated[float, Option(help="The confidence level.")]
ContrastText = Annotated[
    str | None, _text("Two sets of levels to compare. [default: 45+ vs under 35]", '"a,b vs c,d"')
]
Like = Annotated[float, Option(help="The least rating that counts as a like.")]
Fit = Annotated[HierarchicalFit, Option(help="How bhm and bhmc are fitted.")]
