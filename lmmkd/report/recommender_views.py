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
    blocks: list[Block] = [
        Paragraph(
            f"Trained {recommender.method} on {summary['ratings']:,} "
            f"ratings of {summary['items']:,} items "
            f"by {summary['users']:,} users. Attributes: "
            f"{', '.join(summary['attributes']) or 'none'}."
        )
    ]
    if diagnostics := recommender.diagnostics:
        figures = (
            f"{name.replace('_', ' ')} {value:,.4g}"
            for name, value in diagnostics.items()
            if isinstance(value, int | float)
        )
        blocks.append(Paragraph(f"MCMC: {', '.join(figures)}."))
    return blocks + notes(recommender.notes)


def recommendations_table(items: pd.DataFrame, title: str, level: float = 0.9) -> Table:
    columns: Columns = {"user": ("User", text)} if "user" in items else {}
    columns |= {
        "rank": ("#", count),
        "title": ("Title", text),
        "predicted_rating": ("Rating", decimals(2)),
        "lower": (f"{100 * level:g}% from", decimals(1)),
        "upper": ("to", decimals(1)),
        "like_probability": ("Like", "{:.0%}".format),
    }
    return Table(title, items, columns)


def evaluation_view(evaluation: Evaluation) -> list[Block]:
    scores = evaluation.scores
    held_out = "a tenth of all ratings" if evaluation.warm else f"{evaluation.n_users:,} users"
    blocks: list[Block] = [
        Paragraph(f"Held out {held_out}, and scored {evaluation.n_ratings:,} ratings.")
    ]
    spelt = {
        name: [
            None if pd.isna(v) else f"{v:.4f} ± {e:.4f}".replace("± 0", "±")
            for v, e in zip(scores[name], scores[f"{name}_se"], strict=True)
        ]
        for name in SCORES
    }
    shown = scores.assign(**spelt)
    columns: Columns = {"method": ("Method", text)} | {
        name: (heading, str) for name, heading in SCORES.items()
    }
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
