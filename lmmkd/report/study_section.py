"""One study on the page: its answer and one picture, with everything else folded.

To add a part, write a function that yields it and list it in `_OF_STUDY` or `_OF_MODEL`. With a
title there it gets a fold, and with none it is always in view.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from lmmkd.data import Source
from lmmkd.report import category_views, sentences
from lmmkd.report.blocks import (
    Columns,
    Paragraph,
    Table,
    count,
    notes,
    p_value,
    percent,
    significant,
    text,
    to_precision_of,
)
from lmmkd.report.charts.diagnostics import diagnostics_chart
from lmmkd.report.charts.forest import forest, in_words
from lmmkd.report.charts.interaction import can_draw, cells_in_words, interaction_chart
from lmmkd.report.charts.intervals import MOST_CURVES, intervals_chart, profile_chart
from lmmkd.report.charts.radar import means_in_words, radar_caption, radar_chart
from lmmkd.report.charts.shares import MOST_BARS, shares_chart, shares_in_words
from lmmkd.report.compare_view import compare_view
from lmmkd.report.decisions_view import decisions_table
from lmmkd.report.fit_view import check_view, fit_view
from lmmkd.report.intervals_view import intervals_view
from lmmkd.report.key import MEANINGS, simple_model_key
from lmmkd.report.labels import grouping_label, parameter_names, with_readable_names
from lmmkd.report.means_view import means_view
from lmmkd.report.merge_view import groups_view, pairs_table
from lmmkd.report.methods import methods_paragraph, refit_command
from lmmkd.report.parts import FULL_PALETTE, Answer, Chart, Fold, Heading, Part, Section
from lmmkd.report.predictions_view import predictions_table
from lmmkd.report.variation_view import variation_table
from lmmkd.study.analysis import Analysis, ModelAnalysis
from lmmkd.study.choosing import PAPERS
from lmmkd.study.run import Results
from lmmkd.study.wording import capitalised, in_prose, simple_model_name

MOST_EFFECTS = 60
BARS_IN_VIEW = 8
MOST_SENTENCES = 30


@dataclass(frozen=True)
class Subject:
    """What a part is about: a study of a run, and one of that study's models."""

    results: Results
    study: Analysis
    index: int = 0

    @property
    def part(self) -> ModelAnalysis:
        return self.study.models[self.index]

    @property
    def source(self) -> Source:
        return self.results.source

    @property
    def unit(self) -> str:
        """Of its model's estimates."""
        return self.part.model.terms.distribution.unit(self.results.unit)

    @property
    def gap_unit(self) -> str:
        """Of the study's gaps, which a second model may not share."""
        return self.study.distribution.unit(self.results.unit)

    @property
    def has_steps(self) -> bool:
        steps = self.study.steps
        return len(steps) > 1 and not np.isnan(steps[-1].contrast.estimate)


type Pieces = tuple[tuple[str | None, Callable[[Subject], Iterator[Part]]], ...]


def study_section(results: Results, study: Analysis) -> Section:
    finding = study.finding
    said = (*finding.sentences, *([study.ordinal.sentence] if study.ordinal else []))
    parts: list[Part] = [Answer(said, finding.outcome, MEANINGS[finding.outcome])]
    parts += _assembled(_OF_STUDY, Subject(results, study))
    for index, part in enumerate(study.models):
        own = _assembled(_OF_MODEL, Subject(results, study, index))
        if part.name == PAPERS:
            title = f"Under {simple_model_name(results.source)}"
            own = [Fold(title, own)] if index else [Heading(title), *own]
        parts += own
    return Section(study.name, study.options.name or study.question, parts)


def _assembled(pieces: Pieces, subject: Subject) -> list[Part]:
    parts: list[Part] = []
    for title, piece in pieces:
        own = list(piece(subject))
        parts += [Fold(title, own)] if title and own else own
    return parts


def _picture(subject: Subject) -> Iterator[Part]:
    if subject.has_steps:
        steps, level = _step_rows(subject), 100 * (1 - subject.study.options.significance)
        gap = f"The gap, {subject.study.steps[0].contrast.label}, in {subject.gap_unit}"
        caption = (
            f"Each dot is an estimate of the gap, and its line a {level:g}% interval. A line that "
            "crosses zero leaves room for no gap at all. The last row is the one to believe."
        )
        yield Chart("steps", partial(forest, steps, gap), caption, f"{gap}. {in_words(steps)}")
        yield simple_model_key(subject.source)
    elif subject.study.models:
        yield from _means(subject)


