import numpy as np
import pandas as pd
import pytest

import lmmkd
from lmmkd.engine import cases
from lmmkd.inference.parameters import Parameters
from lmmkd.inference.resampling import case_draws
from lmmkd.progress import silent

FORMULA = "y ~ x + kind + (1 | user) + (1 | item) + (1 | site)"


def ratings(rows, users, items, user_sd, item_sd):
    rng = np.random.default_rng(0)
    user, item = (np.arange(rows) % users, (items * rng.random(rows) ** 2).astype(int))
    site, weight = rng.integers(6, size=rows), rng.uniform(0.5, 2, rows)
    y = rng.normal(0, user_sd, users)[user] + rng.normal(0, item_sd, items)[item] + 0.2 * site
    columns = {"user": user, "item": item, "site": site, "kind": np.array(list("abc"))[user % 3]}
    noise = rng.normal(size=rows) / np.sqrt(weight)
    return pd.DataFrame(columns | {"x": rng.normal(size=rows), "y": y + noise, "weight": weight})


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize(
    "design",
    [
        pytest.param((5000, 300, 150, 0.5, 0.4), id="more users"),
        pytest.param((5000, 150, 400, 0.5, 0.4), id="more items"),
        pytest.param((2000, 600, 400, 0.6, 0.6), id="three ratings a user"),
        pytest.param((5000, 300, 150, 0.5, 0.0), id="items alike"),
        pytest.param((5000, 150, 300, 0.0, 0.5), id="users alike"),
        pytest.param((5000, 300, 150, 30.0, 50.0), id="little noise"),
    ],
)
def test_batched_crossed_draws_are_within_a_tenth_of_a_standard_error_of_refits(
    design, reml, monkeypatch
):
    monkeypatch.delattr(cases, "_Rebuilt")
    data, users = ratings(*design), design[1]
    model = lmmkd.fit(FORMULA, data, weights="weight", reml=reml)
    parameters = Parameters.of(model.solution.problem, {})
    ours = pd.DataFrame(case_draws(model, parameters, 6, 1, silent), columns=parameters.names)
    limits = lmmkd.confidence_intervals(model, method="profile").set_index("parameter")
    standard_error = (limits["upper"] - limits["lower"]) / 4

    for index, drawn in enumerate(np.random.default_rng(1).integers(users, size=(6, users))):
        rows = pd.DataFrame({"copy": range(users), "user": drawn}).merge(data)
        refit = lmmkd.fit(FORMULA, rows.assign(user=rows["copy"]), weights="weight", reml=reml)
        own = Parameters.of(refit.solution.problem, {})
        exact = pd.Series(own.at(refit.solution)[0], own.names)
        assert ((ours.loc[index] - exact).abs() / standard_error).max(skipna=False) < 0.1
