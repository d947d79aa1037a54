from importlib.metadata import version

import mixedlm
from timing import serve


def fit(table, job):
    return lambda: float(mixedlm.lmer(job["formula"], table, REML=False).deviance)


serve(version("mixedlm"), fit=fit)
