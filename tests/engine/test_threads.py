import pandas as pd
from threadpoolctl import threadpool_info, threadpool_limits

import lmmkd
from lmmkd.engine.threads import THREADED_BLAS_FROM, blas_threads


def counts():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_a_large_matrix_gets_the_callers_thread_count_and_no_more():
    for given in (2, 1, 2):
        with threadpool_limits(given), blas_threads():
            assert counts() == {1}
            with blas_threads(THREADED_BLAS_FROM):
                assert counts() == {given}


def test_threads_change_no_result(demo):
    model, found = lmmkd.fit(demo, genre="War"), []
    for given in (1, 2):
        with threadpool_limits(given):
            drawn = lmmkd.confidence_intervals(model, method="bootstrap", draws=100)
            found.append((drawn, lmmkd.scan(demo, "movie", paper=True).slices))
    for alone, side_by_side in zip(*found, strict=True):
        pd.testing.assert_frame_equal(alone, side_by_side)
