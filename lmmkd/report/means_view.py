"""Marginal means and their comparisons, as blocks."""

from lmmkd.inference.means import Means
from lmmkd.report.blocks import (
    Block,
    Columns,
    Table,
    count,
    decimals,
    notes,
    p_value,
    significant,
    text,
    to_precision_of,
)
from lmmkd.report.labels import DF_METHODS, FIRST_LESS_SECOND
from lmmkd.study.wording import in_prose

_ADJUSTED = {"holm": "Holm p", "tukey": "Tukey p"}


def means_view(means: Means) -> list[Block]:
    errors = [*means.means["std_error"], *means.pairs["std_error"]]
    number, df = to_precision_of([3 * error for error in errors]), decimals(1)
    factor, level = in_prose(means.factor), f"{100 * means.level:g}%"
    within = f", within each {in_prose(means.by)}" if means.by else ""
    by: Columns = {name: (name, text) for name in means.by}
    by_in_pairs: Columns = {key: (name, text) for name, key in means.by_in_pairs.items()}
    interval: Columns = {
        "std_error": ("Std. error", number),
        "df": ("df", df),
        "lower": ("Lower", number),
        "upper": ("Upper", number),
    }
    of_cells = by | {name: (name, text) for name in means.factor} | {"mean": ("Mean", number)}
    of_means = of_cells | interval
    about = f"Lower and Upper are {level} limits, with {DF_METHODS[means.df_method]}'s df."
    if means.link != "identity":
        about = (
            f"Lower and Upper are {level} limits. Expected is the mean {means.response} of a "
            "typical user and item, or for two outcomes the chance of the higher one."
        )
        of_means |= {
            "expected": ("Expected", decimals(3)),
            "expected_lower": ("from", decimals(3)),
            "expected_upper": ("to", decimals(3)),
        }

    def compared(adjust: str) -> Columns:
        adjusted: Columns = (
            {"p_adjusted": (_ADJUSTED[adjust], p_value)} if adjust in _ADJUSTED else {}
        )
        test: Columns = {"t_value": ("t", decimals(2)), "p_value": ("p", p_value)}
        return interval | test | adjusted | {"effect_size": ("d", decimals(2))}

    comparisons = (
        f"The {level} limits are not adjusted. d is the difference over "
        f"{significant(3)(means.standardizer)}, the standard deviation of all groups and the "
        "residual together."
    )
    if means.by and means.adjust != "none":
        comparisons = f"p is adjusted within each {in_prose(means.by)}. {comparisons}"
    pair: Columns = {
        "a": ("First", text),
        "b": ("Second", text),
        "difference": ("Difference", number),
    }
    contrast: Columns = {"contrast": ("Contrast", text), "estimate": ("Estimate", number)}
    overall: Columns = {
        "f_value": ("F", decimals(2)),
        "num_df": ("df", count),
        "den_df": ("Denom. df", df),
        "p_value": ("p", p_value),
    }
    return [
        Table(f"Marginal means of {means.scale}", means.means, of_means, about),
        # With two levels, it would repeat the pair's test.
        Table(f"F tests of {factor}{within}", means.tests[means.tests["num_df"] > 1], by | overall),
        Table(
            f"Differences in {factor}{within}",
            means.pairs,
            by_in_pairs | pair | compared(means.adjust),
            f"{FIRST_LESS_SECOND} {comparisons}",
        ),
        Table(
            f"Contrasts of {factor}{within}",
            means.contrasts,
            by | contrast | compared(means.contrast_adjust),
            comparisons,
        ),
        *notes(means.notes),
    ]
