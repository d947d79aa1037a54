"""Writes teas.csv and summaries.csv, the simulated data of two examples, to the current folder."""

import json

import numpy as np
import pandas as pd

TEAS = ["Assam", "Chai", "Earl Grey", "Green", "Jasmine", "Mint", "Oolong", "Rooibos"]
WORDS = np.array(["Poor", "Fair", "Good", "Very good", "Excellent"])
AGES = np.array(["18-29", "30-44", "45-59", "60+"])


def teas(rng, people=240):
    """A Qualtrics export. Before rounding, each age band rates 0.2 above the one below it.

    Each tea has an age trend of its own. Gender has no effect. The first two rows are previews.
    """
    age = rng.integers(0, len(AGES), people)
    trends = 0.2 + rng.normal(0, 0.1, len(TEAS))
    liking = 3 + np.outer(age - 1.5, trends) + rng.normal(0, 0.4, len(TEAS))
    liking += rng.normal(0, 0.5, (people, 1)) + rng.normal(0, 0.7, liking.shape)
    answers = WORDS[liking.round().clip(1, 5).astype(int) - 1].astype(object)
    answers[rng.random(answers.shape) < 0.08] = "Never tried it"
    columns = {
        ("Status", "Response Type"): ["Survey Preview"] * 2 + ["IP Address"] * (people - 2),
        ("ResponseId", "Response ID"): [f"R_{n:03}" for n in range(1, people + 1)],
        ("Age", "How old are you?"): AGES[age],
        ("Gender", "What is your gender?"): rng.choice(["Female", "Male"], people),
    }
    for at, tea in enumerate(TEAS):
        columns[f"Q3_{at + 1}", f"How good is each tea? - {tea}"] = answers[:, at]
    return pd.DataFrame(
        {(*names, json.dumps({"ImportId": names[0]})): cells for names, cells in columns.items()}
    )


def summaries(rng, prompts=60, raters=12):
    """Three of the raters score each prompt's summaries from 1 to 7.

    Before rounding, `tuned` is 0.7 above `base`, and `large` is 0.1 above `tuned`. Prompts suit
    the systems differently, and raters differ in how strict they are.
    """
    systems = {"base": 3.6, "tuned": 4.3, "large": 4.4}
    leniency, rows = rng.normal(0, 0.5, raters), []
    for prompt in range(prompts):
        ease, panel = rng.normal(0, 0.6), np.sort(rng.choice(raters, 3, replace=False))
        for system, mean in systems.items():
            quality = mean + ease + rng.normal(0, 0.6)
            for rater in panel:
                score = np.clip(round(quality + leniency[rater] + rng.normal(0, 0.6)), 1, 7)
                rows.append((f"p{prompt + 1:02}", system, f"r{rater + 1:02}", score))
    return pd.DataFrame(rows, columns=["prompt", "system", "rater", "score"])


if __name__ == "__main__":
    teas(np.random.default_rng(0)).to_csv("teas.csv", index=False)
    summaries(np.random.default_rng(0)).to_csv("summaries.csv", index=False)
