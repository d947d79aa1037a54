"""A run in brief: the table that opens its page, and what the terminal says when it is done."""

import pandas as pd

from lmmkd.inference.contrasts import ContrastTest
from lmmkd.report.blocks import (
    Block,
    Columns,
    Paragraph,
    Table,
    count,
    notes,
    text,
    to_precision_of,
)
from lmmkd.report.decisions_view import decision_notes
from lmmkd.report.discovery_view import discovery_view
from lmmkd.study.analysis import Analysis
from lmmkd.study.choosing import PAPERS
from lmmkd.study.run import Results
from lmmkd.study.wording import capitalised, in_prose, simple_model_name


def summary_table(results: Results) -> Table:
    studies = results.studies
    simple = capitalised(simple_model_name(results.source).removeprefix("the "))
    columns: Columns = {
        "section": ("Study", text),
        "outcome": ("Verdict", text),
        "contrast": ("Gap", text),
        "default": (
            "Fitted model" if any(map(_has_own_formula, studies)) else "Default model",
            str,
        ),
        "paper": (simple, str),
        "level": ("Confidence", "{:g}%".format),
        "ratings": ("Ratings", count),
    }
    frame = pd.DataFrame(map(_summary_row, studies), columns=list(columns))
    contrasts, levels = frame["contrast"].dropna().unique(), frame["level"].unique()
    units = [study.distribution.unit(results.unit) for study in studies]
    if len(set(units)) > 1:
        frame, columns["unit"] = frame.assign(unit=units), ("Unit", text)
    caption = [
        f"Gaps are in {' or '.join(dict.fromkeys(units))}, with standard errors in brackets."
    ]
    if len(contrasts) <= 1:
        del columns["contrast"]
        caption = [f"The gap is {each}." for each in contrasts] + caption * len(contrasts)
    if len(levels) == 1:
        del columns["level"]
        caption.append(f"Verdicts are at {levels[0]:g}% confidence.")
    if doubted := [s.name for s in studies if s.ordinal and s.ordinal.survives is False]:
        caption.append(f"An ordinal model gives another verdict for {in_prose(doubted)}.")
    return Table("", frame, columns, " ".join(caption))


def summary_view(results: Results) -> list[Block]:
    blocks: list[Block] = discovery_view(results.discovery) if results.discovery else []
    if len(results.studies) == 1:
        (study,) = results.studies
        blocks += [Paragraph(part.model.label, "formula") for part in study.models]
        blocks.append(Paragraph(f"Verdict: {study.finding.outcome}", "strong"))
        blocks.append(Paragraph(" ".join(study.finding.sentences)))
        blocks += [Paragraph(study.ordinal.sentence)] if study.ordinal else []
        blocks += notes(
            [
                *study.notes,
                *decision_notes(study.decisions),
                *(note for p in study.models for note in p.model.notes),
            ]
        )
    elif results.studies:
        blocks.append(summary_table(results))
    for name, scan in results.scans:
        blocks.append(Paragraph(" ".join([f"{name}:", *scan.sentences, scan.headline])))
    return blocks


def _summary_row(study: Analysis) -> dict[str, object]:
    row: dict[str, object] = {"section": study.name, "outcome": study.finding.outcome}
    row["level"] = round(100 * (1 - study.options.significance), 10)
    if study.models:
        row["ratings"] = study.models[0].model.n_obs
    if study.steps:
        paper, default = study.steps[0].contrast, study.steps[-1].contrast
        row |= {"contrast": default.label, "default": _estimate(default)}
        is_papers = not (study.models[0].model.cautious or _has_own_formula(study))
        if study.steps[0].name == PAPERS or is_papers:
            row["paper"] = _estimate(paper)
    return row


def _has_own_formula(study: Analysis) -> bool:
    return bool(study.options.formula or study.options.compare)


def _estimate(test: ContrastTest) -> str | None:
    number = to_precision_of([10 * test.std_error])
    return None if pd.isna(test.estimate) else f"{number(test.estimate)} ({number(test.std_error)})"