def _shares(subject: Subject) -> Iterator[Part]:
    shares = subject.study.shares
    if shares is not None and len(shares) <= MOST_BARS:
        caption = (
            "How each group's ratings fall among the categories, centred on the middle of the "
            "scale. These are the raw shares, with nothing allowed for."
        )
        drawing = partial(shares_chart, shares)
        chart = Chart("shares", drawing, caption, shares_in_words(shares), FULL_PALETTE)
        yield chart if len(shares) <= BARS_IN_VIEW else Fold("Each group's ratings", [chart])


def _ordinal_verdict(subject: Subject) -> Iterator[Part]:
    if subject.study.ordinal:
        yield from category_views.ordinal_verdict_view(subject.study.ordinal)


def _steps(subject: Subject) -> Iterator[Part]:
    if subject.has_steps:
        steps = _step_rows(subject)
        number = to_precision_of(steps["std_error"] * 10)
        columns: Columns = {
            "label": ("Model", text),
            "estimate": (f"Gap ({subject.gap_unit})", number),
            "std_error": ("Std. error", number),
            "p_value": ("p", p_value),
        }
        yield Table("", steps, columns)


def _step_rows(subject: Subject) -> pd.DataFrame:
    steps = subject.study.steps
    labels = [re.sub(r"^With the (.*) terms?$", r"Allowing for \1", step.name) for step in steps]
    labels[0] = labels[0].replace(PAPERS, capitalised(simple_model_name(subject.source)))
    labels[-1] = "The default model"
    return pd.DataFrame([step.contrast.as_dict() for step in steps]).assign(label=labels)


def _variations(subject: Subject) -> Iterator[Part]:
    level = 1 - subject.study.options.significance
    for variation in subject.study.variations:
        if len(variation.extremes) and not variation.is_negligible:
            yield variation_table(variation, level, subject.gap_unit)


def _data(subject: Subject) -> Iterator[Part]:
    study = subject.study
    if len(study.counts):
        columns: Columns = {
            name: (name.capitalize(), text if name == "level" else count) for name in study.counts
        }
        yield Table("", study.counts, columns)
    if study.decisions:
        yield decisions_table(study.decisions)


def _notes(subject: Subject) -> Iterator[Part]:
    yield from notes(subject.study.notes)


def _means(subject: Subject) -> Iterator[Part]:
    if radar := subject.part.radar:
        radar = replace(radar, name=subject.study.name)
        drawing = partial(radar_chart, radar, subject.source.name)
        yield Chart("radar", drawing, radar_caption(radar), means_in_words(radar))


def _interactions(subject: Subject) -> Iterator[Part]:
    """A main effect misleads where an interaction is clear, so each one's picture is in view."""
    for means in subject.part.cell_means:
        names = in_prose([*means.factor, *means.by])
        if can_draw(means):
            caption = f"Mean {means.scale} by {names}."
            caption += " Lines that are not parallel show the interaction." * (
                len(means.factor + means.by) > 1
            )
            yield Chart("means", partial(interaction_chart, means), caption, cells_in_words(means))
        told = sentences.of_means(means)
        yield Fold(
            f"Means by {names}",
            [*means_view(means), *map(Paragraph, told if len(told) <= MOST_SENTENCES else ())],
        )


def _groups(subject: Subject) -> Iterator[Part]:
    if merge := subject.part.merge:
        if subject.has_steps or subject.index:  # otherwise it leads the section
            yield from _means(subject)
        if (expected := subject.part.expected) is not None:
            level = subject.study.options.level
            yield category_views.expected_table(expected, subject.part.model, level)
        yield from groups_view(merge, subject.unit)
        pairs = pairs_table(merge, subject.unit)
        by_evidence = merge.pairs.sort_values("p_value", kind="stable")
        yield replace(pairs, frame=by_evidence)


def _comparison(subject: Subject) -> Iterator[Part]:
    if subject.part.comparison:
        yield from compare_view(subject.part.comparison)


def _estimates(subject: Subject) -> Iterator[Part]:
    part = subject.part
    yield from with_readable_names(fit_view(part.model), part.model)
    if part.check:
        yield from check_view(part.check)


