import numpy  # noqa: F401  (loads BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from aodgrid.core.blas import one_blas_thread


def threads():
    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def test_the_limit_lasts_until_its_last_user_leaves():
    with threadpool_limits(2, "blas"):
        usual = threads()
        with one_blas_thread:
            with one_blas_thread:
                assert threads() == 1
            assert threads() == 1
        assert threads() == usual
