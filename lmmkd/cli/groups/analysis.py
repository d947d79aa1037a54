"""The options that say which model to fit, what to ask of it, and how to print the answer."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Option

from lmmkd.choices import (
    BootstrapInterval,
    DegreesOfFreedom,
    FactorCoding,
    Family,
    HierarchicalFit,
    IntervalMethod,
    Link,
    PictureFormat,
    Resample,
    Solver,
)
from lmmkd.cli.groups.data import Selection
from lmmkd.cli.groups.spreading import Group, split_list, text_option
from lmmkd.errors import OptionError
from lmmkd.options import IntervalOptions, ModelOptions


@dataclass(frozen=True)
class Format:
    """How to print a result, and where to write it for a paper too."""

    format: Literal["table", "json", "csv"]
    table: str | None = None


def _model(
    selection: Selection,
    factor: Annotated[
        str | None,
        text_option("The attribute to study; the others become random. [default: age]", "COLUMN"),
    ] = None,
    paper: Annotated[
        bool, Option("--paper", help="The paper's model as printed, with no user or movie term.")
    ] = False,
    random: Annotated[
        str | None,
        text_option("Which attributes are random, such as gender,occupation.", "COLUMNS"),
    ] = None,
    formula: Annotated[
        str | None, text_option("Any lme4-style formula, in place of the default model.", "TEXT")
    ] = None,
    family: Annotated[
        Family | None,
        Option(help="How ratings scatter. [default: gaussian; binomial for two values]"),
    ] = None,
    link: Annotated[
        Link | None, Option(help="For an ordinal or binomial model. [default: logit]")
    ] = None,
    like: Annotated[
        float | None, Option(help="Binomial: a rating of N or more is a success.", metavar="N")
    ] = None,
    reml: Annotated[bool, Option("--reml/--ml", help="REML or maximum likelihood.")] = True,
    weights: Annotated[
        str | None, text_option("Precision weights. A zero drops its row.", "COLUMN")
    ] = None,
    spread: Annotated[
        str | None,
        text_option("A residual variance or ordinal scale for each level, or none.", "COLUMN"),
    ] = None,
    df: Annotated[
        DegreesOfFreedom, Option(help="How tests and intervals get their degrees of freedom.")
    ] = "satterthwaite",
    coding: Annotated[
        FactorCoding, Option(help="Measure effects from a reference level, or from the mean.")
    ] = "treatment",
    reference: Annotated[
        list[str] | None, text_option("A factor's reference level. Repeatable.", "COLUMN=LEVEL")
    ] = None,
    solver: Annotated[Solver, Option(help="How to solve for large groupings.")] = "auto",
) -> ModelOptions:
    given: dict[str, Any] = locals() | {"random": split_list(random)}
    given["reference"] = tuple(reference or ())
    return ModelOptions(**given.pop("selection").as_keywords(), **given)


def _intervals(
    method: Annotated[IntervalMethod, Option(help="Which kinds of interval.")] = "all",
    level: Annotated[float, Option(help="The confidence level.")] = 0.95,
    draws: Annotated[int, Option(help="Bootstrap draws.")] = 1000,
    resample: Annotated[
        Resample, Option(help="Draw from the fitted model, or resample the users or the rows.")
    ] = "parametric",
    interval: Annotated[
        BootstrapInterval, Option(help="How the draws become an interval.")
    ] = "percentile",
    contrast: Annotated[
        str | None, text_option("Two sets of levels to compare.", '"a,b vs c,d"')
    ] = None,
) -> IntervalOptions:
    return IntervalOptions(**locals())


def _format(
    as_json: Annotated[bool, Option("--json", help="Print JSON, and nothing else.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print the main table as CSV.")] = False,
    table: Annotated[
        str | None,
        text_option("Also write the tables for a paper: .docx, .tex, .md or .html.", "FILE"),
    ] = None,
) -> Format:
    if as_json and as_csv:
        raise OptionError("Choose --json or --csv, not both.")
    if table is not None:
        from lmmkd.report.publication.files import check_target

        check_target(table)
    return Format("json" if as_json else "csv" if as_csv else "table", table)


ModelChoice = Annotated[ModelOptions, Group(_model)]
ModelsToCompare = Annotated[ModelOptions, Group(_model, without=("formula",))]
ModelsToOverlay = Annotated[ModelOptions, Group(_model, without=("genre",))]
ModelOfFactors = Annotated[ModelOptions, Group(_model, without=("factor",))]
IntervalChoice = Annotated[IntervalOptions, Group(_intervals)]
Output = Annotated[Format, Group(_format)]
JsonOutput = Annotated[Format, Group(_format, without=("as_csv", "table"))]
ReportOutput = Annotated[Format, Group(_format, without=("as_csv",))]

Scheduler = Annotated[
    str | None,
    text_option("A Dask scheduler's address, or local for a process on each core.", "ADDRESS"),
]
Charts = Annotated[
    PictureFormat | None, Option(help="Write the page's pictures for print; a PNG has 300 dpi.")
]
Seed = Annotated[int, Option(help="Seeds every random draw.", min=0)]
Level = Annotated[float, Option(help="The confidence level.")]
ContrastText = Annotated[
    str | None,
    text_option("Two sets of levels to compare, in place of the default.", '"a,b vs c,d"'),
]
Like = Annotated[
    float | None,
    Option(help="The least rating that counts as a like. [default: by the scale; 4 of 5]"),
]
Fit = Annotated[HierarchicalFit, Option(help="How bhm and bhmc are fitted.")]
