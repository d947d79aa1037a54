"""Small simulated tables with known truth."""

import numpy as np
import pandas as pd


def one_way(seed=0, groups=12, size=6, spread=1.0):
    """`y = 2 + 0.5 x + group + noise`."""
    rng = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(groups), size), rng.normal(size=groups * size)
    y = 2 + 0.5 * x + spread * rng.normal(size=groups)[g] + rng.normal(size=len(g))
    return pd.DataFrame({"y": y, "x": x, "g": [f"g{i:02}" for i in g]})


def crossed(seed=0, rows=3000, users=300, items=150, effects=(0.0, 0.2, 0.5)):
    """Users of three kinds rate items of skewed popularity. The SDs are 0.5, 0.4 and 1."""
    rng = np.random.default_rng(seed)
    user = rng.integers(users, size=rows)
    item = (items * rng.random(rows) ** 2).astype(int)
    kind, x = user % len(effects), rng.normal(size=rows)
    rating = 3 + np.array(effects)[kind] + rng.normal(size=rows)
    rating += rng.normal(0, 0.5, users)[user] + rng.normal(0, 0.4, items)[item]
    columns = {"rating": rating, "user": user, "item": item, "x": x}
    return pd.DataFrame(
        columns | {"kind": np.array(list("abcdefg"))[kind], "site": [f"s{u % 5}" for u in user]}
    )


def slopes(seed=0, groups=30, size=8):
    rng = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(groups), size), rng.normal(size=groups * size)
    effects = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 0.5]], groups)[g]
    y = 2 + 0.5 * x + effects[:, 0] + effects[:, 1] * x + rng.normal(size=len(g))
    return pd.DataFrame({"y": y, "x": x, "g": g, "f": rng.choice(list("pqr"), len(g))})
