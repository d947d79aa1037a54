"""The functions that `import lmmkd` offers. They take the commands' options as keywords."""

import os.path
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import pandas as pd

from lmmkd import container
from lmmkd.choices import Adjustment, BootstrapInterval, IntervalMethod, PictureFormat, Resample
from lmmkd.cluster import connected
from lmmkd.errors import OptionError, check_choice, did_you_mean, listing
from lmmkd.inference.compare import Comparison
from lmmkd.inference.compare import compare as compare_models
from lmmkd.inference.intervals import intervals
from lmmkd.inference.means import Means
from lmmkd.model.result import Model
from lmmkd.model.saved import KIND
from lmmkd.options import (
    DataOptions,
    DiscoveryOptions,
    EvaluationOptions,
    MeansOptions,
    ModelOptions,
    Options,
    RunOptions,
    ScanOptions,
    StudyOptions,
    TrainingOptions,
)
from lmmkd.progress import Progress, silent
from lmmkd.recommend import Evaluation, Recommender
from lmmkd.report import pictures
from lmmkd.report.publication import files
from lmmkd.study import description, learning
from lmmkd.study.discovery import discovery
from lmmkd.study.loading import saved_fit
from lmmkd.study.means import means_of, means_of_data
from lmmkd.study.radar import radar_of
from lmmkd.study.scan import Scan
from lmmkd.study.scan import scan as scan_slices
from lmmkd.study.workspace import Workspace

if TYPE_CHECKING:
    from lmmkd.study.run import Results


def _with_table[**Given, Result](function: Callable[Given, Result]) -> Callable[Given, Result]:
    """The keyword `table` writes the result for a paper too, as `--table` does."""

    @wraps(function)
    def call(*given: Given.args, **options: Given.kwargs) -> Result:
        table: Any = options.pop("table", None)
        files.check_target(table)
        result = function(*given, **options)
        _write_table(result, table)
        return result

    return call


@_with_table
def fit(
    formula: Any = None,
    data: Any = None,
    *,
    scheduler: Any = None,
    progress: Progress = silent,
    **options: Any,
) -> Model:
    """Fit an lme4-style formula, or with none the default model.

        fit("rating ~ 0 + age + (1 | user) + (1 | movie)", ratings, reml=False)
        fit(ratings, genre="Comedy", paper=True)

    `data` is a pandas, Polars or Dask frame, a path, or "demo", "ml-1m" or "ml-100k". Options:
    `reml`, `weights`, `spread`, `df`, `coding`, `reference`, `solver`, `table`;
    `movie`, `genre`, `where`; `factor`, `random`, `paper`;
    `users`, `items`, `user_column`, `item_column`, `rating_column`.
    """
    if data is None and not (
        isinstance(formula, str) and "~" in formula.lstrip("~") and not os.path.lexists(formula)
    ):
        formula, data = None, formula
    if not isinstance(formula, str | None):
        raise OptionError(
            "Give the formula first and the data second: fit('y ~ x + (1 | g)', data)."
        )
    source, asked = _split(ModelOptions, data, options | {"formula": formula})
    with connected(scheduler) as mapper:
        return Workspace(source, mapper, progress).study(asked).model()


def describe(data: Any, **options: Any) -> description.Description:
    """How the data were read, and the model they would get. Takes `fit`'s options; fits nothing."""
    source, asked = _split(ModelOptions, data, options)
    return description.describe(Workspace(source), asked)


@_with_table
def compare(*models: Model, data: Any = None, **options: Any) -> Comparison:
    """Compare fitted models by ML; or, given `data` and `fit`'s options, the paper's candidates."""
    if not all(isinstance(model, Model) for model in models):
        raise OptionError("Give the fitted models one by one: compare(model, other).")
    if data is None:
        return compare_models(*models)
    source, asked = _split(ModelOptions, data, options)
    return compare_models(*models, *Workspace(source).study(asked).candidates())


