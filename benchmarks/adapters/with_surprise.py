"""Surprise's SVD at its defaults: python surprise_svd.py SPLIT.npz prints one JSON object."""

import json
import sys
import time

import numpy as np
import surprise


def main(path: str) -> None:
    with np.load(path) as split:
        training, test = split["training"].tolist(), split["test"].tolist()
        reader = surprise.Reader(rating_scale=tuple(split["scale"].tolist()))
        seed = int(split["seed"])
    trainset = surprise.Dataset(reader).construct_trainset([(*row, None) for row in training])
    start = time.perf_counter()
    model = surprise.SVD(random_state=seed).fit(trainset)
    seconds = time.perf_counter() - start
    rmse = surprise.accuracy.rmse(model.test(test), verbose=False)
    print(json.dumps({"version": surprise.__version__, "rmse": rmse, "seconds": seconds}))


if __name__ == "__main__":
    main(sys.argv[1])
