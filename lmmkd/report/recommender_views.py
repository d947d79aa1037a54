"""The recommenders' results as blocks. Kept apart, so that `recommend` starts quickly."""

import pandas as pd

from lmmkd.recommend import Evaluation, Recommender
from lmmkd.report.blocks import (
    Block,
    Columns,
    Paragraph,
    Table,
    count,
    decimals,
    notes,
    percent,
    text,
)

SCORES = {"rmse": "RMSE", "brier": "Brier score", "accuracy": "Accuracy", "ndcg": "NDCG@10"}


def training_view(recommender: Recommender) -> list[Block]:
    summary = recommender.summary
    size = "{ratings:,} ratings of {items:,} items by {users:,} users".format_map(summary)
    attributes = ", ".join(summary["attributes"]) or "none"
    trained = f"Trained {recommender.method} on {size}. Attributes: {attributes}."
    blocks: list[Block] = [Paragraph(trained)]
    if diagnostics := recommender.diagnostics:
        figures = (
            f"{name.replace('_', ' ')} {value:,.4g}"
            for name, value in diagnostics.items()
            if isinstance(value, int | float)
        )
        blocks.append(Paragraph(f"MCMC: {', '.join(figures)}."))
    return blocks + notes(recommender.notes)


def recommendations_table(
    recommender: Recommender, items: pd.DataFrame, title: str, level: float = 0.9
) -> Table:
    columns: Columns = {"user": ("User", text)} if "user" in items else {}
    columns |= {
        "rank": ("#", count),
        "title": ("Title", text),
        "predicted_rating": ("Rating", decimals(2)),
        "lower": (f"{100 * level:g}% from", decimals(1)),
        "upper": ("to", decimals(1)),
        "like_probability": ("Like", "{:.0%}".format),
    }
    caption = f"Like is the chance of a rating of {recommender.summary['like']:g} or more."
    return Table(title, items, columns, caption)


def evaluation_view(evaluation: Evaluation) -> list[Block]:
    scores = evaluation.scores
    held_out = "a tenth of all ratings" if evaluation.warm else f"{evaluation.n_users:,} users"
    blocks: list[Block] = [
        Paragraph(f"Held out {held_out}, and scored {evaluation.n_ratings:,} ratings.")
    ]
    shown = scores.copy()
    columns: Columns = {"method": ("Method", text)}
    for name, heading in SCORES.items():
        shown[name] = list(map(_with_error, scores[name], scores[f"{name}_se"]))
        columns[name] = heading, str
    for revealed, rows in shown.groupby("revealed", dropna=False):
        title = "Known users" if pd.isna(revealed) else f"With {revealed:.0f} ratings revealed"
        blocks.append(Table(title, rows, columns))
    blocks.append(
        Paragraph("± is a standard error over users. Lower RMSE and Brier score are better.")
    )
    covered = scores.loc[scores["method"] == "mixed", "coverage"].dropna()
    if len(covered):
        shares = " to ".join(dict.fromkeys(map(percent, (covered.min(), covered.max()))))
        blocks.append(Paragraph(f"The 90% intervals of mixed cover {shares} of the ratings."))
    skipped = [f"Skipped {method}: it {reason}." for method, reason in evaluation.skipped.items()]
    return [
        *blocks,
        Paragraph(evaluation.attribute_gain.sentence, "strong"),
        *notes([*skipped, *evaluation.notes]),
    ]


def _with_error(value: float, error: float) -> str | None:
    """Short enough for four of them to fit in 80 columns."""
    return None if pd.isna(value) else f"{value:.4f} ± {error:.4f}".replace("± 0", "±")
