"""Known users on MovieLens 1M: the mixed model beside Surprise's SVD, on the same split.

A tenth of the ratings is held out. Times are for training alone, from ratings in memory.
"""

import json
import time
from pathlib import Path

import numpy as np

import lmmkd
from benchmarks import processes
from lmmkd.data import open_source
from lmmkd.recommend.evaluation import predict_cases
from lmmkd.recommend.history import History
from lmmkd.recommend.holdout import warm_rows, warm_split
from lmmkd.recommend.metrics import Truth
from lmmkd.recommend.mixed import Mixed
from lmmkd.recommend.prepare import prepare
from lmmkd.recommend.scorer import Options

ADAPTER = Path(__file__).parent / "adapters" / "with_surprise.py"
SEED = 0


def measure(settings):
    _, history, _ = prepare(open_source(settings.data / "ml-1m"), like=4.0)
    for row in _ours(history, SEED), _surprise(history, SEED, settings):
        yield {"case": "ML-1M, a tenth of the ratings held out", **row}


def _ours(history: History, seed: int) -> dict:
    split = warm_split(history, seed)
    start = time.perf_counter()
    model = Mixed.train(split.training, Options(seed=seed))
    seconds = time.perf_counter() - start
    rmse = Truth(split.cases, split.training).rmse(*predict_cases(model, split.cases, split.steps))
    return {"tool": "lmmkd", "version": lmmkd.__version__, "seconds": seconds, "rmse": rmse.value}


def _surprise(history: History, seed: int, settings) -> dict:
    users = history.per_rating(np.arange(history.n_users))
    table = np.column_stack([users, history.items, history.ratings])
    hides, path = warm_rows(history, seed), settings.scratch / "split.npz"
    np.savez(path, training=table[~hides], test=table[hides], scale=history.scale, seed=seed)
    finished = processes.run([settings.peers_python, ADAPTER, path])
    if finished.error:
        return {"tool": "Surprise SVD", "error": finished.error}
    return {"tool": "Surprise SVD"} | json.loads(finished.output.splitlines()[-1])
