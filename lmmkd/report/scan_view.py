"""A scan's slices as blocks."""

from lmmkd.formula import spread_option
from lmmkd.report.blocks import (
    MOST_SHOWN,
    Block,
    Columns,
    Paragraph,
    Table,
    count,
    notes,
    p_value,
    text,
    to_precision_of,
)
from lmmkd.report.decisions_view import decision_notes
from lmmkd.study.scan import Scan


def scan_view(scan: Scan) -> list[Block]:
    first, *others = *scan.sentences, scan.headline
    return [*slices_view(scan, MOST_SHOWN), Paragraph(first, "strong"), *map(Paragraph, others)]


def slices_view(scan: Scan, most: int | None) -> list[Block]:
    shown = scan.slices[:most]
    number = to_precision_of(shown["std_error"] * 3)
    which: Columns = {"name": (scan.by.capitalize(), text), "n_obs": ("Ratings", count)}
    columns = which | {"p_value": ("p", p_value), "q_value": ("q", p_value)}
    caption = (
        f"p is the F test that all levels of {scan.factor} have one mean ({scan.method}); "
        "q is Benjamini and Hochberg's."
    )
    if scan.contrast:
        columns |= {name: (name.capitalize(), number) for name in ("contrast", "lower", "upper")}
        caption += (
            f" The contrast is {scan.contrast}, with its {100 * (1 - scan.alpha):g}% interval."
        )
        columns["relative"] = ("Less overall", number)
    models = (
        scan.slices[["formula", "spread"]].replace({"spread": {"none": ""}}).value_counts().index
    )
    title = "Slices, strongest evidence first"
    if len(shown) < len(scan.slices):
        title += f" (the first {len(shown)})"
    return [
        *(typed(formula + scan.distribution.options, spread) for formula, spread in models),
        Table(title, shown, columns, caption),
        Table("Not fitted", scan.skipped[:most], which | {"reason": ("Reason", text)}),
        *notes([*scan.notes, *decision_notes(scan.decisions)]),
    ]


def typed(formula: str, spread: str | None) -> Paragraph:
    """A model as it can be typed back."""
    return Paragraph(formula + spread_option(spread), "formula")