def confidence_intervals(
    model: Model,
    *,
    method: IntervalMethod = "all",
    level: float = 0.95,
    draws: int = 1000,
    seed: int = 0,
    resample: Resample = "parametric",
    interval: BootstrapInterval = "percentile",
    contrast: str | None = None,
    factor: str | None = None,
    plot: str | Path | None = None,
    table: str | Path | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """A row for each method and parameter: `estimate`, `lower`, `upper` and `boundary`.

    `contrast` ("a,b vs c,d") adds that difference between levels of `factor`. The table's `attrs`
    hold `notes` and the count of `failed_draws`.
    """
    asked = {name: value for name, value in locals().items() if name not in ("plot", "table")}
    files.check_target(table)
    pictures.check_format(plot)
    found = intervals(**asked)
    if plot is not None:
        pictures.save_intervals(found, model.rows.source, plot)
    _write_table((found, model), table)
    found.table.attrs = {"notes": found.notes, "failed_draws": found.failed_draws}
    return found.table


@_with_table
def means(
    model: Any,
    factor: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    *,
    adjust: Adjustment = "holm",
    contrast: str | Sequence[str] = (),
    level: float = 0.95,
    plot: str | Path | None = None,
    scheduler: Any = None,
    progress: Progress = silent,
    **options: Any,
) -> Means:
    """Marginal means of `factor` within each level of `by`, and their pairwise differences.

        means(model, "noise", by="task", adjust="tukey", contrast=["loud vs quiet", "1,-2,1"])

    `model` is a fit, a saved fit's path, or data with `fit`'s options.
    """
    asked = MeansOptions.typed(factor=factor, by=by, adjust=adjust, contrast=contrast, level=level)
    pictures.check_format(plot)
    if isinstance(model, Model):
        if options:
            raise OptionError(f"The model is already fitted, so leave out {listing(options)}.")
        found = means_of(model, asked)
    else:
        source, of_model = _split(ModelOptions, model, options)
        if saved := saved_fit(source, of_model):
            found = means_of(saved, asked)
        else:
            with connected(scheduler) as mapper:
                _, found = means_of_data(Workspace(source, mapper, progress), of_model, asked)
    if plot is not None:
        pictures.save_means(found, plot)
    return found


def radar(
    models: Model | Mapping[str, Model],
    path: str | Path,
    *,
    factor: str | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Draw one model's level means, or overlay several by name. Returns the numbers drawn."""
    pictures.check_format(path)
    if isinstance(models, Model):
        models = {models.origin.selection_label or "All ratings": models}
    found = radar_of(dict(models), factor, level)
    pictures.save_radar(found, next(iter(models.values())).origin, path)
    return found.means


@_with_table
def scan(
    data: Any,
    by: str = "genre",
    *,
    scheduler: Any = None,
    progress: Progress = silent,
    **options: Any,
) -> Scan:
    """Test the factor in every slice. Takes `min_ratings`, `contrast`, `alpha` and as `fit`."""
    source, asked = _split(ScanOptions, data, options | {"by": by})
    with connected(scheduler) as mapper:
        return scan_slices(Workspace(source, mapper, progress), asked)


@_with_table
def discover(data: Any, *, progress: Progress = silent, **options: Any) -> discovery.Discovery:
    """Search every attribute of the users: overall, by genre and by item. Takes `alpha`, and
    `fit`'s options for the data and the selection."""
    source, asked = _split(DiscoveryOptions, data, options)
    return discovery.discover(Workspace(source, progress=progress), asked, source)


def train(data: Any, *, seed: int = 0, progress: Progress = silent, **options: Any) -> Recommender:
    """Train a recommender. Takes `method`, `fit` and `like`, and `fit`'s options for the data."""
    source, asked = _split(TrainingOptions, data, options)
    return learning.train(Workspace(source, progress=progress), asked, seed)


@_with_table
def evaluate(
    data: Any, *, seed: int = 0, progress: Progress = silent, **options: Any
) -> Evaluation:
    """Score recommenders on held-out users. Takes `methods`, `held_out`, `revealed`, `warm`, `fit`
    and `like`, and `fit`'s options for the data."""
    source, asked = _split(EvaluationOptions, data, options)
    return learning.evaluate(Workspace(source, progress=progress), asked, seed)


def write_report(
    data: Any,
    output: str | Path = "report",
    *,
    table: str | Path | None = None,
    charts: PictureFormat | None = None,
    seed: int = 0,
    scheduler: Any = None,
    progress: Progress = silent,
    **options: Any,
) -> "Results":
    """The whole study of one selection, as a page. Takes a study's keys from the config."""
    source, study = _split(StudyOptions, data, options)
    asked = RunOptions(
        **source.as_keywords(), studies=(study,), output=str(output), seed=seed, scheduler=scheduler
    )
    asked = asked.overridden(table=table and str(table), charts=charts)
    tables = ("users", "items", "predict", "save")  # these may be frames, or paths on this machine
    given = "".join(f", {name}={value!r}" for name, value in options.items() if name not in tables)
    return publish(asked, f"lmmkd.write_report(data{given})", progress)


def run(
    config: str | Path,
    *,
    data: Any = None,
    output: str | Path | None = None,
    table: str | Path | None = None,
    charts: PictureFormat | None = None,
    scheduler: Any = None,
    progress: Progress = silent,
) -> "Results":
    """Run a YAML config and write its report. The keywords override the file."""
    from lmmkd.study.config import read_config

    options = read_config(config).overridden(data=data, output=output, scheduler=scheduler)
    options = options.overridden(table=table and str(table), charts=charts)
    return publish(options, f"lmmkd.run({Path(config).name!r})", progress)


def publish(options: RunOptions, command: str, progress: Progress) -> "Results":
    """Do a run and write all that it makes. Every interface that writes a report comes here."""
    from lmmkd.recommend.storage import check_target
    from lmmkd.report.page import check_folder, write_page
    from lmmkd.study.run import run as do_run

    folder, saved = options.output or "report", options.recommender and options.recommender.save
    check_folder(folder)
    if saved:
        check_target(saved)
    files.check_target(options.table)
    check_choice("charts", options.charts or "png", get_args(PictureFormat))
    for path in filter(None, (study.save for study in options.studies)):
        container.check_target(path, KIND)
    results = do_run(options, command, progress)
    page = write_page(results, folder, progress, options.charts)
    _write_table(results, options.table)
    for study in results.studies:
        if study.options.save and study.models:
            study.models[0].model.save(study.options.save)
    if saved and results.recommender:
        results.recommender.save(saved)
    return replace(results, page=page)


def _write_table(result: Any, path: str | Path | None) -> None:
    if path is not None:
        from lmmkd.report.publication.results import write_table

        write_table(result, path)


def _split[Asked: Options](
    kind: type[Asked], data: Any, options: dict[str, Any]
) -> tuple[DataOptions, Asked]:
    """Keywords to options, taking one string where a list is meant and a number for a movie."""
    if data is None:
        raise OptionError("Give the data: a frame, a path, or 'demo'.")
    of_data, of_kind = ({field.name for field in fields(each)} for each in (DataOptions, kind))
    if unknown := sorted(options.keys() - of_data - of_kind):
        hint = did_you_mean(unknown[0], sorted(of_data | of_kind), most=30)
        raise OptionError(f"There is no option '{unknown[0]}'. {hint}")
    given = {name: options[name] for name in options.keys() & of_kind if options[name] is not None}
    for name in given.keys() & {"weights", "spread", "factor", "by", "formula"}:
        if not isinstance(given[name], str):
            raise OptionError(f"{name} must be text, such as a column's name.")
    for name in ("where", "reference"):
        if isinstance(given.get(name), Mapping):
            given[name] = [f"{column}={value}" for column, value in given[name].items()]
    if isinstance(given.get("random"), str):
        given["random"] = [name.strip() for name in given["random"].split(",")]
    for_data = {name: options[name] for name in options.keys() & of_data}
    return DataOptions.typed(data=data, **for_data), kind.typed(**given)