def _intervals(subject: Subject) -> Iterator[Part]:
    found = subject.part.intervals
    table = found.table.assign(parameter=_readable(found.table["parameter"], subject))
    found, parameters = replace(found, table=table), table["parameter"].nunique()
    alt = f"The intervals of {parameters} parameters. The table below has the same numbers."
    caption = "The kinds of interval, side by side. A spread is a standard deviation."
    yield Chart("intervals", partial(intervals_chart, found), caption, alt)
    yield from intervals_view(found)
    if found.curves is not None:
        curves = found.curves.assign(parameter=_readable(found.curves["parameter"], subject))
        total = curves["parameter"].nunique()
        caption = (
            "Profile curves. An interval is where its curve lies in the band. Where a curve is "
            "straight, Wald's interval is as good."
        ) + f" Only the last {MOST_CURVES} of {total} are drawn." * (total > MOST_CURVES)
        alt = f"{total} profile curves. They cross the band at the table's profile intervals."
        yield Chart("profiles", partial(profile_chart, curves, found.level), caption, alt)


def _readable(names: pd.Series, subject: Subject) -> pd.Series:
    return names.map(parameter_names(subject.part.model))


def _variance(subject: Subject) -> Iterator[Part]:
    shares = subject.part.model.variance_shares
    columns: Columns = {
        "source": ("Source", text),
        "variance": ("Variance", significant(4)),
        "share": ("Share", percent),
    }
    yield Table("", shares.assign(source=shares["source"].map(grouping_label)), columns)
    effects = subject.part.effects[subject.part.effects["std_error"] > 0]
    if subject.index or not len(effects):  # a second model of the same rows would only repeat them
        return
    effects = effects.sort_values(["group", "term", "estimate"], ascending=[True, True, False])
    groups, terms = effects["group"].map(grouping_label), _readable(effects["term"], subject)
    labels = groups + ": " + effects["level"].map(str) + (", " + terms).replace(", Intercept", "")
    shown = effects.assign(label=labels).head(MOST_EFFECTS)
    caption = (
        f"Predicted effects of {' and '.join(groups.unique())}. They are shrunk toward zero, the "
        "more so the fewer the ratings."
    ) + f" Only the first {len(shown)} of {len(effects)} are drawn." * (len(shown) < len(effects))
    level = 100 * subject.study.options.level
    axis = f"Effect ({subject.unit}), with its {level:g}% interval"
    yield Chart("effects", partial(forest, shown, axis), caption, f"{axis}. {in_words(shown)}")


def _diagnostics(subject: Subject) -> Iterator[Part]:
    if subject.index:
        return
    found = subject.part.diagnostics
    shape = (
        f"The {found.residuals} have skewness {found.skewness:z.2f} and excess kurtosis "
        f"{found.excess_kurtosis:z.2f}; a normal distribution has 0 and 0."
    )
    caption = (
        f"{shape} A short rating scale is never quite normal, which matters little for means of "
        "many ratings."
    )
    if subject.part.model.family != "gaussian":
        caption = (
            f"{shape} They undo the steps of the scale, so they are normal if the model holds."
        )
    alt = f"Residuals against fitted values, and against a normal distribution. {shape}"
    yield Chart("diagnostics", partial(diagnostics_chart, found), caption, alt)
    yield from category_views.proportional_odds_view(subject.part.proportional_odds, subject.unit)


def _predictions(subject: Subject) -> Iterator[Part]:
    if subject.part.predictions is not None:
        yield predictions_table(subject.part.predictions, subject.study.options.level)


def _methods(subject: Subject) -> Iterator[Part]:
    study, part, results = subject.study, subject.part, subject.results
    yield Paragraph(methods_paragraph(study, part, subject.source.name, results.provenance["seed"]))
    yield Paragraph("This command fits it again:")
    yield Paragraph(refit_command(study, part, results.data), "formula")


_OF_STUDY: Pieces = (
    (None, _picture),
    (None, _shares),
    (None, _notes),
    ("Under an ordinal model", _ordinal_verdict),
    ("The gap under each model", _steps),
    ("Where the gap is largest", _variations),
    ("The data, and how they were used", _data),
)
_OF_MODEL: Pieces = (
    (None, _interactions),
    ("Which groups differ", _groups),
    ("Which model", _comparison),
    ("Estimates", _estimates),
    ("Intervals", _intervals),
    ("Where the variance lies", _variance),
    ("Diagnostics", _diagnostics),
    ("Predictions", _predictions),
    ("Methods", _methods),
)
