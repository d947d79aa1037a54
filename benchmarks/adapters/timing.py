"""What every Python adapter does: load the table, time one piece of work, print the result."""

import json
import statistics
import sys
import time
import warnings

import pandas as pd

ENOUGH_SECONDS = 4.0


def serve(version, **works):
    """Each of `works` takes the table and the job, does what is not timed, and returns the call
    to time. That call returns a deviance, or None."""
    warnings.simplefilter("ignore")
    job = json.loads(sys.argv[1])
    table = pd.read_parquet(job["table"] + ".parquet")  # which forgets that numbers were categories
    call = works[job["work"]](table.astype(dict.fromkeys(job["factors"], "category")), job)
    times = []
    while sum(times) < ENOUGH_SECONDS and len(times) < 200:
        start = time.perf_counter()
        deviance = call()
        times.append(time.perf_counter() - start)
    print(
        json.dumps({"version": version, "seconds": statistics.median(times), "deviance": deviance})
    )
