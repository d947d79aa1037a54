"""What the page's words mean: the two models, and the verdicts."""

from collections.abc import Iterable

import pandas as pd

from lmmkd.data import Source
from lmmkd.report.blocks import Block, Paragraph, Table, text
from lmmkd.study.verdict import Outcome
from lmmkd.study.wording import capitalised, is_movielens, simple_model_name

CHEN = (
    "Z. Chen, S. Zhu, Q. Niu and T. Zuo, “Knowledge Discovery and Recommendation With Linear Mixed "
    "Model”, IEEE Access, 2020, doi:10.1109/ACCESS.2020.2973170"
)
MEANINGS: dict[Outcome, str] = {
    "holds": "The gap is still there, at much the same size, when like is compared with like.",
    "shrinks": "There is a gap, but a simple comparison makes it look larger than it is.",
    "vanishes": "A simple comparison shows a gap, but comparing like with like does not.",
    "reverses": "A simple comparison points one way, and comparing like with like the other.",
    "emerges": "A simple comparison misses a gap that shows when like is compared with like.",
    "found": "There is a difference that chance is unlikely to explain.",
    "no evidence": "Chance could explain what was seen. A small gap may still exist.",
    "too little data": "These ratings can neither show a gap nor rule one out.",
}


def verdict_key(outcomes: Iterable[Outcome]) -> Table:
    used = set(outcomes)
    rows = [each for each in MEANINGS.items() if each[0] in used]
    frame = pd.DataFrame(rows, columns=["outcome", "meaning"])
    return Table("", frame, {"outcome": ("Verdict", text), "meaning": ("What it means", text)})


def simple_model_key(source: Source) -> Block:
    items = f"{source.nouns.item}s"
    return Paragraph(
        f"{capitalised(simple_model_name(source))} ignores who gave each rating and what it was "
        f"for. It counts one person's many ratings as many people, and compares groups that may "
        f"have rated different {items}. The default model allows for both, so it is the one to "
        "believe." + f" The simpler one is from {CHEN}." * is_movielens(source),
        "note",
    )
