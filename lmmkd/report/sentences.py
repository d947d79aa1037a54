"""Each result as a sentence to paste into a paper, in the APA's style."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lmmkd.inference.compare import Comparison
from lmmkd.inference.intervals import Intervals
from lmmkd.inference.means import Means
from lmmkd.inference.merge import MergeTests
from lmmkd.model.result import Model
from lmmkd.model.tails import t_quantile
from lmmkd.report.blocks import to_precision_of
from lmmkd.report.labels import grouping_label, parameter_names
from lmmkd.study.wording import capitalised, in_prose

ALPHA = 0.05  # where a result has no level of its own
_NORMAL_DF = 1e6  # from here on, t is z
_INTERVALS = {"profile": "profile", "wald": "Wald", "bootstrap": "bootstrap"}


def apa_p(value: float) -> str:
    """Three decimals and no leading zero. It never rounds up to .05 from below."""
    if not 0.001 <= value <= 0.999:
        return "< .001" if value < 0.001 else "> .999"
    return f"{min(value, 0.049) if value < 0.05 else value:.3f}".removeprefix("0")


def of_model(model: Model) -> list[str]:
    found, named = [], parameter_names(model)
    for test in model.f_tests.dropna(subset="p_value").itertuples():
        term = grouping_label(test.term).replace("`", "")
        subject = (
            f"The {term} interaction" if test.type == "interaction" else f"The effect of {term}"
        )
        verdict = "significant" if test.p_value < ALPHA else "not significant"
        found.append(f"{subject} was {verdict}, {_f(test)}, {_p(test.p_value)}.")
    for row in model.fixed_effects.itertuples():
        reach = float(t_quantile(1 - ALPHA, row.df)) * row.std_error
        stated = _estimate(
            row.estimate, row.std_error, (row.estimate - reach, row.estimate + reach)
        )
        test = f"{_t(row.t_value, row.df)}, {_p(row.p_value)}"
        found.append(f"For {named(row.term)}, b = {stated}, {test}.")
    return found


def of_means(means: Means) -> list[str]:
    return [
        *_compared(means, "pairs", means.adjust),
        *_compared(means, "contrasts", means.contrast_adjust),
    ]


def of_merge(merge: MergeTests) -> list[str]:
    found = []
    if merge.overall.num_df:
        verdict = "significant" if merge.overall.p_value < merge.alpha else "not significant"
        test = f"{_f(merge.overall)}, {_p(merge.overall.p_value)}"
        found.append(f"The effect of {merge.factor} was {verdict}, {test}.")
    if (contrast := merge.contrast) and not np.isnan(contrast.estimate):
        limits, level = (contrast.lower, contrast.upper), 1 - merge.alpha
        stated = _estimate(contrast.estimate, contrast.std_error, limits, level)
        test = f"{_t(contrast.estimate / contrast.std_error, contrast.df)}, {_p(contrast.p_value)}"
        found.append(f"The contrast {contrast.label} was {stated}, {test}.")
    for pair in merge.pairs.itertuples():
        test = f"χ²(1) = {pair.chi_square:.2f}"
        if merge.test == "t" or np.isnan(pair.chi_square):
            test = _t(pair.difference / pair.std_error, pair.df)
        stated = _difference(merge.factor, pair.a, pair.b, pair.difference, pair.differ)
        found.append(
            f"The mean {stated}, difference = {_estimate(pair.difference, pair.std_error)}, "
            f"{test}, Holm-adjusted {_p(pair.p_adjusted)}."
        )
    return found


def of_comparison(comparison: Comparison) -> list[str]:
    return [
        f"The model {test.full} {'fitted' if test.p_boundary < ALPHA else 'did not fit'} "
        f"significantly better than {test.reduced}, χ²({test.df}) = {test.chi_square:.2f}, "
        f"{'boundary-corrected ' * bool(test.p_boundary != test.p_value)}{_p(test.p_boundary)}."
        for test in comparison.tests.itertuples()
    ]


def of_intervals(found: Intervals, model: Model) -> list[str]:
    named, sentences = parameter_names(model), []
    for row in found.table.dropna(subset=["estimate", "lower", "upper"]).itertuples():
        number = to_precision_of([3 * (row.upper - row.lower)])
        estimate, lower, upper = (_minus(number(x)) for x in (row.estimate, row.lower, row.upper))
        sentences.append(
            f"{capitalised(named(row.parameter))} was estimated at {estimate}, "
            f"{100 * found.level:g}% {_INTERVALS[row.method]} CI [{lower}, {upper}]."
        )
    return sentences


def _compared(means: Means, table: str, adjust: str) -> Iterator[str]:
    factor, frame = ":".join(means.factor), getattr(means, table)
    keys = means.by_in_pairs if table == "pairs" else {}
    for row in frame.dropna(subset="p_value").to_dict("records") if len(frame) else ():
        where = (
            in_prose([f"{name} “{row[keys.get(name, name)]}”" for name in means.by])
            if means.by
            else ""
        )
        if table == "pairs":
            value, differ = row["difference"], row["p_adjusted"] < 1 - means.level
            stated = _difference(factor, row["a"], row["b"], value, differ)
            opening = f"mean {means.scale} {stated}, difference ="
        else:
            value, opening = row["estimate"], f"the contrast “{row['contrast']}” of {factor} was"
        limits = row["lower"], row["upper"]
        adjusted = f"{adjust.capitalize()}-adjusted " * (row["p_adjusted"] != row["p_value"])
        yield capitalised(
            f"{f'with {where}, ' * bool(where)}{opening} "
            f"{_estimate(value, row['std_error'], limits, means.level, bool(adjusted))}, "
            f"{_t(row['t_value'], row['df'])}, "
            f"{adjusted}{_p(row['p_adjusted'])}, d = {_minus(format(row['effect_size'], 'z.2f'))}."
        )


def _difference(factor: str, a: str, b: str, difference: float, is_clear: bool) -> str:
    if is_clear:
        return f"was {'higher' if difference > 0 else 'lower'} for {factor} “{a}” than for “{b}”"
    return f"did not differ significantly between {factor} “{a}” and “{b}”"


def _estimate(
    value: float,
    error: float,
    limits: tuple[float, float] | None = None,
    level: float = 0.95,
    is_p_adjusted: bool = False,
) -> str:
    """Beside an adjusted p the interval is marked, since it may exclude zero where p does not."""
    number = to_precision_of([3 * error])
    stated = f"{number(value)}, SE = {number(error)}"
    if limits:
        kind = "unadjusted " * is_p_adjusted
        stated += f", {kind}{100 * level:g}% CI [{number(limits[0])}, {number(limits[1])}]"
    return _minus(stated)


def _t(value: float, df: float) -> str:
    return _minus(f"{'z' if df > _NORMAL_DF else f't({_df(df)})'} = {value:z.2f}")


def _f(test: Any) -> str:
    if test.den_df > _NORMAL_DF:
        return f"χ²({test.num_df}) = {test.num_df * test.f_value:.2f}"
    return f"F({test.num_df}, {_df(test.den_df)}) = {test.f_value:.2f}"


def _df(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def _p(value: float) -> str:
    spelt = apa_p(value)
    return f"p = {spelt}" if spelt.startswith(".") else f"p {spelt}"


def _minus(numbers: str) -> str:
    return numbers.replace("-", "−")
