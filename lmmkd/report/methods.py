"""A study's methods paragraph, ready for a paper, from what was really done."""

from lmmkd import __version__
from lmmkd.study.analysis import Analysis, ModelAnalysis

_METHODS = {"REML": "restricted maximum likelihood (REML)", "ML": "maximum likelihood (ML)"}
_INTERVALS = {"profile": "profile likelihood (on the ML fit)", "wald": "Wald's method"}


def methods_paragraph(study: Analysis, part: ModelAnalysis, source: str, seed: int) -> str:
    model, options = part.model, study.options
    groups = model.random_effects.drop_duplicates("group")
    sizes = _and([f"{row.group} ({row.levels:,} levels)" for row in groups.itertuples()])
    method = _METHODS[model.method]
    weights = f", with precision weights from {options.weights}" if options.weights else ""
    sentences = [
        f"We analysed {model.n_obs:,} rows of {source} with the "
        f"linear mixed model {model.formula}, "
        f"fitted by {method} in lmmkd {__version__}{weights}, with random effects for {sizes}."
    ]
    if part.comparison:
        how = "chosen among" if options.random is None else "compared with its reductions,"
        sentences.append(
            f"It was {how} {len(part.comparison.fits)} candidates fitted by ML, using AIC, "
            "BIC and likelihood-ratio tests."
        )
    if part.merge:
        sentences.append(
            f"Each pair of levels of {part.merge.factor} was compared by a likelihood-ratio test "
            f"of equal marginal means, with Holm's adjustment at α = {part.merge.alpha:g}, and the "
            f"contrast {part.merge.contrast.label} by a t test."
        )
    sentences.append("F and t tests use Satterthwaite's degrees of freedom.")
    kind = "parametric" if options.resample == "parametric" else "case"
    bootstrap = (
        f"a {kind} bootstrap ({options.draws:,} draws, {options.interval} interval, seed {seed})"
    )
    used = [_INTERVALS.get(name, bootstrap) for name in part.intervals.table["method"].unique()]
    sentences.append(f"The {100 * options.level:g}% confidence intervals come from {_and(used)}.")
    return " ".join(sentences)


def _and(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
