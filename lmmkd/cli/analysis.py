"""Commands on one selection: fit, compare, merge, ci, radar and predict."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lmmkd.cli import groups
from lmmkd.cli.session import about, emit, emit_for, workspace_for
from lmmkd.options import RadarOptions

if TYPE_CHECKING:
    from lmmkd.report.blocks import Block


def fit(
    data: groups.Data,
    options: groups.ModelChoice,
    output: groups.Output,
    check: Annotated[
        bool, Option("--check", help="Also refit with statsmodels, and show the differences.")
    ] = False,
    path: Annotated[
        str | None,
        Option("-o", "--output", metavar="FILE", help="Save the fit, for predict and means."),
    ] = None,
    scheduler: groups.Scheduler = None,
) -> None:
    """Fit one model: effects, variances, criteria and F tests.

    \b
    Examples:
      lmmkd fit ml-1m --movie "Life Is Beautiful" --paper --random gender
      lmmkd fit sleep.csv --formula "Reaction ~ Days + (Days | Subject)" --json
    """
    from lmmkd import container
    from lmmkd.inference.check import check_with_statsmodels
    from lmmkd.model.saved import KIND
    from lmmkd.report import sentences
    from lmmkd.report.blocks import Paragraph
    from lmmkd.report.category_views import in_ratings
    from lmmkd.report.decisions_view import decision_notes, decisions_table
    from lmmkd.report.fit_view import check_view, fit_view

    if path is not None:
        container.check_target(path, KIND)
    with workspace_for(data, scheduler) as workspace:
        study = workspace.study(options)
        model = study.model()
        checked = check_with_statsmodels(model) if check else None
        more, shown = in_ratings(model, options.factor)
    result = model.as_dict() | more | {"label": model.label, "sentences": sentences.of_model(model)}
    blocks = [*fit_view(model), *shown]
    blocks.append(decisions_table(study.decisions))
    if checked:
        result["check"] = checked.as_dict()
        blocks += check_view(checked)
    notes = study.notes + (decision_notes(study.decisions) if output.format == "csv" else [])
    if path is not None:
        model.save(path)
        result["file"] = path
        blocks.append(Paragraph(f"Wrote {path}"))
    emit(output, about(study.source), result, blocks, model.fixed_effects, notes, published=model)


def compare(
    data: groups.Data,
    options: groups.ModelsToCompare,
    output: groups.Output,
    formula: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="A model to compare, in place of the candidates. Repeat it."),
    ] = None,
    scheduler: groups.Scheduler = None,
) -> None:
    """Choose among models by AIC, BIC and likelihood-ratio tests.

    With no formula, the candidates are each random attribute alone, and all together.

    \b
    Examples:
      lmmkd compare ml-1m --genre Comedy
      lmmkd compare t.csv --formula "y ~ x + (1 | g)" --formula "y ~ x + (x | g)"
    """
    from lmmkd.inference.compare import compare as compare_models
    from lmmkd.report import sentences
    from lmmkd.report.compare_view import compare_view

    each = [replace(options, formula=text) for text in formula] if formula else [options]
    with workspace_for(data, scheduler) as workspace:
        studies = list(map(workspace.study, each))
        found = compare_models(*(fit for study in studies for fit in study.candidates()))
    result = found.as_dict() | {"sentences": sentences.of_comparison(found)}
    emit_for(found.best_model, output, result, compare_view(found), found.models)


def merge(
    data: groups.Data,
    options: groups.ModelChoice,
    output: groups.Output,
    alpha: Annotated[float, Option(help="The significance level, over all pairs.")] = 0.05,
    contrast: groups.ContrastText = None,
    scheduler: groups.Scheduler = None,
) -> None:
    """Test which levels of a factor rate differently.

    \b
    Examples:
      lmmkd merge ml-1m --genre Horror --factor gender
      lmmkd merge ml-1m --movie 2324 --contrast "18-24 vs 45-49,50-55"
    """
    from lmmkd.inference.merge import merge_tests
    from lmmkd.report import sentences
    from lmmkd.report.category_views import in_ratings
    from lmmkd.report.merge_view import merge_view

    with workspace_for(data, scheduler) as workspace:
        study = workspace.study(options)
        study.check_contrast(contrast)
        tests = merge_tests(study.model(), study.factor, alpha=alpha, contrast=contrast)
        more, shown = in_ratings(study.model(), study.factor)
    result = tests.as_dict() | more | {"sentences": sentences.of_merge(tests)}
    blocks = [*merge_view(tests, study.formula.distribution.unit()), *shown]
    emit_for(study.model(), output, result, blocks, tests.pairs)


def ci(
    data: groups.Data,
    options: groups.ModelChoice,
    asked: groups.IntervalChoice,
    output: groups.Output,
    seed: groups.Seed = 0,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw the intervals: .png, .svg or .pdf.")
    ] = None,
    scheduler: groups.Scheduler = None,
) -> None:
    """Profile, Wald and bootstrap confidence intervals.

    \b
    Examples:
      lmmkd ci ml-1m --genre Comedy --level 0.99 --plot intervals.png
      lmmkd ci ml-1m --paper --method bootstrap --resample users --interval basic
    """
    from lmmkd.inference.intervals import intervals
    from lmmkd.report import pictures, sentences
    from lmmkd.report.blocks import Paragraph
    from lmmkd.report.intervals_view import intervals_view

    pictures.check_format(plot)
    with workspace_for(data, scheduler) as workspace:
        study = workspace.study(options)
        factor = study.factor if asked.contrast else None
        found = intervals(
            study.model(),
            **asked.as_keywords(),
            seed=seed,
            factor=factor,
            progress=workspace.progress,
        )
    if plot:
        pictures.save_intervals(found, study.source, plot)
    blocks = [Paragraph(found.label, "formula"), *intervals_view(found)]
    model = study.model()
    result = found.as_dict() | {"sentences": sentences.of_intervals(found, model)}
    emit_for(model, output, result, blocks, found.table, published=(found, model))


def radar(
    data: groups.Data,
    options: groups.ModelsToOverlay,
    output: groups.Output,
    path: Annotated[
        str, Option("-o", "--output", metavar="FILE", help="Where to draw it: .png, .svg or .pdf.")
    ] = "radar.png",
    genre: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this genre. Repeat it to overlay several."),
    ] = None,
    level: groups.Level = 0.95,
    scheduler: groups.Scheduler = None,
) -> None:
    """Draw the level means, with a band for comparing them.

    \b
    Examples:
      lmmkd radar ml-1m --movie 2324 -o life.png
      lmmkd radar ml-1m --genre Horror --genre Musical -o genres.pdf
    """
    from lmmkd.report import pictures
    from lmmkd.report.blocks import Paragraph
    from lmmkd.report.radar_view import means_table
    from lmmkd.study.radar import radar as level_means

    pictures.check_format(path)
    asked = replace(RadarOptions.out_of(options), genres=tuple(genre or ()), level=level)
    with workspace_for(data, scheduler) as workspace:
        found = level_means(workspace, asked)
    pictures.save_radar(found, workspace.source, path)
    formulas = [Paragraph(formula, "formula") for formula in dict.fromkeys(found.formulas.values())]
    blocks: list[Block] = [*formulas, means_table(found.means, level)]
    result, wrote = found.as_dict() | {"file": path}, Paragraph(f"Wrote {path}")
    emit(output, about(workspace.source), result, [*blocks, wrote], found.means, published=blocks)


def predict(
    data: groups.Data,
    options: groups.ModelChoice,
    output: groups.Output,
    new: Annotated[str, Option(metavar="TABLE", help="The rows to predict.", show_default=False)],
    level: groups.Level = 0.95,
    scheduler: groups.Scheduler = None,
) -> None:
    """Predict new rows, for seen and unseen groups, with intervals. DATA may be a saved fit.

    \b
    Examples:
      lmmkd predict model.lmmkd --new next.csv
      lmmkd predict sleep.csv --formula "Reaction ~ Days + (Days | Subject)" --new next.csv
    """
    from lmmkd.data import open_source
    from lmmkd.report.blocks import MOST_SHOWN, Paragraph
    from lmmkd.report.predictions_view import predictions_table
    from lmmkd.study.loading import saved_fit

    rows = open_source(new)
    if not (model := saved_fit(data, options)):
        with workspace_for(data, scheduler) as workspace:
            model = workspace.study(options).model()
    predictions = model.predict(rows, level=level)
    used = {name.name.casefold() for name in model.terms.predictor_names} - set(predictions.columns)
    given = [name for name in rows.columns if name.casefold() in used]
    predictions = rows.with_labels(given).frame(given).join(predictions)
    notes = []
    if output.format == "table" and len(predictions) > MOST_SHOWN:
        notes.append(
            f"Only the first {MOST_SHOWN} of {len(predictions):,} rows are shown. --csv prints all."
        )
    blocks: list[Block] = [
        Paragraph(model.label, "formula"),
        predictions_table(predictions.head(MOST_SHOWN), level),
    ]
    result = {
        "formula": model.formula,
        "spread": model.spread,
        "level": level,
        "predictions": predictions,
    }
    whole = [blocks[0], predictions_table(predictions, level)]
    emit_for(model, output, result, blocks, predictions, *notes, published=whole)
