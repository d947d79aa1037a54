"""How a gap varies from one item, or one user, to the next, as blocks."""

from lmmkd.inference.variation import Variation
from lmmkd.report.blocks import (
    Columns,
    Table,
    text,
    to_precision_of,
)


def variation_table(variation: Variation, level: float, unit: str) -> Table:
    number = to_precision_of(variation.extremes["std_error"] * 10)
    columns: Columns = {
        "level": (variation.group.capitalize(), text),
        "gap": (f"Gap ({unit})", number),
        "lower": ("Lower", number),
        "upper": ("Upper", number),
    }
    caption = (
        f"The gap {variation.contrast} averages {number(variation.average)} over all "
        f"{variation.levels:,}, with a standard deviation of {number(variation.std_dev)}. Each "
        "one's own is shrunk toward the average, the more so the fewer its ratings, and has a "
        f"{100 * level:g}% interval."
    )
    return Table("The largest gaps each way", variation.extremes, columns, caption)
