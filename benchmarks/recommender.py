"""Known users on MovieLens 1M: the mixed model beside Surprise's SVD, on the same split.

    python benchmarks/recommender.py DATA_FOLDER PEERS_PYTHON

A tenth of the ratings is held out. Times are for training alone, from ratings in memory.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import lmmkd
from lmmkd.data import open_source
from lmmkd.recommend.evaluation import predict_cases
from lmmkd.recommend.history import History
from lmmkd.recommend.holdout import warm_rows, warm_split
from lmmkd.recommend.metrics import Truth
from lmmkd.recommend.mixed import Mixed
from lmmkd.recommend.prepare import prepare
from lmmkd.recommend.scorer import Options

ADAPTER = Path(__file__).parent / "adapters" / "surprise_svd.py"
PEER_SECONDS = 600


def run(data_folder: Path, peers_python: Path, seed: int = 0) -> list[dict]:
    """One row for each tool: case, tool, version, seconds, rmse, error. `data_folder` has ml-1m."""
    _, history, _ = prepare(open_source(data_folder / "ml-1m"), like=4.0)
    blank = dict.fromkeys(["tool", "version", "seconds", "rmse", "error"])
    rows = _ours(history, seed), _surprise(history, seed, peers_python)
    return [{"case": "ML-1M, a tenth of the ratings held out", **blank, **row} for row in rows]


def _ours(history: History, seed: int) -> dict:
    split = warm_split(history, seed)
    start = time.perf_counter()
    model = Mixed.train(split.training, Options(seed=seed))
    seconds = time.perf_counter() - start
    rmse = Truth(split.cases, split.training).rmse(*predict_cases(model, split.cases, split.steps))
    return {"tool": "lmmkd", "version": lmmkd.__version__, "seconds": seconds, "rmse": rmse.value}


def _surprise(history: History, seed: int, python: Path) -> dict:
    row = {"tool": "Surprise SVD"}
    users = history.per_rating(np.arange(history.n_users))
    table, hides = (
        np.column_stack([users, history.items, history.ratings]),
        warm_rows(history, seed),
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "split.npz"
        np.savez(path, training=table[~hides], test=table[hides], scale=history.scale, seed=seed)
        try:
            done = subprocess.run(
                [python, ADAPTER, path], capture_output=True, text=True, timeout=PEER_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return row | {"error": str(error)}
    if done.returncode:
        return row | {"error": done.stderr.strip().rpartition("\n")[2] or f"exit {done.returncode}"}
    return row | json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
