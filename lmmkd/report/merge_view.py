"""The tests of a factor's pairs of levels, and its groups, as blocks."""

import pandas as pd

from lmmkd.inference.contrasts import ContrastTest
from lmmkd.inference.merge import MergeTests
from lmmkd.report.blocks import (
    DF,
    Block,
    Columns,
    Paragraph,
    Table,
    decimals,
    notes,
    p_value,
    text,
    to_precision_of,
)
from lmmkd.report.labels import FIRST_LESS_SECOND

_PAIR_TESTS = {"likelihood ratio": "likelihood ratio, ML", "t": "t"}


def merge_view(merge: MergeTests, unit: str = "") -> list[Block]:
    return [Paragraph(merge.label, "formula"), pairs_table(merge, unit), *groups_view(merge, unit)]


def pairs_table(merge: MergeTests, unit: str = "") -> Table:
    number = to_precision_of(merge.groups["std_error"])
    evidence: Columns = {"chi_square": ("χ²", decimals(4))}
    if merge.test == "t":
        evidence = {"std_error": ("Std. error", number), "df": ("df", DF)}
    return Table(
        f"Tests of pooling two levels of {merge.factor} ({_PAIR_TESTS[merge.test]})",
        merge.pairs,
        {
            "a": ("First", text),
            "b": ("Second", text),
            "difference": (_in("Difference", unit), number),
            **evidence,
            "p_value": ("p", p_value),
            "p_adjusted": ("Holm p", p_value),
            "differ": ("Differ", lambda differ: "yes" if differ else ""),
        },
        FIRST_LESS_SECOND,
    )


def groups_view(merge: MergeTests, unit: str = "") -> list[Block]:
    number = to_precision_of(merge.groups["std_error"])
    return [
        Table(
            "Level means",
            merge.groups,
            {
                "level": ("Level", text),
                "mean": (_in("Mean", unit), number),
                "std_error": ("Std. error", number),
                "letters": ("Letters", text),
            },
            f"Levels that share a letter cannot be told apart at {merge.alpha:g} (Holm).",
        ),
        Paragraph(
            _contrast_line(merge.contrast, 1 - merge.alpha)
            if merge.contrast
            else _overall_line(merge),
            "strong",
        ),
        *_stepwise(merge),
        *notes(merge.notes),
    ]


def _stepwise(merge: MergeTests) -> list[Block]:
    if len(merge.pairs) == 1:  # Its one step is the test above.
        return []
    outcome = "finds that every pair differs"
    if merge.stepwise_stop:
        a, b = merge.stepwise_stop
        outcome = f"stops at {a} and {b}, after {merge.stepwise_passed} of {len(merge.pairs)} pairs"
    return [Paragraph(f"A stepwise rule, which tests the largest difference first, {outcome}.")]


def _in(heading: str, unit: str) -> str:
    return f"{heading} ({unit})" if unit else heading


def _overall_line(merge: MergeTests) -> str:
    test = merge.overall
    return (
        f"All levels of {merge.factor}: F {test.f_value:.3f} on {test.num_df} and "
        f"{test.den_df:.1f} "
        f"df, p {p_value(test.p_value)}. They have no order, so name a --contrast if you want one."
    )


def _contrast_line(test: ContrastTest, level: float) -> str:
    if pd.isna(test.estimate):
        return f"{test.label}: not estimable, since one side has no rows."
    number = to_precision_of([test.std_error])
    return (
        f"{test.label}: {number(test.estimate)} (SE {number(test.std_error)}, {100 * level:g}% "
        f"interval {number(test.lower)} to {number(test.upper)}, p {p_value(test.p_value)})"
    )
