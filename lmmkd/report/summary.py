"""A run in brief: the table that opens its page, and what the terminal says when it is done."""

import pandas as pd

from lmmkd.report.blocks import Block, Columns, Paragraph, Table, count, text, to_precision_of
from lmmkd.study.analysis import Analysis
from lmmkd.study.run import Results


def summary_table(studies: tuple[Analysis, ...]) -> Table:
    rows = []
    for study in studies:
        ends = (study.steps[0], study.steps[-1]) if study.steps else (None, None)
        paper, default = (
            None if step is None else _estimate(step.contrast.estimate, step.contrast.std_error)
            for step in ends
        )
        label = study.steps[0].contrast.label if study.steps else None
        size = study.models[0].model.n_obs if study.models else None
        rows.append(
            (
                study.name,
                size,
                label,
                None if study.options.formula else paper,
                default,
                study.finding.outcome,
            )
        )
    frame = pd.DataFrame(
        rows, columns=["name", "ratings", "contrast", "paper", "default", "outcome"]
    )
    contrasts = frame["contrast"].dropna().unique()
    columns: Columns = {
        "name": ("Study", text),
        "outcome": ("Verdict", text),
        "contrast": ("Contrast", text),
    }
    columns |= {
        "default": ("Default model", str),
        "paper": ("Paper's model", str),
        "ratings": ("Ratings", count),
    }
    if len(contrasts) > 1:
        return Table("", frame, columns, "Each contrast is given with its standard error.")
    del columns["contrast"]
    return Table(
        "",
        frame,
        columns,
        "".join(f"The contrast is {label}, with its standard error." for label in contrasts),
    )


def summary_view(results: Results) -> list[Block]:
    blocks: list[Block] = []
    if len(results.studies) == 1:
        finding = results.studies[0].finding
        blocks += [Paragraph(part.model.formula, "formula") for part in results.studies[0].models]
        blocks += [
            Paragraph(f"Verdict: {finding.outcome}", "strong"),
            Paragraph(" ".join(finding.sentences)),
        ]
    elif results.studies:
        blocks.append(summary_table(results.studies))
    return blocks + [Paragraph(f"{name}: {scan.headline}") for name, scan in results.scans]


def _estimate(value: float, error: float) -> str | None:
    number = to_precision_of([10 * error])
    return None if pd.isna(value) else f"{number(value)} ({number(error)})"
