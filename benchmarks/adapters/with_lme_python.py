from importlib.metadata import version

import lme_python
import polars
from timing import serve


def profile(table, job):
    frame = polars.from_pandas(table.astype(dict.fromkeys(table.select_dtypes("category"), str)))
    model = lme_python.lmer(job["formula"], frame, reml=False)

    def call():
        model.confint(method="profile", data=frame, which="all")

    return call


serve(version("lme-python"), profile=profile)
