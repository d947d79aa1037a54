"""A fitted model, and its check against statsmodels, as blocks."""

import pandas as pd

from lmmkd.inference.check import Check
from lmmkd.model.result import Model
from lmmkd.report.blocks import (
    DF,
    Block,
    Columns,
    Paragraph,
    Table,
    count,
    decimals,
    notes,
    p_value,
    significant,
    text,
    to_precision_of,
)
from lmmkd.report.category_views import thresholds_table
from lmmkd.report.labels import DF_METHODS


def fit_view(model: Model) -> list[Block]:
    fixed = model.fixed_effects
    number = to_precision_of(fixed["std_error"])
    residual = pd.DataFrame({"group": ["Residual"], "term": "", "std_dev": model.residual_std_dev})
    if model.spread:
        residual = model.spreads.assign(
            group="Residual", term=model.spread + " " + model.spreads["level"]
        )
    if model.family != "gaussian":  # whose noise has no free variance, but may have scales
        residual = residual.assign(
            group="Scale", std_dev=residual["std_dev"] / residual["std_dev"][0]
        )
        residual = residual if model.spread else residual[:0]
    criterion = "REML criterion" if model.method == "REML" else "Deviance"
    return [
        Paragraph(model.label, "formula"),
        Paragraph(f"{model.method} fit to {model.n_obs:,} rows, with {model.n_params} parameters."),
        Table(
            "Fixed effects",
            fixed,
            {
                "term": ("Term", text),
                "estimate": ("Estimate", number),
                "std_error": ("Std. error", number),
                "df": ("df", DF),
                "t_value": ("t", decimals(2)),
                "p_value": ("p", p_value),
                **({"odds_ratio": ("Odds ratio", significant(4))} if "odds_ratio" in fixed else {}),
            },
        ),
        thresholds_table(model),
        Table(
            "Random effects",
            pd.concat([model.random_effects.astype({"std_dev": float}), residual]),
            {
                "group": ("Group", text),
                "term": ("Term", text),
                "std_dev": ("Std. dev.", significant(5)),
                "levels": ("Levels", count),
            },
        ),
        Table(
            "Correlations",
            model.correlations,
            {
                "group": ("Group", text),
                "a": ("Between", text),
                "b": ("and", text),
                "correlation": ("Correlation", decimals(3)),
            },
        ),
        Table(
            f"F tests (type III, {DF_METHODS[model.df_method]})",
            model.f_tests,
            {
                "term": ("Term", text),
                "type": ("Type", text),
                "f_value": ("F", decimals(3)),
                "num_df": ("df", count),
                "den_df": ("Denom. df", DF),
                "p_value": ("p", p_value),
            },
        ),
        Paragraph(
            f"{criterion} {model.deviance:.3f}, AIC {model.aic:.1f}, BIC {model.bic:.1f}, "
            f"log-likelihood {model.log_likelihood:.2f}"
        ),
        Paragraph(
            f"ICC {model.icc:.3f}, marginal R² {model.r2_marginal:.3f}, "
            f"conditional R² {model.r2_conditional:.3f}"
        ),
        *notes(model.notes),
    ]


def check_view(check: Check) -> list[Block]:
    columns: Columns = {
        "quantity": ("Quantity", text),
        "lmmkd": ("lmmkd", significant(8)),
        "statsmodels": ("statsmodels", significant(8)),
        "difference": ("Difference", "{:.1e}".format),
    }
    return [
        Table("Check against statsmodels", check.table, columns),
        Paragraph(check.verdict, "strong"),
    ]
