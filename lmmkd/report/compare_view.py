"""A comparison of models as blocks."""

from lmmkd.formula import spread_option
from lmmkd.inference.compare import Comparison
from lmmkd.report.blocks import (
    Block,
    Columns,
    Paragraph,
    Table,
    count,
    decimals,
    notes,
    p_value,
    text,
)


def compare_view(comparison: Comparison) -> list[Block]:
    names = _short_names(comparison)
    models = comparison.models.assign(name=comparison.models["formula"].map(names))
    tests = comparison.tests.assign(
        reduced=comparison.tests["reduced"].map(names), full=comparison.tests["full"].map(names)
    )
    test_columns: Columns = {
        "reduced": ("Reduced", text),
        "full": ("Full", text),
        "chi_square": ("χ²", decimals(3)),
        "df": ("df", count),
        "p_value": ("p", p_value),
        "p_boundary": ("Boundary p", p_value),
    }
    return [
        *(Paragraph(formula, "formula") for formula in names),
        Table(
            f"Models, by ML on {comparison.fits[0].n_obs:,} rows",
            models,
            {
                "name": ("With", text),
                "n_params": ("Params", count),
                "log_likelihood": ("Log-lik.", decimals(2)),
                "aic": ("AIC", decimals(1)),
                "bic": ("BIC", decimals(1)),
            },
        ),
        Table(
            "Likelihood-ratio tests",
            tests,
            test_columns,
            "The boundary p allows for a variance that cannot be negative.",
        ),
        Paragraph(f"Best: {comparison.best}", "strong"),
        Paragraph(comparison.reason),
        *notes(comparison.notes),
    ]


def _short_names(comparison: Comparison) -> dict[str, str]:
    """Each formula by the terms that set it apart from the others."""
    terms = {}
    for fit in comparison.fits:
        formula = fit.terms
        random = [
            t.group_name if str(t.effects) == "1" and not formula.fixed.intercept else str(t)
            for t in formula.random
        ]
        terms[fit.label] = [
            *str(formula.fixed).split(" + "),
            *random,
            spread_option(formula.spread).strip() or "1",
            formula.distribution.options.strip() or "1",
        ]
    shared = set.intersection(*map(set, terms.values())) | {"1"}
    return {
        formula: " + ".join(t for t in own if t not in shared) or "nothing more"
        for formula, own in terms.items()
    }
