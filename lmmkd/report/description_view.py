"""A description of the data as blocks."""

from lmmkd.data import OTHER_BATTERY
from lmmkd.report.blocks import Block, Columns, Paragraph, Table, count, percent, text
from lmmkd.report.decisions_view import decisions_table
from lmmkd.study.description import Description


def description_view(found: Description) -> list[Block]:
    is_shown = found.columns["role"] != OTHER_BATTERY
    hidden = f"{(~is_shown).sum():,} more columns belong to other batteries."
    columns: Columns = {
        "column": ("Column", text),
        "type": ("Read as", text),
        "role": ("Role", text),
        "distinct": ("Values", count),
        "missing": ("Missing", count),
        "examples": ("Such as", text),
    }
    scale: Columns = {"value": ("Score", "{:g}".format), "word": ("Word", text)}
    if found.scale["word"].isna().all():
        del scale["word"]
    groups: Columns = {
        "role": ("Role", text),
        "column": ("Column", text),
        "levels": ("Levels", count),
        "fewest": ("Fewest ratings", count),
        "median": ("Median", count),
        "most": ("Most", count),
    }
    blocks: list[Block] = [
        Paragraph(f"{found.n_rows:,} rows"),
        Table("Columns", found.columns[is_shown], columns, "" if is_shown.all() else hidden),
        Table("Scale", found.scale, scale | {"count": ("Ratings", count)}),
        Table("Who rated what", found.groups, groups, _coverage(found)),
    ]
    if found.formula:
        blocks += [Paragraph("Model", "heading"), Paragraph(str(found.formula), "formula")]
    decisions = [each for each in found.decisions if each.decision != OTHER_BATTERY]
    return [*blocks, decisions_table(decisions)]


def _coverage(found: Description) -> str:
    if found.share_rated is None:
        return ""
    again = f" {found.repeated:,} ratings repeat a pair." if found.repeated else ""
    return f"{percent(found.share_rated)} of the pairs of a user and an item have a rating.{again}"
