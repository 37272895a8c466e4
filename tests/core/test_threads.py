import os
import threading

import pytest
from balls import ball_labels, recorded
from threadpoolctl import threadpool_info, threadpool_limits

import cytoteach as ct
from cytoteach.threads import in_parallel, thread_count


def numpys_threads(*_):
    return [each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Only Linux allots cores to a process.")
def test_threads_never_outnumber_the_allotted_cores(monkeypatch):
    monkeypatch.delenv("CYTOTEACH_THREADS", raising=False)
    cores = os.sched_getaffinity(0)
    assert len(set(in_parallel(lambda _: threading.get_ident(), range(200)))) <= thread_count() == len(cores)
    os.sched_setaffinity(0, [min(cores)])
    try:
        assert set(in_parallel(lambda _: threading.get_ident(), range(200))) == {threading.get_ident()}
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.skipif(not numpys_threads(), reason="The threads of this numpy's BLAS cannot be set.")
def test_blas_has_one_thread_during_the_work_and_its_own_number_afterwards():
    stack, seen = recorded(ball_labels([(8, 8, 8)], 4, (16, 16, 16), (1, 0.5, 0.5)), (1, 0.5, 0.5)), []
    with threadpool_limits(2, "blas"):
        ct.segment(stack, progress=lambda _: seen.extend(numpys_threads()))
        assert set(seen) == {1}
        assert in_parallel(numpys_threads, range(3)) == [[1]] * 3
        assert numpys_threads() == [2]
